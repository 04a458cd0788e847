//! A transaction under way: it loads facts, and signs and projects what is decided.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use oml_api::{journal::entry_hash, reviews::Standing};
use oml_domain::{
    Actor, Directory, ENTRY_VERSION, Entry, Event, FileId, Fingerprint, Labels, Memory, MemoryId, Name, PrincipalId,
    Seq, ServeId, Signer, State, TenantId, Timestamp, review::Serve, tenure::Tenure,
};
use uuid::Uuid;

use super::Needs;
use crate::{
    Cell, Error, Result,
    keys::Keyring,
    ports::{
        Batch, Content, Head, JournalRow, Replay, SealedName, Selection, Transaction, Upload, Wanted, Words, Wrapped,
    },
    snapshot::{Names, Owned, Snapshot},
};

pub struct Work {
    pub(super) cell: Arc<Cell>,
    pub(super) tenant: TenantId,
    pub(super) transaction: Box<dyn Transaction>,
    pub(super) head: Head,
    pub(super) keyring: Arc<Keyring>,
    pub(super) state: State,
    /// Search terms that were worked out before the lock was taken.
    pub(super) words: HashMap<MemoryId, Words>,
    pub(super) reasons: Vec<(MemoryId, Seq, String)>,
    /// The loaded uploads that may still be cited.
    pub(super) uploads: HashSet<FileId>,
    pub(super) batch: Batch,
    /// How many of its entries need a marker.
    pub(super) withdrawals: usize,
    now: Timestamp,
    actor: Actor,
    names: Names,
    known_seq: Seq,
    serves: HashMap<ServeId, Serve>,
    replays: HashMap<Fingerprint, Replay>,
}

impl Work {
    pub(super) async fn begin(cell: Arc<Cell>, tenant: TenantId, needs: Needs) -> Result<Self> {
        let (transaction, head) = cell.store.begin(tenant).await?;
        let owned = cell.owned(tenant, head, &*transaction).await?;
        let mut work = Self::new(cell, tenant, transaction, owned);
        work.load(needs).await?;
        work.declare_server()?;
        Ok(work)
    }

    pub(super) fn new(cell: Arc<Cell>, tenant: TenantId, transaction: Box<dyn Transaction>, owned: Owned) -> Self {
        let Owned { head, snapshot, keyring } = owned;
        Self {
            // Time in a journal only goes forward, whatever the replicas' clocks say.
            now: cell.clock.now().max(head.at.plus(Duration::from_micros(1))),
            actor: Actor::System,
            state: State::new(snapshot.directory.clone()),
            names: snapshot.names.clone(),
            known_seq: head.directory_seq,
            serves: HashMap::new(),
            replays: HashMap::new(),
            words: HashMap::new(),
            reasons: Vec::new(),
            uploads: HashSet::new(),
            batch: Batch::default(),
            withdrawals: 0,
            cell,
            tenant,
            transaction,
            head,
            keyring,
        }
    }

    /// Loads facts, in one round trip. What is here already stays as it is.
    pub async fn load(&mut self, needs: Needs) -> Result<()> {
        let store = &self.transaction;
        let (rows, serves, replays, uploads, proposals, pending, erasures) = tokio::try_join!(
            store.memories(&needs.wanted),
            store.serves(&needs.serves),
            store.replays(&needs.replays),
            store.citable(&needs.uploads),
            store.proposals(&needs.proposals),
            store.pending_about(&needs.pending_about),
            store.erasures(&needs.erasures),
        )?;
        rows.into_iter().for_each(|row| self.state.load(row.memory, row.labels));
        proposals.into_iter().chain(pending).for_each(|proposal| self.state.load_proposal(proposal));
        erasures.into_iter().for_each(|erasure| self.state.load_erasure(erasure));
        serves.into_iter().for_each(|serve| _ = self.serves.entry(serve.id).or_insert(serve));
        replays.into_iter().for_each(|replay| _ = self.replays.entry(replay.id).or_insert(replay));
        self.uploads.extend(uploads);
        Ok(())
    }

