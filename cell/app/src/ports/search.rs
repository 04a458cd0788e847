//! The store: the search index, as servers load it, and the memories that a search has found.

use async_trait::async_trait;
use oml_domain::{
    MemoryId, ReadScope, Seq,
    recall::{Card, Part, Place, Spot, Terms},
};

use super::Row;
use crate::Result;

/// A state of a tenant's index.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edition {
    /// It changes whenever versions may have been used again: with a rebuild, a move, a restore or a failover.
    pub era: String,
    /// It rises with every change, in the order of their commits.
    pub version: i64,
}

/// A place among one part's memories, which are in the order of the version that last changed them.
#[derive(Clone, Copy, Default)]
pub struct Since {
    pub version: i64,
    pub doc: Seq,
}

/// A memory of one of the parts that were asked for.
pub struct Listed {
    /// Which of them.
    pub part: usize,
    pub version: i64,
    pub card: Card,
    pub passages: usize,
}

/// A passage's terms, and its vector if it has one of this server's embedder.
pub type Indexed = (Terms, Option<Vec<f32>>);

/// A memory with its content, and where in it a passage lies.
pub struct Found {
    pub spot: Spot,
    /// `None` for steering, which has no passages.
    pub place: Option<Place>,
    pub row: Row,
}

#[async_trait]
pub trait Search: Send + Sync {
    async fn edition(&self) -> Result<Edition>;
    /// The memories that have left the index after one version and up to another, each with the version in which it did.
    async fn departures(&self, after: i64, up_to: i64) -> Result<Vec<(i64, Seq)>>;
    /// The first memories after a place in each part, part by part.
    async fn listed(&self, parts: &[(&Part, Since)], limit: usize) -> Result<Vec<Listed>>;
    /// The passages of these memories, in order.
    async fn indexed(&self, docs: &[Seq]) -> Result<Vec<(Seq, Indexed)>>;
    /// Those of the spots that are still in scope and in the index, in no order.
    async fn fetch(&self, scope: &ReadScope, spots: &[Spot]) -> Result<Vec<Found>>;
    /// Steering with content, in the order of its promotion: what is promoted, or also what it has replaced.
    async fn steering(&self, scope: &ReadScope, with_replaced: bool) -> Result<Vec<Row>>;
    /// Those of the memories that are in scope and in the index, with content, as they were written.
    async fn shelved(&self, scope: &ReadScope, ids: &[MemoryId]) -> Result<Vec<Row>>;
    /// The same, of the memories that derive from these or have a ratified edge to one, up to `limit`.
    async fn linked(&self, scope: &ReadScope, ids: &[MemoryId], limit: usize) -> Result<Vec<Row>>;
}
