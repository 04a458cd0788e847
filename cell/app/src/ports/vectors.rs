//! The store as the indexer sees it: passages that lack a vector.

use async_trait::async_trait;
use oml_domain::{
    FileId, MemoryId, TenantId,
    recall::{Place, Spot},
};

use super::{Content, WrappedKeys};
use crate::Result;

/// A memory with passages to embed.
pub struct Unembedded {
    pub memory: MemoryId,
    pub content: Content,
    pub passages: Vec<(Spot, Place)>,
}

#[async_trait]
pub trait VectorStore: Send + Sync {
    /// The tenants that have passages to embed.
    async fn waiting(&self) -> Result<Vec<TenantId>>;
    /// Returns when there may be new passages, and at the latest after a short while.
    async fn changed(&self);
    /// The generation of the tenant's keys, and its oldest `limit` passages without a vector.
    async fn unembedded(&self, tenant: TenantId, limit: usize) -> Result<(i32, Vec<Unembedded>)>;
    async fn wrapped_keys(&self, tenant: TenantId) -> Result<Vec<WrappedKeys>>;
    /// The sealed text of a promoted memory's file.
    async fn extract(&self, tenant: TenantId, file: FileId) -> Result<Option<Vec<u8>>>;
    /// Stores the vectors of the passages that are still in the index.
    async fn put(&self, tenant: TenantId, vectors: &[(Spot, Vec<f32>)]) -> Result<()>;
}
