//! Making a tenant's projections and indexes again, through the code that live writes use.

use std::sync::Arc;

use oml_api::journal::{SignedEntry, entry_hash};
use oml_domain::{Digest, Directory, Entry, Event, MemoryId, Seq, State, TenantId};

use super::{Needs, Work};
use crate::{Cell, Error, Result, ports::Batch};

const PAGE: Seq = 500;

impl Work {
    /// In a transaction that it shares with no command, since it forgets all that was loaded.
    pub async fn rebuild_alone(cell: Arc<Cell>, tenant: TenantId) -> Result<()> {
        let mut work = Self::begin(cell, tenant, Needs::default()).await?;
        work.rebuild().await?;
        work.commit().await
    }

    /// Drops every projection and index, and replays the journal, whose chain and signatures must hold.
    async fn rebuild(&mut self) -> Result<()> {
        self.store().await?.clear_derived().await?;
        self.state = State::new(Directory::default());
        let (last, mut prev) = (self.head.seq, Digest::default());
        for first in (1..=last).step_by(PAGE as usize) {
            let mut rows = self.transaction.entries(&Vec::from_iter(first..=last.min(first + PAGE - 1))).await?;
            rows.sort_unstable_by_key(|row| row.seq);
            let signed: Vec<_> = rows.into_iter().map(SignedEntry::from).collect();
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
            for (entry, signed) in entries.iter().zip(&signed) {
                self.state.project(entry)?;
                let signer = self.directory().tenant().and_then(|tenant| tenant.signers.last());
                if entry.prev != prev || !signer.is_some_and(|signer| signed.is_signed_by(signer)) {
                    return Err(Error::broken(format_args!("the journal does not verify at entry {}", entry.seq)));
                }
                prev = entry_hash(&signed.event);
            }
            // Content is found through its memory's row, so the rows must be there before the flush indexes them.
            let memories = written(&entries).map(|id| self.memory(id).cloned()).collect::<Result<_>>()?;
            self.transaction.write(&self.head, Batch { memories, ..Batch::default() }).await?;
            self.flush().await?;
            self.relabel(&entries).await?;
        }
        if prev != self.head.hash {
            return Err(Error::broken("the journal does not end at its head"));
        }
        Ok(())
    }

    /// Makes the labels of the memories that these entries wrote, if their content survives.
    async fn relabel(&mut self, entries: &[Entry]) -> Result<()> {
        for row in self.transaction.contents(&Vec::from_iter(written(entries))).await? {
            if let Some(content) = &row.content {
                let labels =
                    self.keyring.labels(&self.keyring.open(row.memory.id, content)?, &row.memory.origin.envelope)?;
                self.batch.labels.push((row.memory.id, labels));
            }
        }
        self.flush().await
    }
}

fn written(entries: &[Entry]) -> impl Iterator<Item = MemoryId> {
    entries.iter().filter(|entry| matches!(entry.event, Event::Held { .. })).flat_map(|entry| entry.event.memories())
}
