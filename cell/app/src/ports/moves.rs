//! The store: carrying a tenant from one cell to another.

use async_trait::async_trait;
use oml_api::internal::parcels::{Bookmark, Rows, Tally, Vector};
use oml_domain::{FileId, Seq, Signer};
use serde::{Deserialize, Serialize};

use super::Connection;
use crate::Result;

/// What a cell keeps of a move under way.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transit {
    To(Signer),
    From(Copying),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Copying {
    /// `None` once the first pass over the side state is done.
    pub bookmark: Option<Bookmark>,
    pub rows: u64,
    pub is_compared: bool,
}

/// The oldest changes to a sending tenant's side state.
pub struct Changed {
    pub rows: Vec<Rows>,
    pub numbers: Vec<i64>,
    pub is_all: bool,
}

#[async_trait]
pub trait Moves: Send + Sync {
    /// The same in two cells that hold the same state.
    async fn tally(&self) -> Result<Tally>;
    async fn count_unembedded(&self) -> Result<u64>;
    async fn vectors(&self, docs: &[Seq]) -> Result<Vec<Vector>>;
    async fn forget_changes(&self, numbers: &[i64]) -> Result<()>;
}

/// A snapshot of the source.
#[async_trait]
pub trait Departure: Connection {
    /// Some side state, and where the next page starts.
    async fn page(&self, from: Bookmark) -> Result<(Vec<Rows>, Option<Bookmark>)>;
    async fn changed(&self) -> Result<Changed>;
    async fn finish(self: Box<Self>) -> Result<()>;
}

/// Only for a tenant that is arriving.
#[async_trait]
pub trait Arrival: Send + Sync {
    /// Replaces rows. Gives the files among them, each with whether it should now have an object.
    async fn put_rows(&self, rows: &Rows) -> Result<Vec<(FileId, bool)>>;
    async fn put_vectors(&self, vectors: &[Vector]) -> Result<()>;
}
