//! The store: reading one tenant's rows.

use std::collections::HashSet;

use async_trait::async_trait;
use oml_api::internal::Mark;
use oml_domain::{
    Actor, Digest, Epoch, FileId, Fingerprint, Labels, Listing, Memory, MemoryId, MemoryState, Name, Permit, ReadScope,
    Refusal, Seq, ServeId, TenantId, Timestamp, can,
    review::Serve,
    tenure::{Tenure, Turn},
};
use uuid::Uuid;

use super::{
    Departure, Evidence, Exports, Files, Governance, Markers, Moves, ReadLog, Reports, Search, Sites, Transaction,
    Transit,
};
use crate::Result;

#[async_trait]
pub trait Store: Sites {
    /// A connection that can see this tenant and no other. Calls made on it together share a round trip.
    async fn connect(&self, tenant: TenantId) -> Result<Box<dyn Connection>>;

    /// Starts a transaction and locks the tenant's head row, if it has one.
    async fn begin(&self, tenant: TenantId) -> Result<(Box<dyn Transaction>, Option<Head>)>;

    /// Gives a tenant an empty journal and its first keys, unless it has them.
    async fn found(&self, tenant: TenantId, epoch: Epoch, keys: &WrappedKeys) -> Result<()>;

    /// Gives a tenant a head that says it is gone, unless it has one, so that there is a row to lock.
    async fn enrol(&self, tenant: TenantId) -> Result<()>;
    /// One unchanging view of a tenant.
    async fn snapshot(&self, tenant: TenantId) -> Result<(Box<dyn Departure>, Option<Head>)>;
    /// The version of the rows that it sends and takes in a move.
    fn schema(&self) -> i32;
}

/// All that can be done without the head's lock.
pub trait Connection:
    Evidence + Exports + Facts + Files + Governance + Lists + Markers + Moves + ReadLog + Reports + Reviews + Search
{
}

/// The end of a tenant's journal, and what every transaction must check.
#[derive(Clone, Debug)]
pub struct Head {
    pub epoch: Epoch,
    pub tenure: Tenure,
    pub transit: Option<Transit>,
    /// Whether the markers are known to be applied. A restore or a restart of the database makes it false.
    pub is_vouched: bool,
    /// Whether another site has taken this one's place.
    pub is_lost: bool,
    pub seq: Seq,
    pub hash: Digest,
    pub at: Timestamp,
    pub key_generation: i32,
    /// The position of the last change to the directory or the names.
    pub directory_seq: Seq,
}

impl Head {
    pub fn mark(&self) -> Mark {
        Mark { seq: self.seq, hash: self.hash }
    }

    /// The tenure after an order, or `None` if that was carried out before.
    pub fn after(&self, turn: Turn, epoch: Epoch) -> Result<Option<Tenure>, Refusal> {
        if self.is_lost {
            return Err(Refusal::wrong_state("This site has lost its place in a failover."));
        }
        self.tenure.after(self.epoch, turn, epoch)
    }
}

/// A tenant key under the root key, and the index key under that.
pub struct WrappedKeys {
    pub generation: i32,
    pub tenant_key: Vec<u8>,
    pub index_key: Vec<u8>,
}

/// A claim under its data key, and that key under the tenant's.
#[derive(Clone)]
pub struct Content {
    pub wrapped_key: Vec<u8>,
    pub sealed: Vec<u8>,
}

/// A name that the journal knows only by its id.
pub struct SealedName {
    pub id: Uuid,
    pub seq: Seq,
    pub is_principal: bool,
    /// `None` once it is erased.
    pub sealed: Option<Vec<u8>>,
}

/// The reason for one journal entry, under the memory's data key.
pub struct Note {
    pub memory: MemoryId,
    pub seq: Seq,
    pub sealed: Vec<u8>,
}

/// A stored memory.
pub struct Row {
    pub memory: Memory,
    pub labels: Option<Labels>,
    /// Present where the call says that it loads content.
    pub content: Option<Content>,
}

/// What every entry has, whatever its type.
#[derive(serde::Deserialize)]
pub struct Heading {
    pub tenant: TenantId,
    pub epoch: Epoch,
    pub at: Timestamp,
    pub actor: Actor,
    #[serde(rename = "type")]
    pub kind: String,
}

pub struct JournalRow {
    pub seq: Seq,
    pub event: String,
    pub signature: Vec<u8>,
}

