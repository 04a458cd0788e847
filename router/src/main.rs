//! `oml-router`: the front door of the cells.

use std::{net::SocketAddr, num::NonZeroU16, path::PathBuf, process::ExitCode, time::Duration};

use clap::Parser;
use oml_api::{
    authority::ControlKey,
    service::{Observability, Tls, bind},
};
use oml_router::Config;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The router of Open Memory Lab: it sends each request to its tenant's cell.
#[derive(Parser)]
#[command(version)]
struct Settings {
    /// The address to serve clients on.
    #[arg(long, env = "OML_ROUTER_LISTEN", default_value = "127.0.0.1:7410")]
    listen: SocketAddr,
    /// The control plane's nodes, separated by commas.
    #[arg(long, env = "OML_CONTROL_URLS", value_delimiter = ',', required = true, value_name = "URL")]
    control_urls: Vec<String>,
    /// The secret that routers, cells and the control plane share.
    #[arg(long, env = "OML_CLUSTER_TOKEN", hide_env_values = true)]
    cluster_token: String,
    /// The control plane's public key, as `oml-control keygen` prints it.
    #[arg(long, env = "OML_CONTROL_KEY")]
    control_key: ControlKey,
    /// A folder of this router's own, for its copy of the map. With that it can start while the control plane is down.
    #[arg(long, env = "OML_ROUTER_STATE_DIR")]
    state_dir: PathBuf,
    #[command(flatten)]
    tls: Tls,
    /// The most requests that one cell may have under way [default: 1024]
    #[arg(long, env = "OML_REQUESTS_PER_CELL")]
    requests_per_cell: Option<NonZeroU16>,
    /// How long to go on taking requests after SIGTERM, while /readyz tells load balancers to look elsewhere.
    #[arg(long, env = "OML_DRAIN_SECONDS", default_value_t = 5)]
    drain_seconds: u16,
    #[command(flatten)]
    observability: Observability,
}

#[tokio::main]
async fn main() -> ExitCode {
    let settings = Settings::parse();
    let run = settings.observability.run("oml-router", async |service| {
        let config = Config {
            state_dir: Some(settings.state_dir),
            tls: settings.tls.files()?,
            requests_per_cell: settings.requests_per_cell.map_or(Config::REQUESTS_PER_CELL, |most| most.get().into()),
            drain_delay: Duration::from_secs(settings.drain_seconds.into()),
            readiness: service.readiness.clone(),
            ..Config::new(settings.control_urls, settings.cluster_token, settings.control_key)
        };
        let listener = bind(settings.listen).await?;
        tracing::info!(address = %listener.local_addr()?, "the router is listening");
        oml_router::serve(config, listener, service.shutdown.clone()).await
    });
    run.await
}
