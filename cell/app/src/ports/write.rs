//! The store: the one transaction in which a tenant changes.

use async_trait::async_trait;
use oml_domain::{
    Blind, FileId, KeyId, Labels, Listing, Memory, MemoryId, PrincipalId, Seq, ServeId, Timestamp,
    erasure::Erasure,
    proposal::Proposal,
    recall::{Card, Place, Terms, Traits},
    tally::Pile,
};

use super::{Arrival, Connection, Content, Head, JournalRow, Note, Replay, SealedName, Tenures, Upload, WrappedKeys};
use crate::Result;
use uuid::Uuid;

/// Holds the head's lock. Dropping it undoes everything.
#[async_trait]
pub trait Transaction: Arrival + Connection + Tenures {
    /// Stores a batch and moves the head. Later reads in the transaction see it.
    async fn write(&mut self, head: &Head, batch: Batch) -> Result<()>;
    /// Returns once the commit is flushed.
    async fn commit(self: Box<Self>) -> Result<()>;

    /// Closes the uploads from before this time, and marks those that nothing cites for deletion.
    async fn close_uploads(&self, before: Timestamp) -> Result<()>;
    /// Marks for deletion the uncited uploads from before this time that were pinned to this subject, or are by this principal.
    async fn doom_uploads(
        &self,
        subject: Option<Blind>,
        uploader: Option<PrincipalId>,
        before: Timestamp,
    ) -> Result<()>;
    /// Deletes the tenant's projections and indexes.
    async fn clear_derived(&self) -> Result<()>;

    async fn add_keys(&self, keys: &WrappedKeys) -> Result<()>;
    /// Records of one sort that are under the tenant key, in the order of their ids.
    async fn wrapped(&self, what: Wrapped, after: Uuid, limit: usize) -> Result<Vec<(Uuid, Vec<u8>)>>;
    async fn rewrap(&self, what: Wrapped, records: &[(Uuid, Vec<u8>)]) -> Result<()>;
    /// Destroys the tenant's keys up to and including this generation.
    async fn destroy_keys(&self, generation: i32) -> Result<()>;
}

/// What lies directly under the tenant key.
#[derive(Clone, Copy)]
pub enum Wrapped {
    DataKey,
    /// The uploader's copy.
    FileKey,
    Name,
    Aside,
}

impl Wrapped {
    pub const STORED: [Self; 4] = [Self::DataKey, Self::FileKey, Self::Name, Self::Aside];
}

/// Rows to store.
#[derive(Default)]
pub struct Batch {
    pub entries: Vec<JournalRow>,
    /// Those of the entries that need a marker.
    pub unmarked: Vec<Seq>,
    pub listings: Vec<(Seq, Listing)>,
    pub memories: Vec<Memory>,
    pub proposals: Vec<Proposal>,
    pub erasures: Vec<Erasure>,
    pub contents: Vec<(MemoryId, Content)>,
    pub labels: Vec<(MemoryId, Labels)>,
    /// By how much piles of held claims have grown.
    pub growth: Vec<(Pile, i64)>,
    pub uploads: Vec<Upload>,
    pub extracts: Vec<(FileId, Vec<u8>)>,
    pub asides: Vec<(Uuid, Vec<u8>)>,
    /// Memories whose key, content, reasons and labels go, with every file that only they cite.
    pub destroyed: Vec<MemoryId>,
    /// Reviewers whose leases end.
    pub dismissed: Vec<KeyId>,
    pub notes: Vec<Note>,
    pub names: Vec<SealedName>,
    pub used_serves: Vec<ServeId>,
    pub replays: Vec<Replay>,
    /// Memories to take out of the search index, before any are put in.
    pub unshelved: Vec<Seq>,
    pub shelved: Vec<Document>,
    /// Memories in the index that were superseded, and when.
    pub ended: Vec<(Seq, Timestamp)>,
}

/// A memory as the search index holds it.
pub struct Document {
    pub card: Card,
    /// The position of its promotion.
    pub promoted: Seq,
    pub passages: Vec<(Place, Terms)>,
}

/// A claim's searchable content, blinded.
pub struct Words {
    pub traits: Traits,
    pub passages: Vec<(Place, Terms)>,
}
