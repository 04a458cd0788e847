//! The Raft node, as the rest of the service uses it: linearizable reads and checked writes.

use std::{
    fmt::Display,
    path::Path,
    sync::{Arc, atomic::AtomicU64},
    time::{Duration, SystemTime},
};

use anyhow::anyhow;
use oml_domain::{
    Refusal,
    placement::{Applied, Change, Command, Placement, Request},
};
use openraft::{RaftMetrics, ReadPolicy, async_runtime::WatchReceiver};
use tokio::sync::{Mutex, watch};

use super::{Raft, Types, network::Network};
use crate::store::{Log, Machine, Store};

const AGREEMENT: Duration = Duration::from_secs(10);
const HAND_OVER: Duration = Duration::from_secs(2);

pub struct Node {
    pub raft: Raft,
    pub(super) network: Network,
    store: Store,
    applied: watch::Receiver<Placement>,
    /// Held from a write's read to its commit, so that a cell that was chosen for its room still has it.
    writing: Mutex<()>,
    /// Held through a change of members, which takes several entries.
    pub(super) reshaping: Mutex<()>,
    /// How far the leader had committed when it last called.
    pub leaders_commit: AtomicU64,
}

impl Node {
    pub async fn start(dir: &Path, control_secret: &str) -> anyhow::Result<Self> {
        let store = Store::open(dir).await?;
        let (machine, network) = (Machine::new(store.clone()), Network::new(control_secret)?);
        let (applied, config) = (machine.subscribe(), Arc::new(super::config()?));
        let raft = Raft::new(store.node_id().await?, config, network.clone(), Log(store.clone()), machine).await?;
        Ok(Self {
            raft,
            network,
            store,
            applied,
            writing: Mutex::default(),
            reshaping: Mutex::default(),
            leaders_commit: u64::MAX.into(),
        })
    }

    pub fn metrics(&self) -> RaftMetrics<Types> {
        self.raft.metrics().borrow_watched().clone()
    }

    /// Waits until Raft's metrics are as wanted. It never ends if Raft stops, which [`Self::failure`] reports.
    pub async fn until(&self, wanted: impl Fn(&RaftMetrics<Types>) -> bool + Send) -> RaftMetrics<Types> {
        match self.raft.wait(None).metrics(wanted, "a change").await {
            Ok(metrics) => metrics,
            Err(_) => std::future::pending().await,
        }
    }

    /// The URL of the leader, if that is known and is another node.
    pub fn leader_url(&self) -> Option<(u64, String)> {
        let metrics = self.metrics();
        let leader = metrics.current_leader.filter(|leader| *leader != metrics.id)?;
        Some((leader, metrics.membership_config.get_node(&leader)?.addr.clone()))
    }

    /// Returns once all that earlier leaders committed is applied here. A new leader calls it before it reads.
    pub async fn catch_up(&self) -> Result<(), Refusal> {
        agreed(self.raft.write_blank()).await.map(drop)
    }

    /// The state, with every write that was acknowledged before this call.
    pub async fn read(&self) -> Result<Placement, Refusal> {
        agreed(self.raft.ensure_linearizable(ReadPolicy::ReadIndex)).await?;
        Ok(self.local())
    }

    /// The state as far as this node has applied it.
    pub fn local(&self) -> Placement {
        self.applied.borrow().clone()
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

    /// Commits what the leader has done or found. It takes one round trip, and waits for no other write.
    pub async fn record(&self, change: Change) -> Result<(), Refusal> {
        let command = Command { at: SystemTime::now().into(), request: None, change };
        agreed(self.raft.client_write(command)).await?.data.map(drop)
    }

    /// Replaces the whole log with a snapshot.
    pub async fn compact(&self) -> anyhow::Result<()> {
        let last = self.until(|now| now.last_applied.map(|id| id.index) == now.last_log_index).await.last_applied;
        self.raft.trigger().snapshot().await?;
        let built = self.raft.wait(None).metrics(|now| now.snapshot >= last, "a snapshot").await?.snapshot;
        self.raft.trigger().purge_log(built.map_or(0, |id| id.index)).await?;
        self.raft.wait(None).metrics(|now| now.purged >= built, "a purge").await?;
        Ok(())
    }

    /// Makes the most current other voter the leader, which spares an election when this node stops.
    pub async fn hand_over(&self) {
        let RaftMetrics { id, replication, membership_config, .. } = self.metrics();
        let others = replication.into_iter().flatten().filter(|(other, _)| *other != id);
        let heir = others
            .filter(|(other, _)| membership_config.voter_ids().any(|voter| voter == *other))
            .max_by_key(|(_, matched)| *matched);
        if let Some((heir, _)) = heir
            && self.raft.trigger().transfer_leader(heir).await.is_ok()
        {
            self.raft.wait(Some(HAND_OVER)).current_leader(heir, "a new leader").await.ok();
        }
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

pub fn no_quorum() -> Refusal {
    Refusal::unavailable("The control plane cannot agree on its state just now. See `oml control status`.")
}

pub(super) async fn agreed<T, E: Display>(call: impl Future<Output = Result<T, E>>) -> Result<T, Refusal> {
    match tokio::time::timeout(AGREEMENT, call).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(error)) => tracing::warn!(%error, "Raft refused a call"),
        Err(_) => tracing::warn!("Raft did not answer in time"),
    }
    Err(no_quorum())
}
