//! The loaded part of a tenant's state, and the one projection of the journal onto it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{
    Directory, Entry, Event, Fingerprint, Key, Labels, Listing, Memory, MemoryId, MemoryState, Seq, Shelf, Tenant,
    Workarea,
};

/// An entry that does not follow from the state before it.
#[derive(Debug, thiserror::Error)]
#[error("journal entry {0} does not follow from the entries before it")]
pub struct Incoherent(pub Seq);

/// The directory, and whichever memories a decision needs.
#[derive(Clone, Default)]
pub struct State {
    directory: Directory,
    memories: HashMap<MemoryId, Memory>,
    labels: HashMap<MemoryId, Labels>,
    /// By fingerprint and by chain.
    labelled: HashMap<Fingerprint, BTreeSet<MemoryId>>,
    children: HashMap<MemoryId, BTreeSet<MemoryId>>,
    changes: Changes,
}

/// What projecting has changed, and so must be stored.
#[derive(Clone, Default)]
pub struct Changes {
    /// By id, each with the position of the entry that last changed it.
    pub listings: BTreeMap<String, (Seq, Listing)>,
    /// Each with where it stood in the search index before.
    pub memories: BTreeMap<MemoryId, Option<Shelf>>,
}

impl State {
    pub fn new(directory: Directory) -> Self {
        Self { directory, ..Self::default() }
    }

    pub fn directory(&self) -> &Directory {
        &self.directory
    }

    pub fn memory(&self, id: MemoryId) -> Option<&Memory> {
        self.memories.get(&id)
    }

    pub fn labels(&self, id: MemoryId) -> Option<&Labels> {
        self.labels.get(&id)
    }

    /// The loaded memories with this fingerprint or chain.
    pub fn labelled(&self, label: Fingerprint) -> impl Iterator<Item = &Memory> {
        self.all_of(self.labelled.get(&label))
    }

    /// The loaded memories that name this one as a parent.
    pub fn children(&self, id: MemoryId) -> impl Iterator<Item = &Memory> {
        self.all_of(self.children.get(&id))
    }

    fn all_of<'a>(&'a self, ids: Option<&'a BTreeSet<MemoryId>>) -> impl Iterator<Item = &'a Memory> {
        ids.into_iter().flatten().filter_map(|id| self.memory(*id))
    }

    /// Takes in a stored memory, unless it is here already and so may be newer.
    pub fn load(&mut self, memory: Memory, labels: Option<Labels>) {
        if self.memories.contains_key(&memory.id) {
            return;
        }
        if let Some(labels) = labels {
            self.label(memory.id, labels);
        }
        for parent in memory.parents() {
            self.children.entry(parent).or_default().insert(memory.id);
        }
        self.memories.insert(memory.id, memory);
    }

    /// Gives a new memory its labels, which no event carries.
    pub fn label(&mut self, id: MemoryId, labels: Labels) {
        for label in labels.chain.into_iter().chain([labels.fingerprint]) {
            self.labelled.entry(label).or_default().insert(id);
        }
        self.labels.insert(id, labels);
    }

    pub fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.changes)
    }

    /// Applies one entry. Live writes and replays both come through here.
    pub fn project(&mut self, entry: &Entry) -> Result<(), Incoherent> {
        self.project_directory(entry).and_then(|()| self.project_memories(entry)).ok_or(Incoherent(entry.seq))
    }

    fn project_directory(&mut self, entry: &Entry) -> Option<()> {
        let directory = &self.directory;
        let key = |id| directory.key(id).map(|key| Key::clone(key));
        let listing = match entry.event.clone() {
            Event::TenantCreated { name, signer } => {
                Listing::Tenant(Tenant { name, signers: vec![signer], plugins: Vec::new() })
            }
            Event::PluginsChanged { plugins } => Listing::Tenant(Tenant { plugins, ..directory.tenant()?.clone() }),
            Event::WorkareaCreated(workarea) => Listing::Workarea(workarea),
            Event::PolicySet { workarea, policy } => {
                Listing::Workarea(Workarea { policy, ..directory.workarea(&workarea)?.clone() })
            }
            Event::KeyIssued(key) => Listing::Key(key),
            Event::KeyRetired { key: id, expires_at } => Listing::Key(Key { expires_at: Some(expires_at), ..key(id)? }),
            Event::KeyRevoked { key: id } => Listing::Key(Key { revoked_at: Some(entry.at), ..key(id)? }),
            _ => return Some(()),
        };
        self.directory.put(listing.clone());
        self.changes.listings.insert(listing.id(), (entry.seq, listing));
        Some(())
    }

    fn project_memories(&mut self, entry: &Entry) -> Option<()> {
        let now = entry.moment();
        if let Event::Held { memory: id, workarea, origin } = entry.event.clone() {
            self.memory(id).is_none().then_some(())?;
            self.load(Memory::new(id, workarea, origin, now), None);
        }
        for id in entry.event.memories() {
            let memory = self.memories.get_mut(id)?;
            self.changes.memories.entry(*id).or_insert_with(|| memory.shelf());
            memory.entries.push(entry.seq);
            memory.state = memory.state.after(&entry.event)?;
            match &entry.event {
                Event::Approved { reviewer, .. } => memory.approvers.push(*reviewer),
                Event::Promoted { .. } => memory.promoted = Some(now),
                Event::Superseded { by, .. } => memory.successor = Some((*by, entry.at)),
                _ => {}
            }
        }
        Some(())
    }
}

impl MemoryState {
    /// The admission state machine: the state that an event leads to, if it can happen in this one.
    fn after(self, event: &Event) -> Option<Self> {
        use MemoryState::*;
        match (self, event) {
            (Held, Event::Held { .. } | Event::Approved { .. }) => Some(Held),
            (Held, Event::Promoted { .. }) => Some(Promoted),
            (Held, Event::Rejected { .. } | Event::Overtaken { .. }) => Some(Rejected),
            (Held | Promoted, Event::Superseded { .. }) => Some(Superseded),
            _ => None,
        }
    }
}
