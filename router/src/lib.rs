//! The router: it sends each request to the cell of the tenant in its key, and holds no secret of any tenant.

mod forward;
mod headers;
mod map;
mod payload;
mod table;
#[cfg(test)]
mod tests;
mod upstream;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use oml_api::{Client, control::endpoint};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{forward::Router, map::Map, upstream::Upstream};

/// How long requests under way may hold up a shutdown.
const DRAIN: Duration = Duration::from_secs(20);

/// The settings of a router.
pub struct Config {
    /// The control plane's nodes, each as `http://HOST:PORT`.
    pub control_urls: Vec<String>,
    /// The secret that routers, cells and the control plane share.
    pub cluster_token: String,
}

/// Serves until `shutdown`, then finishes the requests under way. It starts whether or not the control plane is up.
pub async fn serve(config: Config, listener: TcpListener, shutdown: CancellationToken) -> anyhow::Result<()> {
    let Config { control_urls, cluster_token } = config;
    ensure!(!control_urls.is_empty(), "the router needs the URL of a control node");
    ensure!(!cluster_token.trim().is_empty(), "the cluster token is empty");
    let mut nodes = Vec::new();
    for url in &control_urls {
        endpoint(url).context("a control node's URL is not valid")?;
        nodes.push(Client::new(url, &cluster_token)?);
    }
    let router = Arc::new(Router { map: Map::new(nodes), control: Arc::new(Upstream::new(&control_urls)) });
    let routes = axum::Router::new().fallback(forward::handle).with_state(router.clone());
    let overdue = async {
        shutdown.cancelled().await;
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        served = oml_api::server::serve(listener, routes, shutdown.clone()) => Ok(served?),
        () = overdue => Ok(()),
        never = router.map.follow(&shutdown) => match never {},
        never = router.map.serve_refreshes() => match never {},
    }
}
