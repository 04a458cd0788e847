//! The store: sums over the read log and the journal, for auditors.

use async_trait::async_trait;
use oml_domain::{KeyId, MemoryId, Permit, PrincipalId, Timestamp, can};

use super::Row;
use crate::Result;

/// All that one principal was given of a set of memories.
pub struct Readership {
    pub principal: PrincipalId,
    pub keys: Vec<KeyId>,
    pub memories: Vec<MemoryId>,
    pub reads: u64,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

/// One reviewer's verdicts on one author's claims.
pub struct Tally {
    pub reviewer: PrincipalId,
    pub author: PrincipalId,
    pub approved: u64,
    pub rejected: u64,
}

#[async_trait]
pub trait Reports: Send + Sync {
    /// Who was given any of these memories, earliest first.
    async fn readerships(&self, permit: &Permit<can::Audit>, of: &[MemoryId], limit: usize) -> Result<Vec<Readership>>;
    /// What each reader wrote from its first read on, less `except` and what is erased. Oldest first, without content.
    async fn written_after(
        &self,
        permit: &Permit<can::Audit>,
        readers: &[Readership],
        except: &[MemoryId],
        limit: usize,
    ) -> Result<Vec<Row>>;
    async fn tallies(&self, permit: &Permit<can::Audit>, since: Option<Timestamp>) -> Result<Vec<Tally>>;
}
