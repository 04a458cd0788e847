//! `oml-control`: one node of the control plane.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Context;
use clap::{Args, Parser, Subcommand};
use oml_api::{ApiKey, server};
use oml_control::{Config, Control};
use oml_domain::{Digest, KeyId};
use tokio::net::TcpListener;

/// The control plane of Open Memory Lab: it knows which cell owns which tenant.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Serve operators and routers.
    Serve(Settings),
    /// Make an operator's key, and print it with the setting that admits it.
    OperatorKey,
}

#[derive(Args)]
struct Settings {
    /// The folder of the Raft store.
    #[arg(long, env = "OML_CONTROL_DIR")]
    dir: PathBuf,
    /// The address to serve on. Only routers need to reach it.
    #[arg(long, env = "OML_CONTROL_LISTEN", default_value = "127.0.0.1:7420")]
    listen: SocketAddr,
    /// The secret that routers, cells and the control plane share.
    #[arg(long, env = "OML_CLUSTER_TOKEN", hide_env_values = true)]
    cluster_token: String,
    /// The operator's key, as `operator-key` prints it. It replaces the stored one.
    #[arg(long, env = "OML_CONTROL_OPERATOR", value_name = "ID:HASH", hide_env_values = true)]
    operator: Option<String>,
}

/// Not a clap parser, whose error would print a secret key that was given here by mistake.
fn operator(setting: &str) -> anyhow::Result<(KeyId, Digest)> {
    let parsed = setting.split_once(':').and_then(|(id, hash)| id.parse().ok().zip(hash.parse().ok()));
    parsed.context("--operator takes the ID:HASH that `oml-control operator-key` prints")
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Cli::parse().verb {
        Verb::Serve(settings) => serve(settings).await,
        Verb::OperatorKey => {
            let key = ApiKey::generate(None);
            println!("OML_KEY={}\nOML_CONTROL_OPERATOR={}:{}", key.expose(), key.id(), key.hash());
            Ok(())
        }
    }
}

async fn serve(settings: Settings) -> anyhow::Result<()> {
    let Settings { dir, listen, cluster_token, .. } = settings;
    let operator = settings.operator.as_deref().map(operator).transpose()?;
    server::init_logging("info,openraft=warn");
    let shutdown = server::shutdown_on_signal()?;
    let listener = TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    let control = Control::open(Config { dir, cluster_token, operator }).await?;
    tracing::info!(address = %listener.local_addr()?, "the control plane is serving");
    control.serve(listener, shutdown).await
}
