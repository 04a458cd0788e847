//! `oml-control`: one node of the control plane.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::{Args, Parser, Subcommand};
use oml_api::{
    ApiKey,
    authority::Authority,
    crypto::random,
    service::{Listener, Observability, Tls, bind},
};
use oml_control::{Config, Control};
use oml_domain::{Digest, KeyId};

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
    Serve(Box<Settings>),
    /// Make the secret of the control nodes, and print it with the public key for routers and cells.
    Keygen,
    /// Make a new store from the file of `oml control backup`.
    Restore {
        /// An empty folder.
        #[arg(long, env = "OML_CONTROL_DIR")]
        dir: PathBuf,
        backup: PathBuf,
    },
    /// Make an operator's key, and print it with the setting that admits it.
    OperatorKey,
}

#[derive(Args)]
struct Settings {
    /// The folder of the Raft store.
    #[arg(long, env = "OML_CONTROL_DIR")]
    dir: PathBuf,
    /// The address to serve on. Only routers and the other nodes need to reach it.
    #[arg(long, env = "OML_CONTROL_LISTEN", default_value = "127.0.0.1:7420")]
    listen: SocketAddr,
    /// The secret that routers, cells and the control plane share.
    #[arg(long, env = "OML_CLUSTER_TOKEN", hide_env_values = true)]
    cluster_token: String,
    /// The secret that only control nodes have, as `keygen` prints it.
    #[arg(long, env = "OML_CONTROL_SECRET", hide_env_values = true)]
    control_secret: String,
    /// The nodes that found the cluster, separated by commas. With none, a new node founds one alone.
    #[arg(long, env = "OML_CONTROL_PEERS", value_delimiter = ',', value_name = "URL")]
    peers: Vec<String>,
    /// The operator's key, as `operator-key` prints it. It replaces the stored one.
    #[arg(long, env = "OML_CONTROL_OPERATOR", value_name = "ID:HASH", hide_env_values = true)]
    operator: Option<String>,
    #[command(flatten)]
    tls: Tls,
    #[command(flatten)]
    observability: Observability,
}

/// Not a clap parser, whose error would print a secret key that was given here by mistake.
fn operator(setting: &str) -> anyhow::Result<(KeyId, Digest)> {
    let parsed = setting.split_once(':').and_then(|(id, hash)| id.parse().ok().zip(hash.parse().ok()));
    parsed.context("--operator takes the ID:HASH that `oml-control operator-key` prints")
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let done = match Cli::parse().verb {
        Verb::Serve(settings) => return Ok(serve(*settings).await),
        Verb::Keygen => {
            let secret = Digest(random()).to_string();
            println!("OML_CONTROL_SECRET={secret}\nOML_CONTROL_KEY={}", Authority::new(&secret).public_key());
            Ok(())
        }
        Verb::Restore { dir, backup } => {
            let backup = std::fs::read(&backup).with_context(|| format!("cannot read {}", backup.display()))?;
            oml_control::restore(&dir, &backup).await
        }
        Verb::OperatorKey => {
            let key = ApiKey::generate(None);
            println!("OML_KEY={}\nOML_CONTROL_OPERATOR={}:{}", key.expose(), key.id(), key.hash());
            Ok(())
        }
    };
    done.map(|()| ExitCode::SUCCESS)
}

async fn serve(settings: Settings) -> ExitCode {
    let Settings { dir, listen, cluster_token, control_secret, peers, operator: key, tls, observability } = settings;
    let run = observability.run("oml-control", async |service| {
        let (operator, tls, socket) = (key.as_deref().map(operator).transpose()?, tls.files()?, bind(listen).await?);
        let control = Control::open(Config { dir, cluster_token, control_secret, operator, peers }).await?;
        tracing::info!(address = %socket.local_addr()?, "the control plane is serving");
        tokio::select! {
            never = control.monitor(&service.readiness) => match never {},
            served = control.serve(Listener { tls, ..socket.into() }, service.shutdown.clone()) => served,
        }
    });
    run.await
}
