//! Checking a bundle a line at a time, with nothing but the first signer's key.

use base64::prelude::*;
use oml_domain::{Claim, Digest, ENTRY_VERSION, Entry, Event, Memory, PrincipalId, Seq, Signer, evidence::Casebook};
use serde::Serialize;

use super::{Dossier, Header, Line, LoggedRead, Manifest, Proven, ProvenRead, RunningHash, VERSION, commitment};
use crate::{
    checkpoint::Checkpoint,
    journal::{SignedEntry, entry_hash, is_signature},
    merkle::{Frontier, is_included},
};

/// The first thing that is wrong with a bundle.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {what}")]
pub struct Flaw {
    pub line: u64,
    pub what: String,
}

/// What a bundle that verifies holds.
#[derive(Default, Serialize)]
pub struct Summary {
    pub checkpoint: Option<Checkpoint>,
    pub memories: u64,
    /// How many of those are of a simulation.
    pub simulated: u64,
    /// How many of those came with text, which matched its commitment.
    pub texts: u64,
    pub reads: u64,
    /// For a whole tenant: the anchors whose reads are no longer kept.
    pub anchors_without_reads: u64,
}

/// What a line has shown. It counts only once [`Verifier::finish`] succeeds.
pub enum Checked<'a> {
    Header(Box<Header>),
    Principal(PrincipalId, String),
    /// A veto, which is about no memory. Only a bundle of the whole tenant has them.
    Veto(Box<Entry>),
    Memory {
        memory: Box<Memory>,
        claim: Option<Box<Claim>>,
        reasons: Vec<(Seq, String)>,
        entries: &'a Casebook,
    },
    Read {
        record: LoggedRead,
        anchor: Seq,
    },
    Nothing,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Part {
    #[default]
    Start,
    Header,
    Signers,
    Journal,
    Memories,
    Reads,
    End,
}

#[derive(Default)]
struct Anchor {
    seq: Seq,
    count: u64,
    root: Digest,
    /// The lowest index that its next read may have.
    next: u64,
    seen: u64,
}

/// A line that [`Verifier::prepare`] has done the slow part of.
pub struct Prepared<'a> {
    bytes: &'a [u8],
    line: Result<Line, String>,
    /// Who has been found to have signed its entry.
    signed_by: Option<Signer>,
}

pub struct Verifier {
    /// Each with the position of the entry after which it signs.
    signers: Vec<(Seq, Signer)>,
    line: u64,
    /// That of the line that is being checked.
    signed_by: Option<Signer>,
    part: Part,
    hash: RunningHash,
    summary: Summary,
    is_whole: bool,
    journal: Frontier,
    prev: Digest,
    /// How many times the journal names a memory, and how many of those are in a history.
    mentions: (u64, u64),
    casebook: Casebook,
    /// Whether the last memory is simulated, and where it was written. It only rises, so none is counted twice.
    last_memory: (bool, Seq),
    anchor: Anchor,
}

fn ensure(holds: bool, flaw: impl std::fmt::Display) -> Result<(), String> {
    if holds { Ok(()) } else { Err(flaw.to_string()) }
}

impl Verifier {
    /// `signer` must come from the auditor, never from the bundle.
    pub fn new(signer: Signer) -> Self {
        Self {
            signers: vec![(0, signer)],
            line: 0,
            signed_by: None,
            part: Part::Start,
            hash: RunningHash::default(),
            summary: Summary::default(),
            is_whole: false,
            journal: Frontier::default(),
            prev: Digest::default(),
            mentions: (0, 0),
            casebook: Casebook::default(),
            last_memory: (false, 0),
            anchor: Anchor::default(),
        }
    }

