//! The control plane: a Raft state machine that says which cell owns which tenant.

mod auth;
mod cells;
mod duties;
mod map;
mod monitor;
mod raft;
mod routes;
mod store;
#[cfg(test)]
mod tests;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use oml_api::{
    Client,
    authority::Authority,
    control::{Backup, endpoint},
    crypto::random,
    service::Listener,
};
use oml_domain::{Digest, KeyId, placement::Change};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    duties::{Names, Notes},
    raft::Node,
};

/// How long requests under way may hold up a shutdown.
const DRAIN: Duration = Duration::from_secs(10);
/// The signing key follows from the secret, and anyone can test a guess against a signature.
const SHORTEST_SECRET: usize = 32;

/// The settings of a control node.
pub struct Config {
    /// The folder of the Raft store. It is made if absent.
    pub dir: PathBuf,
    /// The secret that routers, cells and the control plane share.
    pub cluster_token: String,
    /// The secret that only control nodes have. Their signing key follows from it.
    pub control_secret: String,
    /// The id and hash of the operator's key. It replaces the stored one; `None` keeps that.
    pub operator: Option<(KeyId, Digest)>,
    /// The URLs of the nodes that found the cluster. With none, a new node founds one alone.
    pub peers: Vec<String>,
}

/// A control node that has opened its store, and is ready to serve.
pub struct Control {
    service: Arc<Service>,
    peers: Vec<String>,
}

/// What the routes and the background work share.
struct Service {
    node: Arc<Node>,
    cluster_token: String,
    operator: Option<(KeyId, Digest)>,
    authority: Authority,
    /// Bears the cluster's token, and holds the connections to every cell.
    cells: Client,
    /// Whether this node is the leader, and has taken up the work of the one before.
    leading: watch::Sender<bool>,
    names: Names,
    notes: Notes,
    /// Work that must end before the store closes.
    tasks: TaskTracker,
    stopping: CancellationToken,
}

async fn open_node(dir: &Path, secret: &str) -> anyhow::Result<Node> {
    Node::start(dir, secret).await.with_context(|| format!("cannot open the store in {}", dir.display()))
}

impl Control {
    pub async fn open(Config { dir, cluster_token, control_secret, operator, peers }: Config) -> anyhow::Result<Self> {
        let cluster_token = cluster_token.trim().to_owned();
        ensure!(!cluster_token.is_empty(), "the cluster token is empty");
        ensure!(
            control_secret.trim().len() >= SHORTEST_SECRET,
            "the control secret is too short. `oml-control keygen` makes one"
        );
        ensure!(control_secret.trim() != cluster_token, "the control secret must differ from the cluster token");
        let peers = peers.iter().map(|url| endpoint(url).map(|endpoint| endpoint.to_string()));
        let peers = peers.collect::<Result<_, _>>().context("a peer's URL is not valid")?;
        let service = Service {
            cells: Client::between_parts(&cluster_token)?,
            node: Arc::new(open_node(&dir, &control_secret).await?),
            cluster_token,
            operator,
            authority: Authority::new(&control_secret),
            leading: watch::Sender::default(),
            names: Names::default(),
            notes: Notes::default(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        };
        Ok(Self { service: Arc::new(service), peers })
    }

    /// Serves until `shutdown`, or until the store fails. It returns once the store is closed.
    pub async fn serve(self, listener: impl Into<Listener>, shutdown: CancellationToken) -> anyhow::Result<()> {
        let Self { service, peers } = self;
        let overdue = async {
            shutdown.cancelled().await;
            service.node.hand_over().await;
            service.stopping.cancel();
            tokio::time::sleep(DRAIN).await;
        };
        let work = async {
            service.node.found(&peers).await?;
            anyhow::Ok(service.lead().await)
        };
        let routes = routes::all(service.clone());
        let outcome = tokio::select! {
            served = listener.into().serve(routes, service.stopping.clone()) => served,
            error = service.node.failure() => Err(error),
            Err(error) = work => Err(error),
            () = overdue => Ok(()),
        };
        service.stopping.cancel();
        service.tasks.close();
        service.tasks.wait().await;
        outcome.and(service.node.stop().await)
    }
}

/// Makes the store of a sole voter from a backup. Other voters are then added to it.
pub async fn restore(dir: &Path, backup: &[u8]) -> anyhow::Result<()> {
    #[derive(serde::Deserialize)]
    struct Label {
        format: u32,
    }
    let Label { format } = serde_json::from_slice(backup).context("that is not a backup of the control plane")?;
    ensure!(format == store::FORMAT, "the backup has format {format}, and this build reads format {}", store::FORMAT);
    let Backup { state, .. } = serde_json::from_slice(backup).context("the backup is damaged")?;
    let node = open_node(dir, "").await?;
    let restored = async {
        ensure!(!node.raft.is_initialized().await?, "{} has a store already. Give an empty folder", dir.display());
        node.found(&[]).await?;
        node.until(|now| now.state.is_leader()).await;
        node.record(Change::Restore { lineage: u64::from_le_bytes(random()), state: state.into() }).await?;
        node.compact().await
    };
    restored.await.and(node.stop().await)
}
