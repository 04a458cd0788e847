//! `oml-router`: the front door of the cells.

use std::net::SocketAddr;

use anyhow::Context;
use clap::Parser;
use oml_api::server;
use oml_router::Config;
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
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Settings { listen, control_urls, cluster_token } = Settings::parse();
    server::init_logging("info");
    let shutdown = server::shutdown_on_signal()?;
    let listener = TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    tracing::info!(address = %listener.local_addr()?, "the router is listening");
    oml_router::serve(Config { control_urls, cluster_token }, listener, shutdown).await
}