    /// Takes the next line, with its line break.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Checked<'_>, Flaw> {
        self.feed_prepared(self.prepare(bytes))
    }

    /// Parses a line that is still to come, and checks its signature. Many can be prepared at once.
    pub fn prepare<'a>(&self, bytes: &'a [u8]) -> Prepared<'a> {
        let line = bytes.strip_suffix(b"\n").ok_or_else(|| "the line is cut off".to_owned()).and_then(|json| {
            serde_json::from_slice(json)
                .map_err(|error| format!("this is no line of a version {VERSION} bundle (column {})", error.column()))
        });
        let signed_by = match &line {
            Ok(Line::Journal(entry) | Line::Entry(Proven { entry, .. })) => {
                Some(self.signer_at(entry.seq)).filter(|signer| entry.is_signed_by(signer)).cloned()
            }
            _ => None,
        };
        Prepared { bytes, line, signed_by }
    }

    pub fn feed_prepared(&mut self, prepared: Prepared) -> Result<Checked<'_>, Flaw> {
        self.line += 1;
        let line = self.line;
        self.check(prepared).map_err(|what| Flaw { line, what })
    }

    pub fn finish(self) -> Result<Summary, Flaw> {
        let whole = ensure(self.part == Part::End, "the bundle is cut off before its manifest");
        whole.map(|()| self.summary).map_err(|what| Flaw { line: self.line + 1, what })
    }

    fn check(&mut self, Prepared { bytes, line, signed_by }: Prepared) -> Result<Checked<'_>, String> {
        ensure(self.part != Part::End, "something follows the manifest")?;
        let (line, json) = (line?, &bytes[..bytes.len() - 1]);
        self.signed_by = signed_by;
        let is_first_signer = self.part == Part::Header;
        self.enter(&line)?;
        let before = self.hash.clone();
        self.hash.add(bytes);
        match line {
            Line::Header(header) => return self.header(header),
            Line::Signer(proven) => self.name_signer(&proven, is_first_signer)?,
            Line::Journal(signed) => return self.next_entry(&signed),
            Line::Principal { id, name } => return Ok(Checked::Principal(id, name)),
            Line::Chapter {} => self.casebook = Casebook::default(),
            Line::Entry(proven) => self.casebook.add(self.proven(&proven)?),
            Line::Memory(dossier) => {
                let id = dossier.id;
                return self.memory(dossier).map_err(|what| format!("memory {id}: {what}"));
            }
            Line::Anchor(proven) => self.anchor(&proven)?,
            Line::Read(read) => return self.read(read),
            Line::Manifest(manifest) => self.manifest(manifest, json, before.sha256())?,
        }
        Ok(Checked::Nothing)
    }

    /// Moves on to the line's part, once the parts before it are complete.
    fn enter(&mut self, line: &Line) -> Result<(), String> {
        let (part, after) = match line {
            Line::Header(_) => (Part::Header, Part::Start..=Part::Start),
            Line::Signer(_) => (Part::Signers, Part::Header..=Part::Signers),
            Line::Journal(_) => (Part::Journal, Part::Signers..=Part::Journal),
            Line::Principal { .. } => (self.part, Part::Header..=Part::Reads),
            Line::Chapter {} | Line::Entry(_) | Line::Memory(_) => (Part::Memories, Part::Signers..=Part::Memories),
            Line::Anchor(_) | Line::Read(_) => (Part::Reads, Part::Signers..=Part::Reads),
            Line::Manifest(_) => (Part::End, Part::Signers..=Part::Reads),
        };
        ensure(after.contains(&self.part), "the line is out of its place")?;
        let (was, is_whole) = (std::mem::replace(&mut self.part, part), self.is_whole);
        if was == Part::Signers && part > was {
            let is_signed = self.checkpoint()?.is_signed_by(self.signer_at(Seq::MAX));
            ensure(is_signed, "the checkpoint is not signed by the journal's signer")?;
        }
        if is_whole && was <= Part::Journal && part > Part::Journal {
            let (checkpoint, size) = (self.checkpoint()?, self.journal.size());
            ensure(size == checkpoint.size, format_args!("the journal has {size} of its {} entries", checkpoint.size))?;
            ensure(self.journal.root() == checkpoint.root, "the journal does not have the checkpoint's root")?;
        }
        if is_whole && part > Part::Memories {
            ensure(self.mentions.0 == self.mentions.1, "a memory, or a part of its history, is left out")?;
        }
        if is_whole && matches!(line, Line::Anchor(_) | Line::Manifest(_)) {
            let Anchor { seq, count, seen, .. } = self.anchor;
            ensure(seen == count, format_args!("entry {seq} anchors {count} reads, of which {seen} are here"))?;
        }
        Ok(())
    }

    fn checkpoint(&self) -> Result<&Checkpoint, &'static str> {
        self.summary.checkpoint.as_ref().ok_or("the header is missing")
    }

    fn header(&mut self, header: Header) -> Result<Checked<'static>, String> {
        ensure(header.v == VERSION, format_args!("the bundle has version {}, and this reads {VERSION}", header.v))?;
        (self.is_whole, self.summary.checkpoint) = (header.of.is_whole(), Some(header.checkpoint.clone()));
        Ok(Checked::Header(Box::new(header)))
    }

    fn signer_at(&self, seq: Seq) -> &Signer {
        &self.signers[self.signers.partition_point(|(after, _)| *after < seq).saturating_sub(1)].1
    }

    /// The first signer is the auditor's to give. Each later one is named by the one before it.
    fn name_signer(&mut self, proven: &Proven, is_first: bool) -> Result<(), String> {
        if is_first {
            ensure(proven.entry.is_signed_by(self.signer_at(1)), "the journal is not signed by the given signer")?;
        }
        let Entry { seq, event, .. } = self.proven(proven)?;
        let is_next = self.signers.last().is_some_and(|(last, _)| *last < seq);
        match event {
            Event::TenantCreated { signer, .. } if is_first && seq == 1 && signer == *self.signer_at(1) => {}
            _ if is_first => return Err("the journal does not begin by naming the given signer".to_owned()),
            Event::HandedOver { to } if is_next => self.signers.push((seq, to)),
            _ => return Err(format!("entry {seq} is not the next hand-over")),
        }
        Ok(())
    }

    fn signed(&self, signed: &SignedEntry) -> Result<Entry, String> {
        let (seq, signer) = (signed.seq, self.signer_at(signed.seq));
        // A hand-over can have come between preparing the line and checking it.
        let is_signed = self.signed_by.as_ref() == Some(signer) || signed.is_signed_by(signer);
        ensure(is_signed, format_args!("entry {seq} is not signed by the journal's signer"))?;
        let entry = serde_json::from_str(&signed.event).ok().filter(|entry: &Entry| entry.v == ENTRY_VERSION);
        let entry = entry.ok_or_else(|| format!("entry {seq} is of a kind that this version does not know"))?;
        let is_in_place = (entry.tenant, entry.seq, entry.signer) == (self.checkpoint()?.tenant, seq, signer.id);
        ensure(is_in_place && seq > 0, format_args!("entry {seq} is from another place or journal"))?;
        Ok(entry)
    }

    fn proven(&self, Proven { entry: signed, proof }: &Proven) -> Result<Entry, String> {
        let (entry, Checkpoint { size, root, .. }) = (self.signed(signed)?, self.checkpoint()?);
        let is_under = is_included(entry_hash(&signed.event), entry.seq.unsigned_abs() - 1, *size, proof, *root);
        ensure(is_under, format_args!("entry {} is not under the checkpoint", entry.seq))?;
        Ok(entry)
    }

    fn next_entry(&mut self, signed: &SignedEntry) -> Result<Checked<'static>, String> {
        let (entry, due) = (self.signed(signed)?, self.journal.size() + 1);
        ensure(self.is_whole, "only a bundle of the whole tenant holds the journal")?;
        ensure(entry.seq.unsigned_abs() == due, format_args!("entry {} stands where entry {due} should", entry.seq))?;
        ensure(entry.prev == self.prev, format_args!("entry {due} does not follow the entry before it"))?;
        self.prev = entry_hash(&signed.event);
        self.journal.push(self.prev, |_, _| ());
        self.mentions.0 += entry.event.memories().len() as u64;
        self.summary.anchors_without_reads += u64::from(matches!(entry.event, Event::ReadsAnchored { .. }));
        Ok(if matches!(entry.event, Event::Vetoed { .. }) { Checked::Veto(Box::new(entry)) } else { Checked::Nothing })
    }

    fn memory(&mut self, Dossier { id, history, opening, reasons }: Dossier) -> Result<Checked<'_>, String> {
        let memory = self.casebook.examine(id, &history)?;
        let place = (memory.origin.simulation.is_some(), memory.written.seq);
        ensure(std::mem::replace(&mut self.last_memory, place) < place, "it is repeated, or out of order")?;
        let mut claim = None;
        if let Some(opening) = opening {
            let matches = commitment(&opening.secret.0, opening.claim.as_bytes()) == memory.origin.commitment;
            ensure(matches, "its text is not what the journal committed to")?;
            claim = Some(serde_json::from_str(&opening.claim).map_err(|_| "its claim cannot be read")?);
        }
        self.mentions.1 += history.len() as u64;
        self.summary.memories += 1;
        self.summary.simulated += u64::from(place.0);
        self.summary.texts += u64::from(claim.is_some());
        Ok(Checked::Memory { memory: Box::new(memory), claim, reasons, entries: &self.casebook })
    }

    fn anchor(&mut self, proven: &Proven) -> Result<(), String> {
        let Entry { seq, event: Event::ReadsAnchored { count, root }, .. } = self.proven(proven)? else {
            return Err(format!("entry {} is not an anchor", proven.entry.seq));
        };
        ensure(seq > self.anchor.seq, format_args!("the anchor in entry {seq} is repeated, or out of order"))?;
        self.anchor = Anchor { seq, count, root, next: 0, seen: 0 };
        self.summary.anchors_without_reads = self.summary.anchors_without_reads.saturating_sub(1);
        Ok(())
    }

    fn read(&mut self, ProvenRead { record, index, proof }: ProvenRead) -> Result<Checked<'static>, String> {
        let Anchor { seq, count, root, next, .. } = self.anchor;
        let is_anchored = is_included(record.leaf(), index, count, &proof, root);
        ensure(is_anchored, format_args!("read {} is not under the anchor in entry {seq}", record.id))?;
        ensure(index >= next, format_args!("read {} is repeated, or out of order", record.id))?;
        (self.anchor.next, self.anchor.seen) = (index + 1, self.anchor.seen + 1);
        self.summary.reads += 1;
        Ok(Checked::Read { record, anchor: seq })
    }

    fn manifest(&self, manifest: Manifest, json: &[u8], sha256: Digest) -> Result<(), String> {
        ensure(manifest.sha256 == sha256, "the lines before the manifest have been changed")?;
        let signature = BASE64_STANDARD.decode(&manifest.signature).unwrap_or_default();
        let is_signed = is_signature(self.signer_at(Seq::MAX), &Manifest::text(sha256), &signature);
        ensure(is_signed, "the manifest is not signed by the journal's signer")?;
        // No signature covers this line, so it has one spelling.
        let spelled = serde_json::to_vec(&Line::Manifest(manifest));
        ensure(spelled.is_ok_and(|spelled| spelled == json), "the manifest has been changed")
    }
}