    /// Loads memories, and gives their ids back.
    pub async fn load_memories(&mut self, ids: impl IntoIterator<Item = MemoryId> + Send) -> Result<Vec<MemoryId>> {
        let ids: Vec<_> = ids.into_iter().collect();
        let memories = ids.iter().copied().filter(|id| self.state.memory(*id).is_none()).collect();
        self.load(Needs { wanted: Wanted { memories, ..Wanted::default() }, ..Needs::default() }).await?;
        Ok(ids)
    }

    /// Loads the live versions under a loaded memory's key, in its own workarea or in another.
    pub async fn load_chain(&mut self, id: MemoryId, elsewhere: Option<&Name>) -> Result<()> {
        let workarea = elsewhere.or(self.state.memory(id).map(|memory| &memory.workarea)).cloned();
        let chains = workarea.zip(self.state.labels(id).and_then(|labels| labels.chain)).into_iter().collect();
        self.load(Needs { wanted: Wanted { chains, ..Wanted::default() }, ..Needs::default() }).await
    }

    /// Loads the memories that a selection finds, this transaction's own changes included.
    pub async fn load_selected(&mut self, selection: &Selection) -> Result<Vec<MemoryId>> {
        let picked = self.store().await?.select(selection).await?;
        self.load_memories(picked.into_iter().map(|memory| memory.id).collect::<Vec<_>>()).await
    }

    /// Loads all that derives from these memories, this transaction's own changes included.
    pub async fn load_descendants(&mut self, ids: &[MemoryId]) -> Result<Vec<MemoryId>> {
        let picked = self.store().await?.descendants(ids).await?;
        self.load_memories(picked.into_iter().map(|memory| memory.id).collect::<Vec<_>>()).await
    }

    /// The transaction itself, with all that has been recorded so far stored in it.
    pub async fn store(&mut self) -> Result<&dyn Transaction> {
        self.flush().await?;
        Ok(&*self.transaction)
    }

