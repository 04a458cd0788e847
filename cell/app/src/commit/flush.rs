//! From what was projected to rows. The search index follows from the records alone, so no command can forget it.

use std::collections::{HashMap, HashSet};

use oml_domain::{Listing, MemoryId, Role, Shelf};

use super::Work;
use crate::{
    Result,
    index::{self, Extracts},
    ports::{Batch, Content},
};

impl Work {
    /// Stores all that has been recorded so far.
    pub async fn flush(&mut self) -> Result<()> {
        let (changes, mut batch) = (self.state.take_changes(), std::mem::take(&mut self.batch));
        batch.listings = changes.listings.into_values().collect();
        batch.growth = changes.growth;
        batch.proposals = changes.proposals.into_iter().filter_map(|id| self.state.proposal(id).cloned()).collect();
        batch.erasures = changes.erasures.into_iter().filter_map(|id| self.state.erasure(id).cloned()).collect();
        if !batch.entries.is_empty() && (!batch.listings.is_empty() || !batch.names.is_empty()) {
            self.head.directory_seq = self.head.seq;
        }
        self.dismiss_reviewers(&mut batch);

        let mut entering = Vec::new();
        for (id, before) in changes.memories {
            let memory = self.memory(id)?.clone();
            match (before, memory.shelf()) {
                (before, after) if before == after => {}
                (Some(before), Some(after)) if before == Shelf { until: None, ..after.clone() } => {
                    batch.ended.extend(after.until.map(|until| (memory.written.seq, until)));
                }
                (before, after) => {
                    batch.unshelved.extend(before.map(|_| memory.written.seq));
                    entering.extend(after.map(|_| id));
                }
            }
            batch.memories.push(memory);
        }
        self.open_contents(entering, &mut batch).await?;

        let has_destroyed = !batch.destroyed.is_empty();
        self.transaction.write(&self.head, batch).await?;
        if has_destroyed {
            self.reload_uploads().await?;
        }
        Ok(())
    }

    /// To be called when files may have been marked for deletion, so that no later command cites one.
    pub async fn reload_uploads(&mut self) -> Result<()> {
        self.uploads = self.transaction.citable(&Vec::from_iter(self.uploads.drain())).await?.into_iter().collect();
        Ok(())
    }

    /// Frees the leases of reviewers whose last key was revoked.
    fn dismiss_reviewers(&self, batch: &mut Batch) {
        for (_, listing) in &batch.listings {
            if let Listing::Key(key) = listing
                && key.role == Role::Dreamer
                && key.revoked_at.is_some()
                && !self.directory().keys().any(|other| other.origin == key.origin && other.is_live(self.now()))
            {
                batch.dismissed.push(key.origin);
            }
        }
    }

    /// Adds the rows that take a memory's key to make: sealed reasons, and terms that were not worked out before.
    /// A memory whose key is gone gets neither.
    async fn open_contents(&mut self, entering: Vec<MemoryId>, batch: &mut Batch) -> Result<()> {
        let unprepared: Vec<_> = entering.iter().copied().filter(|id| !self.words.contains_key(id)).collect();
        let needed: HashSet<_> = unprepared.iter().copied().chain(self.reasons.iter().map(|(id, ..)| *id)).collect();
        let new = batch.contents.iter().filter(|(id, ..)| needed.contains(id)).map(Clone::clone);
        let stored = self.transaction.contents(&Vec::from_iter(needed.iter().copied())).await?;
        let contents: HashMap<_, Content> =
            stored.into_iter().filter_map(|row| Some((row.memory.id, row.content?))).chain(new).collect();
        let memories: Vec<_> = unprepared.iter().filter_map(|id| self.state.memory(*id)).collect();
        let extracts = Extracts::load(&*self.transaction, memories).await?;

        for (id, seq, reason) in std::mem::take(&mut self.reasons) {
            if let Some(content) = contents.get(&id) {
                batch.notes.push(self.keyring.data_key(id, content)?.seal_note(seq, &reason));
            }
        }
        for id in entering {
            let words = match (self.words.remove(&id), contents.get(&id)) {
                (Some(words), _) => words,
                (None, Some(content)) => extracts.words(&self.keyring, self.memory(id)?, content)?,
                (None, None) => continue,
            };
            batch.shelved.extend(index::document(self.memory(id)?, words));
        }
        Ok(())
    }
}
