//! The loaded part of a tenant's state.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{
    Directory, ErasureId, FileId, Fingerprint, Labels, Listing, Memory, MemoryId, MemoryState, ProposalId, Seq, Shelf,
    erasure::Erasure, proposal::Proposal, tally::Pile,
};

/// The directory, and whichever other records a decision needs. What is loaded twice stays as it is, since it may have
/// changed here.
#[derive(Clone, Default)]
pub struct State {
    pub(crate) directory: Directory,
    pub(crate) memories: HashMap<MemoryId, Memory>,
    pub(crate) proposals: HashMap<ProposalId, Proposal>,
    pub(crate) erasures: HashMap<ErasureId, Erasure>,
    pub(crate) changes: Changes,
    /// The pile that each changed memory was in.
    pub(crate) piled: HashMap<MemoryId, Option<Pile>>,
    labels: HashMap<MemoryId, Labels>,
    /// By fingerprint and by chain.
    labelled: HashMap<Fingerprint, BTreeSet<MemoryId>>,
    children: HashMap<MemoryId, BTreeSet<MemoryId>>,
    citers: HashMap<FileId, BTreeSet<MemoryId>>,
}

/// What projecting has changed, and so must be stored.
#[derive(Clone, Default)]
pub struct Changes {
    /// By id, each with the position of the entry that last changed it.
    pub listings: BTreeMap<String, (Seq, Listing)>,
    /// Each with where it stood in the search index before.
    pub memories: BTreeMap<MemoryId, Option<Shelf>>,
    pub proposals: BTreeSet<ProposalId>,
    pub erasures: BTreeSet<ErasureId>,
    /// By how much piles have grown.
    pub growth: Vec<(Pile, i64)>,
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

    pub fn proposal(&self, id: ProposalId) -> Option<&Proposal> {
        self.proposals.get(&id)
    }

    pub fn erasure(&self, id: ErasureId) -> Option<&Erasure> {
        self.erasures.get(&id)
    }

    pub(crate) fn loaded(&self) -> impl Iterator<Item = &Memory> {
        self.memories.values()
    }

    pub(crate) fn proposals(&self) -> impl Iterator<Item = &Proposal> {
        self.proposals.values()
    }

    /// The loaded memories with this fingerprint or chain.
    pub fn labelled(&self, label: Fingerprint) -> impl Iterator<Item = &Memory> {
        self.all_of(self.labelled.get(&label))
    }

    /// The loaded versions under this memory's key, in any workarea.
    pub(crate) fn chain_of(&self, id: MemoryId) -> impl Iterator<Item = &Memory> {
        self.labels(id).and_then(|labels| labels.chain).into_iter().flat_map(|chain| self.labelled(chain))
    }

    /// The loaded memories that name this one as a parent.
    pub fn children(&self, id: MemoryId) -> impl Iterator<Item = &Memory> {
        self.all_of(self.children.get(&id))
    }

    /// The loaded memories that cite a file and are not erased.
    pub fn citers(&self, file: FileId) -> impl Iterator<Item = &Memory> {
        self.all_of(self.citers.get(&file)).filter(|memory| memory.state != MemoryState::Erased)
    }

    fn all_of<'a>(&'a self, ids: Option<&'a BTreeSet<MemoryId>>) -> impl Iterator<Item = &'a Memory> {
        ids.into_iter().flatten().filter_map(|id| self.memory(*id))
    }

    pub fn load(&mut self, memory: Memory, labels: Option<Labels>) {
        if self.memories.contains_key(&memory.id) {
            return;
        }
        if let Some(labels) = labels {
            self.load_labels(memory.id, labels);
        }
        for parent in memory.parents() {
            self.children.entry(parent).or_default().insert(memory.id);
        }
        for citation in &memory.origin.files {
            self.citers.entry(citation.file).or_default().insert(memory.id);
        }
        self.memories.insert(memory.id, memory);
    }

    pub fn load_proposal(&mut self, proposal: Proposal) {
        self.proposals.entry(proposal.id).or_insert(proposal);
    }

    pub fn load_erasure(&mut self, erasure: Erasure) {
        self.erasures.entry(erasure.order.id).or_insert(erasure);
    }

    /// Gives a new memory its labels, which no event carries.
    pub fn label(&mut self, id: MemoryId, labels: Labels) {
        self.note_pile(id);
        self.load_labels(id, labels);
    }

    fn load_labels(&mut self, id: MemoryId, labels: Labels) {
        for label in labels.chain.into_iter().chain([labels.fingerprint]) {
            self.labelled.entry(label).or_default().insert(id);
        }
        self.labels.insert(id, labels);
    }

    pub fn take_changes(&mut self) -> Changes {
        Changes { growth: self.take_growth(), ..std::mem::take(&mut self.changes) }
    }
}