    /// Journals which plugins run.
    fn declare_server(&mut self) -> Result<()> {
        if self.directory().tenant().is_some_and(|tenant| tenant.plugins != self.cell.plugins) {
            self.record([Event::PluginsChanged { plugins: self.cell.plugins.clone() }])?;
        }
        Ok(())
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn directory(&self) -> &Directory {
        self.state.directory()
    }

    pub fn keyring(&self) -> &Arc<Keyring> {
        &self.keyring
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// A memory that the command has asked for, or has just written.
    pub fn memory(&self, id: MemoryId) -> Result<&Memory> {
        self.state.memory(id).ok_or_else(|| Error::broken(format_args!("memory {id} is not loaded")))
    }

    pub fn standing(&self, id: MemoryId) -> Result<Standing> {
        Ok(Standing { id, state: self.memory(id)?.state })
    }

    /// Goes on under a new generation of the tenant key, which an entry must then announce.
    pub fn use_keyring(&mut self, keyring: Keyring) {
        self.head.key_generation = keyring.generation;
        self.keyring = Arc::new(keyring);
    }

    pub fn act_as(&mut self, actor: Actor) {
        self.actor = actor;
    }

    /// Appends events to the journal and projects them. Gives the position of the first.
    pub fn record(&mut self, events: impl IntoIterator<Item = Event>) -> Result<Seq> {
        let (first, cell) = (self.head.seq + 1, self.cell.clone());
        let key = &cell.signing_key;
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
            if self.signer() != Some(key.signer()) {
                return Err(Error::broken(format_args!(
                    "the journal of tenant {} names another signing key",
                    self.tenant
                )));
            }
            if let Event::NameErased { principal, .. } = entry.event {
                self.names.put(principal.uuid(), true, None);
                self.batch.names.push(SealedName {
                    id: principal.uuid(),
                    seq: entry.seq,
                    is_principal: true,
                    sealed: None,
                });
            }
            let event = serde_json::to_string(&entry)?;
            self.append(&entry, JournalRow { seq: entry.seq, signature: key.sign(&event), event });
        }
        Ok(first)
    }

    /// Who must have signed the entry that was projected last.
    pub(super) fn signer(&self) -> Option<&Signer> {
        self.directory().tenant()?.signers.last()
    }

    /// Adds an entry that is projected and signed. What it says is destroyed, is destroyed in the commit that says so.
    pub(super) fn append(&mut self, entry: &Entry, row: JournalRow) {
        if let Event::Erased { memories, .. } = &entry.event {
            self.batch.destroyed.extend(memories);
        }
        if entry.event.needs_marker() {
            self.batch.unmarked.push(entry.seq);
            self.withdrawals += 1;
        }
        (self.head.seq, self.head.hash, self.head.at) = (entry.seq, entry_hash(&row.event), entry.at);
        self.batch.entries.push(row);
    }

    /// A key that was wrapped before a rotation is wrapped again, so nothing is committed under a retired key.
    pub fn keep_content(&mut self, memory: MemoryId, mut content: Content, labels: Labels) -> Result<()> {
        content.wrapped_key = self.keyring.rewrap(Wrapped::DataKey, memory.uuid(), content.wrapped_key)?;
        self.keep_labels(memory, labels);
        self.batch.contents.push((memory, content));
        Ok(())
    }

    pub(super) fn keep_labels(&mut self, memory: MemoryId, labels: Labels) {
        self.state.label(memory, labels);
        self.batch.labels.push((memory, labels));
    }

    pub fn keep_upload(&mut self, upload: Upload, extract: Option<Vec<u8>>) {
        self.batch.extracts.extend(extract.map(|sealed| (upload.file, sealed)));
        self.batch.uploads.push(upload);
    }

    pub fn is_citable(&self, file: FileId) -> bool {
        self.uploads.contains(&file)
    }

    /// Keeps the reason for an entry, sealed under the memory's own key.
    pub fn keep_reason(&mut self, memory: MemoryId, seq: Seq, reason: String) {
        self.reasons.push((memory, seq, reason));
    }

    /// Keeps a record under the tenant key, in place of any with the same id.
    pub fn keep_aside(&mut self, id: Uuid, record: &impl serde::Serialize) -> Result<()> {
        self.batch.asides.retain(|(kept, _)| *kept != id);
        self.batch.asides.push((id, self.keyring.wrap(Wrapped::Aside, id, &serde_json::to_vec(record)?)));
        Ok(())
    }

    /// Saves working out a memory's terms under the lock, should it be promoted.
    pub fn offer_words(&mut self, memory: MemoryId, words: Words) {
        self.words.insert(memory, words);
    }

    /// The id of the principal with this name, which is new if there is none yet.
    pub fn principal(&self, name: &str) -> PrincipalId {
        self.names.principal(name).unwrap_or_else(|| Uuid::new_v4().into())
    }

    /// Keeps the name of a principal that the last entry speaks of.
    pub fn keep_principal(&mut self, id: PrincipalId, name: &str) {
        if self.names.principal(name).is_none() {
            self.keep_name(id.uuid(), true, name);
        }
    }

    /// Keeps a text that the last entry knows by its id.
    pub fn keep_text(&mut self, id: Uuid, text: &str) {
        self.keep_name(id, false, text);
    }

    fn keep_name(&mut self, id: Uuid, is_principal: bool, name: &str) {
        self.names.put(id, is_principal, Some(name));
        let sealed = Some(self.keyring.wrap(Wrapped::Name, id, name.as_bytes()));
        self.batch.names.push(SealedName { id, seq: self.head.seq, is_principal, sealed });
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

    pub async fn commit(mut self) -> Result<()> {
        self.flush().await?;
        self.transaction.commit().await?;
        if self.head.tenure.serves().is_ok() {
            self.cell.export(self.tenant, self.state.directory());
        }
        // The names of a tenant that is arriving are stored without passing through here.
        if self.head.directory_seq != self.known_seq && self.head.tenure != Tenure::Arriving {
            let (epoch, seq, directory) = (self.head.epoch, self.head.directory_seq, self.state.directory().clone());
            self.cell.snapshots.insert(self.tenant, Arc::new(Snapshot { epoch, seq, directory, names: self.names }));
        }
        Ok(())
    }
}
