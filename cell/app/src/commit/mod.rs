//! The one way to change a tenant.
//!
//! A use case prepares [`Command`]s with no lock held, and submits them. Whatever waits on one tenant shares a
//! transaction: lock the head, load the facts, let the domain decide each command in turn, store, commit, answer.

mod flush;
mod job;
mod ordered;
mod queue;
mod replay;
mod work;

use async_trait::async_trait;
pub use job::{REPLAY_WINDOW, Submission, only};
use oml_domain::{
    Action, Actor, Directory, ErasureId, FileId, Fingerprint, MemoryId, Permit, ProposalId, Refusal, ServeId, Timestamp,
};
pub use queue::Queues;
use serde::{Serialize, de::DeserializeOwned};
pub use work::Work;

use crate::{Result, ports::Wanted};

/// One act, ready to be decided.
#[async_trait]
pub trait Command: Send + Sync + 'static {
    type By: Authority;
    /// Kept for idempotency, so it holds ids and states, never a secret or content.
    type Receipt: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// Whether it waits for the markers even when it records nothing, as when it is sent again after they failed.
    const WITHDRAWS: bool = false;

    /// The facts that it will need, which are loaded for the whole transaction at once.
    fn needs(&self, _: &mut Needs) {}

    /// Decides, and only then records. A refusal leaves the transaction as it was, for the commands that follow.
    async fn run(self, work: &mut Work, by: &Self::By) -> Result<Self::Receipt>;
}

#[derive(Default)]
pub struct Needs {
    pub wanted: Wanted,
    pub serves: Vec<ServeId>,
    pub replays: Vec<Fingerprint>,
    pub uploads: Vec<FileId>,
    pub proposals: Vec<ProposalId>,
    /// The pending proposals about these memories.
    pub pending_about: Vec<MemoryId>,
    pub erasures: Vec<ErasureId>,
}

/// On whose behalf a command runs.
pub trait Authority: Sized + Send + Sync + 'static {
    /// Checks it again under the lock, so that nothing commits after its key is revoked.
    fn renew(&self, directory: &Directory, now: Timestamp) -> Result<Self, Refusal>;
    fn actor(&self) -> Actor;
}

impl<A: Action> Authority for Permit<A> {
    fn renew(&self, directory: &Directory, now: Timestamp) -> Result<Self, Refusal> {
        self.recheck(directory, now)
    }

    fn actor(&self) -> Actor {
        Actor::Member(self.identity())
    }
}

/// An operator or the server itself, neither of which holds one of the tenant's keys.
impl Authority for Actor {
    fn renew(&self, _: &Directory, _: Timestamp) -> Result<Self, Refusal> {
        Ok(self.clone())
    }

    fn actor(&self) -> Actor {
        self.clone()
    }
}
