//! The router: it sends each request to the cell of the tenant in its key, and holds no secret of any tenant.

mod copy;
mod forward;
mod headers;
mod map;
mod payload;
mod replica;
mod table;
mod target;
#[cfg(test)]
mod tests;
mod upstream;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use oml_api::{
    Client,
    authority::ControlKey,
    control::endpoint,
    service::{Listener, Readiness, TlsFiles, observed},
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{forward::Router, map::Map, payload::Budget, upstream::Upstream};

/// It takes as many requests as this many cells may have under way.
const CELLS_STUCK: usize = 16;

/// The settings of a router.
pub struct Config {
    /// The control plane's nodes.
    pub control_urls: Vec<String>,
    /// The secret that routers, cells and the control plane share.
    pub cluster_token: String,
    /// The key that the map must be signed with.
    pub control_key: ControlKey,
    /// Where it keeps a copy of the map, so that it can start while the control plane is down.
    pub state_dir: Option<PathBuf>,
    pub tls: Option<TlsFiles>,
    /// The most requests that one cell may have under way.
    pub requests_per_cell: usize,
    /// How long a request is held while no cell owns its tenant.
    pub hold: Duration,
    /// How long it goes on taking requests once it is told to stop, while `/readyz` turns them away.
    pub drain_delay: Duration,
    pub readiness: Readiness,
}

impl Config {
    pub const REQUESTS_PER_CELL: usize = 1024;

    pub fn new(control_urls: Vec<String>, cluster_token: String, control_key: ControlKey) -> Self {
        Self {
            control_urls,
            cluster_token,
            control_key,
            state_dir: None,
            tls: None,
            requests_per_cell: Self::REQUESTS_PER_CELL,
            // Longer than the control plane takes to abort a move that has stalled frozen.
            hold: Duration::from_secs(15),
            drain_delay: Duration::ZERO,
            readiness: Readiness::default(),
        }
    }
}

/// Serves until `shutdown`, then finishes the requests under way. It starts whether or not the control plane is up.
pub async fn serve(config: Config, listener: TcpListener, shutdown: CancellationToken) -> anyhow::Result<()> {
    let Config {
        control_urls,
        cluster_token,
        control_key,
        state_dir,
        tls,
        requests_per_cell,
        hold,
        drain_delay,
        readiness,
    } = config;
    ensure!(!control_urls.is_empty(), "the router needs the URL of a control node");
    ensure!(!cluster_token.trim().is_empty(), "the cluster token is empty");
    let (client, mut nodes) = (Client::between_parts(&cluster_token)?, Vec::new());
    for url in &control_urls {
        endpoint(url).context("a control node's URL is not valid")?;
        nodes.push(client.at(url));
    }
    let map =
        tokio::task::spawn_blocking(move || Map::open(nodes, control_key, state_dir, requests_per_cell)).await??;
    let control = Arc::new(Upstream::new("(control)", &control_urls, requests_per_cell));
    let router = Arc::new(Router { map, control, hold, budget: Budget::default(), draining: shutdown.clone() });
    let routes = observed(axum::Router::new().fallback(forward::handle), "router", CELLS_STUCK * requests_per_cell)
        .with_state(router.clone());
    let asked = router.clone();
    readiness
        .when(move || std::future::ready(asked.map.table().is_whole.then_some(()).ok_or(forward::NO_MAP.to_owned())));
    tokio::select! {
        served = Listener { socket: listener, tls, drain: drain_delay }.serve(routes, shutdown.clone()) => served,
        never = router.map.follow(&shutdown) => match never {},
        never = router.map.serve_refreshes() => match never {},
        never = router.map.keep_copy_short() => match never {},
    }
}
