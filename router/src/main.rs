//! `oml-router`: the front door of the cells.

use std::{net::SocketAddr, num::NonZeroU16, path::PathBuf, time::Duration};

use anyhow::Context;
use clap::Parser;
use oml_api::{authority::ControlKey, server};
use oml_router::{Config, TlsFiles};
use tokio::net::TcpListener;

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
    /// Serve HTTPS with this certificate chain, in PEM. It is read again every minute.
    #[arg(long, env = "OML_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM.
    #[arg(long, env = "OML_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The most requests that one cell may have under way [default: 1024]
    #[arg(long, env = "OML_REQUESTS_PER_CELL")]
    requests_per_cell: Option<NonZeroU16>,
    /// How long to go on taking requests after SIGTERM, while /readyz tells load balancers to look elsewhere.
    #[arg(long, env = "OML_DRAIN_SECONDS", default_value_t = 5)]
    drain_seconds: u16,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    let (listen, config) = (
        settings.listen,
        Config {
            state_dir: Some(settings.state_dir),
            tls: settings.tls_cert.zip(settings.tls_key).map(|(certificate, key)| TlsFiles { certificate, key }),
            requests_per_cell: settings.requests_per_cell.map_or(Config::REQUESTS_PER_CELL, |most| most.get().into()),
            drain_delay: Duration::from_secs(settings.drain_seconds.into()),
            ..Config::new(settings.control_urls, settings.cluster_token, settings.control_key)
        },
    );
    server::init_logging("info");
    let shutdown = server::shutdown_on_signal()?;
    let listener = TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    tracing::info!(address = %listener.local_addr()?, "the router is listening");
    oml_router::serve(config, listener, shutdown).await
}
