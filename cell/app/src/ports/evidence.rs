//! The store: anchors of the read log, the journal's tree, and what an export walks over.

use async_trait::async_trait;
use oml_api::{bundle::LoggedRead, merkle::Subtree};
use oml_domain::{Blind, Digest, MemoryId, Name, Permit, ProposalId, ReadId, Seq, Timestamp, can};

use super::Row;
use crate::Result;

/// The memories that an export is about, in any state or simulation.
pub enum Extent {
    Tenant,
    Memory(MemoryId),
    Workareas(Vec<Name>),
    Subject(Blind),
}

#[async_trait]
pub trait Evidence: Send + Sync {
    /// In the order of their ids.
    async fn unanchored(&self, limit: usize) -> Result<Vec<LoggedRead>>;
    async fn mark_anchored(&self, reads: &[ReadId], anchor: Seq) -> Result<()>;
    /// Deletes the reads of the oldest anchor if all are from before this time, and says whether it did.
    async fn drop_oldest_reads(&self, before: Timestamp) -> Result<bool>;
    /// Some of the next anchors that have reads, in order, each with whether those may touch the extent.
    async fn anchors(&self, extent: &Extent, after: Seq, until: Seq) -> Result<Vec<(Seq, bool)>>;
    /// All of an anchor's reads in the order of their ids, each with whether it touches the extent.
    async fn anchored(
        &self,
        permit: &Permit<can::Audit>,
        extent: &Extent,
        anchor: Seq,
    ) -> Result<Vec<(LoggedRead, bool)>>;

    /// How many subtrees of one level are stored.
    async fn subtree_count(&self, level: u32) -> Result<u64>;
    async fn subtrees(&self, wanted: &[Subtree]) -> Result<Vec<(Subtree, Digest)>>;
    /// Stores all or none. Those that are there already stay.
    async fn keep_subtrees(&self, subtrees: &[(Subtree, Digest)]) -> Result<()>;

    /// The memories that were written after a position, with content, in the order of writing.
    async fn in_extent(
        &self,
        permit: &Permit<can::Audit>,
        extent: &Extent,
        after: Seq,
        limit: usize,
    ) -> Result<Vec<Row>>;

    /// The disclosures whose side record may still name a subject.
    async fn open_disclosures(&self) -> Result<Vec<ProposalId>>;
    async fn open_disclosure(&self, proposal: ProposalId) -> Result<()>;
    async fn close_disclosure(&self, proposal: ProposalId) -> Result<()>;
}
