//! Streaming a bundle. It is made a piece at a time, and holds no connection while it waits for the client.

use std::collections::HashSet;

use base64::prelude::*;
use bytes::Bytes;
use futures::StreamExt;
use oml_api::{
    bundle::{Dossier, Export, Header, Line, Manifest, Proven, ProvenRead, RunningHash, VERSION},
    checkpoint::Checkpoint,
    merkle::Hashes,
};
use oml_domain::{
    Actor, Fence, MemoryState, PrincipalId, Refusal, Seq, can, claim,
    evidence::{self, Disclosed},
};
use tokio::sync::mpsc;

use super::tree;
use crate::{
    Error, Result, Session,
    ports::{ByteStream, Extent, Heading, ReadPath, Row, Wanted},
};

/// How many memories make a chapter.
const CHAPTER: usize = 100;
/// How many entries are loaded at a time.
const PAGE: usize = 500;

impl Session<can::Audit> {
    /// A stream that fails, or ends, before its manifest does not verify.
    pub async fn export_evidence(&self, mut of: Export) -> Result<ByteStream> {
        of.subject = of.subject.map(|subject| claim::label("subject", subject)).transpose()?;
        let extent = self.extent(&of).await?;
        let disclosed = match (of.disclosure, &of.subject) {
            (None, _) => None,
            (Some(id), Some(subject)) => Some(self.disclosed(id, subject).await?),
            (Some(_), None) => return Err(Refusal::invalid("A `disclosure` goes with a `subject`.").into()),
        };
        self.cell.anchor_reads(self.tenant).await?;
        let session = self.refreshed().await?;
        let (checkpoint, (sender, mut receiver)) = (session.checkpoint().await?, mpsc::channel(1));
        let (hash, piece, named) = Default::default();
        let mut writer =
            Writer { promoted: of.promoted, session, extent, disclosed, checkpoint, sender, hash, piece, named };
        tokio::spawn(async move {
            if let Err(error) = writer.write(of).await {
                // A client that has gone away needs no answer.
                drop(writer.sender.send(Err(error)).await);
            }
        });
        Ok(futures::stream::poll_fn(move |context| receiver.poll_recv(context)).boxed())
    }

    async fn extent(&self, of: &Export) -> Result<Extent> {
        if self.permit.pin().is_some() {
            return Err(Refusal::invalid("Send an export without `Oml-Subject`. It says itself what it covers.").into());
        }
        if of.promoted && of.workarea.is_none() {
            return Err(Refusal::invalid("`promoted` goes with a `workarea`.").into());
        }
        Ok(match (of.memory, &of.workarea, &of.subject) {
            (None, None, None) => Extent::Tenant,
            (Some(id), None, None) => {
                let wanted = Wanted { memories: [id].into(), ..Wanted::default() };
                self.connect().await?.memories(&wanted).await?.first().ok_or_else(|| Refusal::no_memory(id))?;
                Extent::Memory(id)
            }
            (None, Some(name), None) => Extent::Workareas(self.permit.scope(self.directory(), Some(name))?.workareas),
            (None, None, Some(subject)) => Extent::Subject(self.keyring.subject(Some(subject))),
            _ => return Err(Refusal::invalid("Give at most one of `memory`, `workarea` and `subject`.").into()),
        })
    }
}

struct Writer {
    /// Whether it holds only what is real, reviewed and promoted.
    promoted: bool,
    session: Session<can::Audit>,
    extent: Extent,
    disclosed: Option<Disclosed>,
    checkpoint: Checkpoint,
    sender: mpsc::Sender<Result<Bytes>>,
    hash: RunningHash,
    /// The lines that are not sent yet.
    piece: Vec<u8>,
    named: HashSet<PrincipalId>,
}

impl Writer {
    async fn write(&mut self, of: Export) -> Result<()> {
        let Session { permit, snapshot, .. } = &self.session;
        let (at, by) = (permit.now(), snapshot.names.of(permit.key().principal.uuid()));
        self.put(&Line::Header(Header { v: VERSION, of, at, by, checkpoint: self.checkpoint.clone() }))?;
        let hand_overs = self.session.directory().tenant().into_iter().flat_map(|tenant| &tenant.hand_overs);
        self.prove(&Vec::from_iter(hand_overs.copied().chain([1])), Line::Signer).await?;
        if matches!(self.extent, Extent::Tenant) {
            self.journal().await?;
        }
        if self.memories(false).await? {
            self.memories(true).await?;
        }
        if !self.promoted {
            self.reads().await?;
        }
        let sha256 = self.hash.sha256();
        let signature = BASE64_STANDARD.encode(self.session.cell.signing_key.sign(&Manifest::text(sha256)));
        self.put(&Line::Manifest(Manifest { sha256, signature }))?;
        self.send().await
    }

    fn last_seq(&self) -> Seq {
        self.checkpoint.size.cast_signed()
    }

    fn put(&mut self, line: &Line) -> Result<()> {
        let start = self.piece.len();
        serde_json::to_writer(&mut self.piece, line)?;
        self.piece.push(b'\n');
        self.hash.add(&self.piece[start..]);
        Ok(())
    }

    /// Sends what is ready. The key is then checked again, so that a revocation ends a long export.
    async fn send(&mut self) -> Result<()> {
        let gone = |_| Error::Unavailable("the client left before the end of an export".to_owned());
        self.sender.send(Ok(std::mem::take(&mut self.piece).into())).await.map_err(gone)?;
        self.session = self.session.refreshed().await?.for_action()?;
        Ok(())
    }

