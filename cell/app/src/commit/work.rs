//! A transaction under way: it signs what is decided, projects it, and gathers the rows to store.

use std::{collections::HashMap, sync::Arc, time::Duration};

use oml_api::journal::entry_hash;
use oml_domain::{
    Actor, Directory, ENTRY_VERSION, Entry, Event, Fingerprint, Labels, Memory, MemoryId, PrincipalId, Seq, ServeId,
    State, TenantId, Timestamp, review::Serve,
};

use super::Needs;
use crate::{
    Cell, Error, Result, index,
    keys::Keyring,
    ports::{Batch, Content, Head, JournalRow, Replay, Transaction, Words},
    snapshot::{Names, Owned, Snapshot},
};

pub struct Work {
    cell: Arc<Cell>,
    tenant: TenantId,
    transaction: Box<dyn Transaction>,
    head: Head,
    keyring: Arc<Keyring>,
    now: Timestamp,
    actor: Actor,
    state: State,
    names: Names,
    serves: HashMap<ServeId, Serve>,
    replays: HashMap<Fingerprint, Replay>,
    /// Search terms that were worked out before the lock was taken.
    words: HashMap<MemoryId, Words>,
    reasons: Vec<(MemoryId, Seq, String)>,
    batch: Batch,
}

impl Work {
    pub(super) async fn begin(cell: Arc<Cell>, tenant: TenantId, needs: Needs) -> Result<Self> {
        let (transaction, head) = cell.store.begin(tenant).await?;
        let Owned { head, snapshot, keyring } = cell.owned(tenant, head, &*transaction).await?;
        let (rows, serves, replays) = tokio::try_join!(
            transaction.memories(&needs.wanted),
            transaction.serves(&needs.serves),
            transaction.replays(&needs.replays),
        )?;
        let mut state = State::new(snapshot.directory.clone());
        rows.into_iter().for_each(|row| state.load(row.memory, row.labels));
        let mut work = Self {
            // Time in a journal only goes forward, whatever the replicas' clocks say.
            now: cell.clock.now().max(head.at.plus(Duration::from_micros(1))),
            actor: Actor::System,
            names: snapshot.names.clone(),
            serves: serves.into_iter().map(|serve| (serve.id, serve)).collect(),
            replays: replays.into_iter().map(|replay| (replay.id, replay)).collect(),
            words: HashMap::new(),
            reasons: Vec::new(),
            batch: Batch::default(),
            cell,
            tenant,
            transaction,
            head,
            keyring,
            state,
        };
        work.declare_server()?;
        Ok(work)
    }

