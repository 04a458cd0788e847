//! The store: proposals, erasures, and the searches that sweeping acts make.

use async_trait::async_trait;
use oml_domain::{
    Blind, ErasureId, Fence, MemoryId, MemoryState, Name, PrincipalId, ProposalId, Seq, Timestamp, erasure::Erasure,
    proposal::Proposal,
};
use uuid::Uuid;

use crate::Result;

/// Memories that are not erased, in any simulation. Every part that is given must hold.
#[derive(Default)]
pub struct Selection {
    pub ids: Option<Vec<MemoryId>>,
    pub workareas: Option<Vec<Name>>,
    pub subject: Option<Blind>,
    pub author: Option<PrincipalId>,
    pub fence: Option<Fence>,
    pub state: Option<MemoryState>,
    /// Only those that are held or in the search index.
    pub in_play: bool,
    pub written_before: Option<Seq>,
    /// Held no later than this: the working memories, or the others.
    pub held_until: Option<(Timestamp, bool)>,
    /// Of this retention class, and written no later than this.
    pub retention: Option<(Name, Timestamp)>,
}

/// Enough of a memory to plan with.
#[derive(Clone)]
pub struct Picked {
    pub id: MemoryId,
    pub workarea: Name,
    pub in_play: bool,
}

/// These take no scope. The domain decides, under the lock, on what they find.
#[async_trait]
pub trait Governance: Send + Sync {
    /// In the order in which they were written.
    async fn select(&self, selection: &Selection) -> Result<Vec<Picked>>;
    /// All that derives from these memories, directly or not, and is not erased.
    async fn descendants(&self, ids: &[MemoryId]) -> Result<Vec<Picked>>;
    async fn proposals(&self, ids: &[ProposalId]) -> Result<Vec<Proposal>>;
    /// Oldest first.
    async fn pending_proposals(&self, after: Seq, limit: usize) -> Result<Vec<Proposal>>;
    async fn pending_about(&self, memories: &[MemoryId]) -> Result<Vec<Proposal>>;
    async fn erasures(&self, ids: &[ErasureId]) -> Result<Vec<Erasure>>;
    async fn open_erasures(&self) -> Result<Vec<ErasureId>>;
    /// A record that is sealed under the tenant key, because it must outlive what it is about.
    async fn aside(&self, id: Uuid) -> Result<Option<Vec<u8>>>;
}
