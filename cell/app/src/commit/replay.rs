//! Making projections and indexes from entries that are signed already, through the code that live writes use.

use std::sync::Arc;

use oml_api::{
    internal::Mark,
    journal::{SignedEntry, entry_hash},
};
use oml_domain::{Directory, Entry, Event, MemoryId, Refusal, Seq, State, TenantId};

use super::{Needs, Work};
use crate::{Cell, Error, Result, ports::Batch, session::compute};

const PAGE: Seq = 500;

impl Work {
    /// In a transaction that it shares with no command, since it forgets all that was loaded.
    pub async fn rebuild_alone(cell: Arc<Cell>, tenant: TenantId) -> Result<()> {
        let mut work = Self::begin(cell, tenant, Needs::default()).await?;
        work.rebuild().await?;
        work.commit().await
    }

    /// Drops every projection and index, and replays the journal.
    async fn rebuild(&mut self) -> Result<()> {
        self.store().await?.clear_derived().await?;
        self.state = State::new(Directory::default());
        let mut end = Mark::default();
        while end.seq < self.head.seq {
            let seqs = Vec::from_iter(end.seq + 1..=self.head.seq.min(end.seq + PAGE));
            let rows = self.transaction.entries(&seqs).await?;
            if rows.len() < seqs.len() {
                return Err(Error::broken("the journal has a gap"));
            }
            let entries = self.project_signed(&mut end, rows.into_iter().map(SignedEntry::from).collect()).await?;
            self.store_replayed(&entries).await?;
        }
        if end != self.head.mark() {
            return Err(Error::broken("the journal does not end at its head"));
        }
        Ok(())
    }

    /// Appends entries that another cell signed, whose content is here already. Gives the documents that they index.
    pub async fn take_in(&mut self, signed: Vec<SignedEntry>) -> Result<Vec<Seq>> {
        if signed.is_empty() {
            return Ok(Vec::new());
        }
        let entries = self.project_signed(&mut self.head.mark(), signed.clone()).await?;
        for (entry, signed) in entries.iter().zip(signed) {
            self.append(entry, signed.try_into()?);
        }
        // Any of them may have come with a name.
        self.head.directory_seq = self.head.seq;
        self.store_replayed(&entries).await?;
        let shelving =
            entries.iter().filter(|entry| matches!(entry.event, Event::Promoted { .. } | Event::Moved { .. }));
        shelving.flat_map(|entry| entry.event.memories()).map(|id| Ok(self.memory(id)?.written.seq)).collect()
    }

    /// Projects the entries that follow `end`, and moves that on. Their chain and signatures must hold.
    async fn project_signed(&mut self, end: &mut Mark, signed: Vec<SignedEntry>) -> Result<Vec<Entry>> {
        let entries =
            signed.iter().map(|entry| serde_json::from_str(&entry.event)).collect::<Result<Vec<Entry>, _>>()?;
        // Only the directory is carried from page to page, so memory does not grow with the tenant.
        self.state = State::new(self.directory().clone());
        let mut needs = Needs::default();
        for Entry { event, .. } in &entries {
            needs.wanted.memories.extend(event.memories());
            needs.proposals.extend(event.proposal());
            needs.erasures.extend(event.erasure());
        }
        self.load(needs).await?;
        let flawed = |seq| Error::from(Refusal::wrong_state(format!("The journal does not verify at entry {seq}.")));
        let mut signers = Vec::with_capacity(entries.len());
        for (entry, signed) in entries.iter().zip(&signed) {
            self.state.project(entry)?;
            let seq = end.seq + 1;
            let follows = (entry.tenant, entry.seq, signed.seq, entry.prev) == (self.tenant, seq, seq, end.hash);
            signers.push(self.signer().filter(|_| follows).ok_or_else(|| flawed(seq))?.clone());
            *end = Mark { seq, hash: entry_hash(&signed.event) };
        }
        let bytes = signed.iter().map(|entry| entry.event.len()).sum();
        let forged =
            move || signed.iter().zip(&signers).find(|(entry, by)| !entry.is_signed_by(by)).map(|(entry, _)| entry.seq);
        compute(bytes, forged).await?.map_or(Ok(entries), |seq| Err(flawed(seq)))
    }

    async fn store_replayed(&mut self, entries: &[Entry]) -> Result<()> {
        // Content is found through its memory's row, so the rows must be there before the flush indexes them.
        let memories = written(entries).map(|id| self.memory(id).cloned()).collect::<Result<_>>()?;
        self.transaction.write(&self.head, Batch { memories, ..Batch::default() }).await?;
        self.flush().await?;
        self.relabel(entries).await
    }

    /// Makes the labels of the memories that these entries wrote, if their content survives.
    async fn relabel(&mut self, entries: &[Entry]) -> Result<()> {
        for row in self.transaction.contents(&Vec::from_iter(written(entries))).await? {
            if let Some(content) = &row.content {
                let labels =
                    self.keyring.labels(&self.keyring.open(row.memory.id, content)?, &row.memory.origin.envelope)?;
                self.keep_labels(row.memory.id, labels);
            }
        }
        self.flush().await
    }
}

fn written(entries: &[Entry]) -> impl Iterator<Item = MemoryId> {
    entries.iter().filter(|entry| matches!(entry.event, Event::Held { .. })).flat_map(|entry| entry.event.memories())
}