    /// Signs only with the key that the journal names, and journals which plugins run.
    fn declare_server(&mut self) -> Result<()> {
        let Some(tenant) = self.directory().tenant() else { return Ok(()) };
        if tenant.signers.last() != Some(self.cell.signing_key.signer()) {
            return Err(Error::broken(format_args!("the journal of tenant {} names another signing key", self.tenant)));
        }
        if tenant.plugins != self.cell.plugins {
            self.record([Event::PluginsChanged { plugins: self.cell.plugins.clone() }])?;
        }
        Ok(())
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn directory(&self) -> &Directory {
        self.state.directory()
    }

    pub fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// A memory that the command has asked for, or has just written.
    pub fn memory(&self, id: MemoryId) -> Result<&Memory> {
        self.state.memory(id).ok_or_else(|| Error::broken(format_args!("memory {id} is not loaded")))
    }

    pub(super) fn act_as(&mut self, actor: Actor) {
        self.actor = actor;
    }

    /// Appends events to the journal and projects them. Gives the position of the first.
    pub fn record(&mut self, events: impl IntoIterator<Item = Event>) -> Result<Seq> {
        let (first, key) = (self.head.seq + 1, &self.cell.signing_key);
        for event in events {
            let entry = Entry {
                v: ENTRY_VERSION,
                tenant: self.tenant,
                epoch: self.head.epoch,
                seq: self.head.seq + 1,
                prev: self.head.hash,
                at: self.now,
                signer: key.signer().id,
                actor: self.actor.clone(),
                event,
            };
            self.state.project(&entry)?;
            let event = serde_json::to_string(&entry)?;
            (self.head.seq, self.head.hash, self.head.at) = (entry.seq, entry_hash(&event), entry.at);
            self.batch.entries.push(JournalRow { seq: entry.seq, signature: key.sign(&event), event });
        }
        Ok(first)
    }

    pub fn keep_content(&mut self, memory: MemoryId, content: Content, labels: Labels) {
        self.state.label(memory, labels);
        self.batch.contents.push((memory, content, labels));
    }

    /// Keeps the reason for an entry, sealed under the memory's own key.
    pub fn keep_reason(&mut self, memory: MemoryId, seq: Seq, reason: String) {
        self.reasons.push((memory, seq, reason));
    }

    /// Saves working out a memory's terms under the lock, should it be promoted.
    pub fn offer_words(&mut self, memory: MemoryId, words: Words) {
        self.words.insert(memory, words);
    }

    pub fn principal(&self, name: &str) -> Option<PrincipalId> {
        self.names.principal(name)
    }

    /// Keeps the name of a principal that the last entry introduced.
    pub fn keep_name(&mut self, id: PrincipalId, name: &str) {
        self.names.put(id, name);
        self.batch.names.push(self.keyring.seal_name(id.uuid(), self.head.seq, name));
    }

    pub fn serve(&self, id: ServeId) -> Option<&Serve> {
        self.serves.get(&id)
    }

    pub fn use_serve(&mut self, id: ServeId) {
        self.serves.entry(id).and_modify(|serve| serve.used = true);
        self.batch.used_serves.push(id);
    }

    pub(super) fn replay(&self, id: Fingerprint) -> Option<&Replay> {
        self.replays.get(&id)
    }

    pub(super) fn keep_replay(&mut self, replay: Replay) {
        self.batch.replays.retain(|kept| kept.id != replay.id);
        self.batch.replays.push(replay.clone());
        self.replays.insert(replay.id, replay);
    }

    /// Stores all that has been recorded so far.
    async fn flush(&mut self) -> Result<()> {
        let (changes, mut batch) = (self.state.take_changes(), std::mem::take(&mut self.batch));
        batch.listings = changes.listings.into_values().collect();
        if !batch.listings.is_empty() || !batch.names.is_empty() {
            self.head.directory_seq = self.head.seq;
        }
        // The search index follows from the records alone, so no command can forget it.
        let mut entering = Vec::new();
        for (id, before) in changes.memories {
            let memory = self.memory(id)?.clone();
            match (before, memory.shelf()) {
                (before, after) if before == after => {}
                (Some(before), Some(after)) if before.from == after.from && before.workarea == after.workarea => {
                    batch.ended.extend(after.until.map(|until| (memory.written.seq, until)));
                }
                (before, after) => {
                    batch.unshelved.extend(before.map(|_| memory.written.seq));
                    entering.extend(after.map(|shelf| (id, shelf)));
                }
            }
            batch.memories.push(memory);
        }

        let unprepared = entering.iter().map(|(id, _)| *id).filter(|id| !self.words.contains_key(id));
        let contents =
            self.contents(unprepared.chain(self.reasons.iter().map(|(id, ..)| *id)).collect(), &batch).await?;
        let content = |id| contents.get(&id).ok_or_else(|| Error::broken(format_args!("memory {id} has no content")));
        for (id, seq, reason) in std::mem::take(&mut self.reasons) {
            batch.notes.push(self.keyring.data_key(id, content(id)?)?.seal_note(seq, &reason));
        }
        for (id, shelf) in entering {
            let words = match self.words.remove(&id) {
                Some(words) => words,
                None => index::words(
                    &self.keyring,
                    &self.keyring.open(id, content(id)?)?,
                    &self.memory(id)?.origin.envelope,
                ),
            };
            batch.shelved.push(index::document(self.memory(id)?, shelf, words));
        }
        self.transaction.write(&self.head, batch).await
    }

    /// The contents of memories that are stored, or about to be.
    async fn contents(&self, ids: Vec<MemoryId>, batch: &Batch) -> Result<HashMap<MemoryId, Content>> {
        let new =
            batch.contents.iter().filter(|(id, ..)| ids.contains(id)).map(|(id, content, _)| (*id, content.clone()));
        let stored =
            self.transaction.contents(&ids).await?.into_iter().filter_map(|row| Some((row.memory.id, row.content?)));
        Ok(stored.chain(new).collect())
    }

    pub(super) async fn commit(mut self) -> Result<()> {
        let known = self.head.directory_seq;
        self.flush().await?;
        self.transaction.commit().await?;
        if self.head.directory_seq != known {
            let (epoch, seq, directory) = (self.head.epoch, self.head.directory_seq, self.state.directory().clone());
            self.cell.snapshots.insert(self.tenant, Arc::new(Snapshot { epoch, seq, directory, names: self.names }));
        }
        Ok(())
    }
}