    fn name(&mut self, id: PrincipalId) -> Result<()> {
        if !self.named.insert(id) {
            return Ok(());
        }
        self.put(&Line::Principal { id, name: self.session.snapshot.names.of(id.uuid()) })
    }

    fn name_actor(&mut self, event: &str) -> Result<()> {
        match serde_json::from_str::<Heading>(event)?.actor {
            Actor::Member(who) => self.name(who.principal),
            _ => Ok(()),
        }
    }

    async fn prove(&mut self, seqs: &[Seq], line: fn(Proven) -> Line) -> Result<()> {
        let entries = tree::prove(&*self.session.connect().await?, seqs, &self.checkpoint).await?;
        for proven in entries {
            self.name_actor(&proven.entry.event)?;
            self.put(&line(proven))?;
        }
        Ok(())
    }

    async fn journal(&mut self) -> Result<()> {
        for first in (0..self.checkpoint.size).step_by(PAGE) {
            let leaves = (first..self.checkpoint.size).take(PAGE).collect();
            let rows = tree::entries(&*self.session.connect().await?, leaves).await?;
            for row in rows {
                self.name_actor(&row.event)?;
                self.put(&Line::Journal(row.into()))?;
            }
            self.send().await?;
        }
        Ok(())
    }

    /// Writes the real memories, or the simulated ones. Says whether it passed over any of the other sort.
    async fn memories(&mut self, simulated: bool) -> Result<bool> {
        let (mut after, mut has_others) = (0, false);
        loop {
            let Session { permit, .. } = &self.session;
            let mut rows = self.session.connect().await?.in_extent(permit, &self.extent, after, CHAPTER).await?;
            rows.retain(|row| row.memory.written.seq <= self.last_seq());
            let Some(last) = rows.last() else { return Ok(has_others) };
            after = last.memory.written.seq;
            rows.retain(|Row { memory, .. }| {
                !self.promoted
                    || (memory.state, memory.fence, memory.origin.simulation)
                        == (MemoryState::Promoted, Fence::REAL, None)
            });
            has_others |= rows.extract_if(.., |row| row.memory.origin.simulation.is_some() != simulated).count() > 0;
            if !rows.is_empty() {
                self.chapter(&rows).await?;
            }
        }
    }

    async fn chapter(&mut self, rows: &[Row]) -> Result<()> {
        let (session, last_seq) = (&self.session, self.last_seq());
        let (state, connection) = (session.state(rows), session.connect().await?);
        let shows = |row: &&Row| evidence::shows_text(&state, &session.permit, &row.memory, self.disclosed.as_ref());
        let shown: Vec<_> = rows.iter().filter(shows).map(|row| row.memory.id).collect();
        let wanted = Wanted { lineages: rows.iter().map(|row| row.memory.id).collect(), ..Wanted::default() };
        let (lineage, notes) = tokio::try_join!(connection.memories(&wanted), connection.notes(&shown))?;
        session.log_read(&*connection, ReadPath::Export, shown.clone()).await?;
        drop(connection);

        let (mut dossiers, mut seqs) = (Vec::new(), Vec::from_iter(lineage.iter().map(|row| row.memory.written.seq)));
        for Row { memory, content, .. } in rows {
            let history: Vec<_> = memory.entries.iter().copied().filter(|seq| *seq <= last_seq).collect();
            let mut dossier = Dossier { id: memory.id, history, opening: None, reasons: Vec::new() };
            if let Some(content) = content.as_ref().filter(|_| shown.contains(&memory.id)) {
                let key = session.keyring.data_key(memory.id, content)?;
                dossier.opening = Some(key.opening(&content.sealed)?);
                for note in notes.iter().filter(|note| note.memory == memory.id && note.seq <= last_seq) {
                    dossier.reasons.push((note.seq, key.open_note(note)?));
                }
            }
            seqs.extend(&dossier.history);
            dossiers.push(dossier);
        }
        seqs.retain(|seq| *seq <= last_seq);
        seqs.sort_unstable();
        seqs.dedup();

        self.put(&Line::Chapter {})?;
        for page in seqs.chunks(PAGE) {
            self.prove(page, Line::Entry).await?;
            self.send().await?;
        }
        dossiers.into_iter().try_for_each(|dossier| self.put(&Line::Memory(dossier)))?;
        self.send().await
    }

    async fn reads(&mut self) -> Result<()> {
        let mut after = 0;
        loop {
            let anchors = self.session.connect().await?.anchors(&self.extent, after, self.last_seq()).await?;
            let Some((last, _)) = anchors.last() else { return Ok(()) };
            after = *last;
            for (anchor, touches) in anchors {
                if touches {
                    self.anchor(anchor).await?;
                }
            }
        }
    }

    async fn anchor(&mut self, anchor: Seq) -> Result<()> {
        let reads = self.session.connect().await?.anchored(&self.session.permit, &self.extent, anchor).await?;
        if !reads.iter().any(|(_, touches)| *touches) {
            return Ok(());
        }
        self.prove(&[anchor], Line::Anchor).await?;
        let (hashes, size) = (Hashes::of(reads.iter().map(|(read, _)| read.leaf())), reads.len() as u64);
        for (index, (record, _)) in (0..).zip(reads).filter(|(_, (_, touches))| *touches) {
            let proof = hashes.proof(index, size).ok_or_else(|| Error::broken("a batch of reads has no proof"))?;
            self.name(record.principal)?;
            self.put(&Line::Read(ProvenRead { record, index, proof }))?;
        }
        self.send().await
    }
}