/// What a request with an idempotency key was answered.
#[derive(Clone)]
pub struct Replay {
    /// A keyed hash of the API key and the idempotency key.
    pub id: Fingerprint,
    /// A keyed hash of the request.
    pub request: Fingerprint,
    pub at: Timestamp,
    /// Ids and states, as JSON: one for each item, null where it was refused.
    pub receipts: String,
}

/// The memories that a decision needs.
#[derive(Clone, Default)]
pub struct Wanted {
    pub memories: HashSet<MemoryId>,
    /// These, and all that they descend from.
    pub lineages: HashSet<MemoryId>,
    /// The memories that derive directly from these.
    pub children: HashSet<MemoryId>,
    /// The held corrections of these.
    pub corrections: HashSet<MemoryId>,
    /// The held and promoted memories of a workarea that have this fingerprint.
    pub duplicates: HashSet<(Name, Fingerprint)>,
    /// The held and promoted memories of a workarea that are in this chain.
    pub chains: HashSet<(Name, Fingerprint)>,
    /// The first surviving memory to cite each of these files, and the first real one.
    pub first_citers: HashSet<FileId>,
}

/// Look-ups by id. The domain decides what a caller sees of the result.
#[async_trait]
pub trait Facts: Send + Sync {
    async fn head(&self) -> Result<Option<Head>>;
    /// Every generation that is not destroyed, oldest first.
    async fn wrapped_keys(&self) -> Result<Vec<WrappedKeys>>;
    /// The directory's records and the names that changed after a position.
    async fn directory(&self, after: Seq) -> Result<(Vec<Listing>, Vec<SealedName>)>;
    /// Without content, and in no order.
    async fn memories(&self, wanted: &Wanted) -> Result<Vec<Row>>;
    /// With content, and in no order.
    async fn contents(&self, ids: &[MemoryId]) -> Result<Vec<Row>>;
    async fn notes(&self, ids: &[MemoryId]) -> Result<Vec<Note>>;
    /// In the journal's order.
    async fn entries(&self, seqs: &[Seq]) -> Result<Vec<JournalRow>>;
    async fn serves(&self, ids: &[ServeId]) -> Result<Vec<Serve>>;
    async fn replays(&self, ids: &[Fingerprint]) -> Result<Vec<Replay>>;
}

/// A tenant's backlogs.
pub struct Backlog {
    pub held: u64,
    pub index: u64,
    pub lake: u64,
    /// When the oldest entry that the lake lacks was written.
    pub lake_since: Option<Timestamp>,
    pub set_aside: u64,
}

/// Walks over many rows, each within a scope.
#[async_trait]
pub trait Lists: Send + Sync {
    /// Promoted memories with content, by workarea and then as written.
    async fn promoted(&self, scope: &ReadScope, after: Option<(Name, Seq)>, limit: usize) -> Result<Vec<Row>>;
    /// The scope's principal's own memories in these states, with content, newest first: the working ones, or the others.
    async fn own(
        &self,
        scope: &ReadScope,
        states: &[MemoryState],
        working: bool,
        before: Option<Seq>,
        limit: usize,
    ) -> Result<Vec<Row>>;
    /// How many claims of the scope's principal await review, counted up to `most`.
    async fn own_held(&self, scope: &ReadScope, most: usize) -> Result<u64>;
    async fn backlog(&self, scope: &ReadScope) -> Result<Backlog>;
    async fn journal(&self, permit: &Permit<can::Audit>, after: Seq, limit: usize) -> Result<Vec<JournalRow>>;
}

/// The review queue. Leases are side state, so reviewers never wait for the head.
#[async_trait]
pub trait Reviews: Send + Sync {
    /// Held memories that are not leased and not by the scope's principal, with when they were held, oldest first.
    /// One entry can hold many again, so a place in the queue takes the id too.
    async fn queue(
        &self,
        scope: &ReadScope,
        after: (Seq, MemoryId),
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<(Seq, MemoryId)>>;
    /// Stores the serves whose memories nobody else has leased meanwhile, and says which those are.
    async fn lease(&self, serves: &[Serve], now: Timestamp) -> Result<Vec<ServeId>>;
    /// Records what is shown with each serve, just before it is sent.
    async fn record_shown(&self, serves: &[Serve]) -> Result<()>;
    async fn mark_fetched(&self, serve: ServeId, file: FileId) -> Result<()>;
    /// Marks serves as used.
    async fn close(&self, serves: &[ServeId]) -> Result<()>;
    /// Deletes the serves and replays that ended before this.
    async fn sweep(&self, before: Timestamp) -> Result<()>;
}
