//! The Raft node, as the rest of the service uses it: linearizable reads and checked writes.

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::anyhow;
use oml_domain::{
    Refusal,
    placement::{Applied, Change, Command, Placement, Request},
};
use openraft::{BasicNode, ReadPolicy};
use tokio::sync::{Mutex, watch};

use crate::{
    raft::{self, FOUNDER, NoPeers, Raft},
    store::{Log, Machine, Store},
};

const RECOVERY: Duration = Duration::from_secs(60);
const AGREEMENT: Duration = Duration::from_secs(10);

pub struct Node {
    pub raft: Raft,
    store: Store,
    applied: watch::Receiver<Placement>,
    /// Held from a write's read to its commit, so that a cell that was chosen for its room still has it.
    writing: Mutex<()>,
}

impl Node {
    /// Starts as the only voter, and returns once everything in the log is applied.
    pub async fn start(dir: &Path) -> anyhow::Result<Self> {
        let store = Store::open(dir).await?;
        let machine = Machine::new(store.clone());
        let applied = machine.subscribe();
        let raft = Raft::new(FOUNDER, Arc::new(raft::config()?), NoPeers, Log(store.clone()), machine).await?;
        if !raft.is_initialized().await? {
            raft.initialize(BTreeMap::from([(FOUNDER, BasicNode::default())])).await?;
        }
        raft.wait_for_recovery(Some(RECOVERY)).await?;
        Ok(Self { raft, store, applied, writing: Mutex::default() })
    }

    /// The state, with every write that was acknowledged before this call.
    pub async fn read(&self) -> Result<Placement, Refusal> {
        agreed(self.raft.ensure_linearizable(ReadPolicy::ReadIndex)).await?;
        Ok(self.applied.borrow().clone())
    }

    /// Follows the state as this node applies it.
    pub fn subscribe(&self) -> watch::Receiver<Placement> {
        self.applied.clone()
    }

    /// Commits the change that `decide` makes of the current state, unless `request` was carried out before.
    pub async fn write(
        &self,
        request: Option<Request>,
        decide: impl FnOnce(&Placement) -> Result<Change, Refusal>,
    ) -> Result<Applied, Refusal> {
        let _writing = self.writing.lock().await;
        let (mut trial, at) = (self.read().await?, SystemTime::now().into());
        if let Some(request) = request
            && let Some(subject) = trial.replay(request, at)?
        {
            return Ok(Applied::Replayed(subject));
        }
        let command = Command { at, request, change: decide(&trial)? };
        // Trying it on a copy keeps refusals and repeats out of the log.
        match trial.apply(command.clone())? {
            Applied::Changed => agreed(self.raft.client_write(command)).await?.data,
            applied => Ok(applied),
        }
    }

    pub async fn change(&self, change: Change) -> Result<(), Refusal> {
        self.write(None, |_| Ok(change)).await.map(drop)
    }

    /// Resolves if Raft stops by itself, as it does when the disk fails.
    pub async fn failure(&self) -> anyhow::Error {
        let stopped = self.raft.wait(None).metrics(|metrics| metrics.running_state.is_err(), "a failure").await;
        match stopped.map(|metrics| metrics.running_state) {
            Ok(Err(fatal)) => anyhow!("Raft stopped: {fatal}"),
            _ => anyhow!("Raft stopped"),
        }
    }

    pub async fn stop(&self) -> anyhow::Result<()> {
        let stopped = self.raft.try_shutdown().await;
        self.store.close().await?;
        Ok(stopped?)
    }
}

async fn agreed<T, E: Display>(call: impl Future<Output = Result<T, E>>) -> Result<T, Refusal> {
    match tokio::time::timeout(AGREEMENT, call).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(error)) => tracing::warn!(%error, "Raft refused a call"),
        Err(_) => tracing::warn!("Raft did not answer in time"),
    }
    Err(Refusal::unavailable("The control plane cannot agree on its state just now. Try again."))
}
