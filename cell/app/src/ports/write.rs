//! The store: the one transaction in which a tenant changes.

use std::ops::Range;

use async_trait::async_trait;
use oml_domain::{Blind, Labels, Listing, Memory, MemoryId, Seq, ServeId, Shelf, Timestamp};

use super::{Connection, Content, Head, JournalRow, Note, Replay, SealedName};
use crate::Result;

/// Holds the head's lock. Dropping it undoes everything.
#[async_trait]
pub trait Transaction: Connection {
    /// Stores a batch and moves the head. Later reads in the transaction see it.
    async fn write(&mut self, head: &Head, batch: Batch) -> Result<()>;
    /// Returns once the commit is flushed.
    async fn commit(self: Box<Self>) -> Result<()>;
}

/// Rows to store.
#[derive(Default)]
pub struct Batch {
    pub entries: Vec<JournalRow>,
    pub listings: Vec<(Seq, Listing)>,
    pub memories: Vec<Memory>,
    pub contents: Vec<(MemoryId, Content, Labels)>,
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
    pub doc: Seq,
    pub memory: MemoryId,
    pub shelf: Shelf,
    pub steering: bool,
    pub occurred_at: Timestamp,
    pub valid_from: Option<Timestamp>,
    pub valid_until: Option<Timestamp>,
    pub words: Words,
}

/// A claim's searchable content, blinded.
#[derive(Default)]
pub struct Words {
    pub subject: Blind,
    pub facets: Vec<Blind>,
    pub passages: Vec<Passage>,
}

pub struct Passage {
    /// In bytes of the text.
    pub span: Range<usize>,
    /// Each distinct term, and how often it occurs.
    pub terms: Vec<(Blind, u16)>,
    pub length: u16,
}
