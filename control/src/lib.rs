//! The control plane: a Raft state machine that says which cell owns which tenant.

mod auth;
mod duties;
mod map;
mod node;
mod raft;
mod routes;
mod store;
#[cfg(test)]
mod tests;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use oml_api::authority::Authority;
use oml_domain::{Digest, KeyId, placement::Change};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{duties::Duties, node::Node};

/// How long requests under way may hold up a shutdown.
const DRAIN: Duration = Duration::from_secs(10);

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
}

/// A control node that has recovered its state, and is ready to serve.
pub struct Control(Arc<Service>);

/// What the routes and the background work share.
struct Service {
    node: Node,
    cluster_token: String,
    authority: Authority,
    duties: Duties,
    /// Work that must end before the store closes.
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Control {
    /// Opens the store, becomes leader, and undoes the creations that the last run left unfinished.
    pub async fn open(Config { dir, cluster_token, control_secret, operator }: Config) -> anyhow::Result<Self> {
        let cluster_token = cluster_token.trim().to_owned();
        ensure!(!cluster_token.is_empty(), "the cluster token is empty");
        let node = Node::start(&dir).await.with_context(|| format!("cannot open the store in {}", dir.display()))?;
        let (tasks, stopping) = (TaskTracker::new(), CancellationToken::new());
        let service = Service { node, cluster_token, authority: Authority::new(&control_secret), duties: Duties::default(), tasks, stopping };
        if let Err(error) = service.prepare(operator).await {
            service.node.stop().await?;
            return Err(error);
        }
        Ok(Self(Arc::new(service)))
    }

    /// Serves until `shutdown`, or until the store fails. It returns once the store is closed.
    pub async fn serve(self, listener: TcpListener, shutdown: CancellationToken) -> anyhow::Result<()> {
        let service = self.0;
        service.tasks.spawn(service.stopping.clone().run_until_cancelled_owned(duties::lead(service.clone())));
        let overdue = async {
            shutdown.cancelled().await;
            service.stopping.cancel();
            tokio::time::sleep(DRAIN).await;
        };
        let routes = routes::all(service.clone());
        let outcome = tokio::select! {
            served = oml_api::server::serve(listener, routes, service.stopping.clone()) => served.map_err(Into::into),
            error = service.node.failure() => Err(error),
            () = overdue => Ok(()),
        };
        service.stopping.cancel();
        service.tasks.close();
        service.tasks.wait().await;
        outcome.and(service.node.stop().await)
    }
}

impl Service {
    async fn prepare(&self, operator: Option<(KeyId, Digest)>) -> anyhow::Result<()> {
        self.node.change(Change::Found { lineage: u64::from_le_bytes(oml_api::crypto::random()) }).await?;
        if let Some(key) = operator {
            self.node.change(Change::SetOperators { keys: vec![key] }).await?;
        }
        Ok(())
    }
}
