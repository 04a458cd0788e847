//! A cell's server.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use anyhow::Context;
use clap::Parser;
use oml_api::service::{Listener, Observability, Tls, bind};
use oml_app::ports::SystemClock;
use oml_cell::{
    ExtractArgs, Model, Roots, Server, ServerSettings, create_key_file, create_signing_key, rewrap_signing_key,
    schema::{self, Process},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The server of an Open Memory Lab cell
#[derive(Parser)]
#[command(name = "oml-server", version)]
enum Command {
    /// Serve HTTP and MCP to the router
    Serve(Box<Serve>),
    /// Create or update the schema and the roles, and the login in each process's URL that is given
    Migrate(Migrate),
    /// Write a new root key to a file that does not exist yet
    RootKey { file: PathBuf },
    /// Write a new signing key, wrapped by the root key, to a file that does not exist yet
    SigningKey {
        file: PathBuf,
        /// Wrap the key that the file has under the current root key instead
        #[arg(long)]
        rewrap: bool,
        #[command(flatten)]
        roots: Roots,
    },
    #[command(hide = true)]
    Extract(ExtractArgs),
}

#[derive(clap::Args)]
struct Serve {
    /// Where the router calls
    #[arg(long, env = "OML_LISTEN", default_value = "127.0.0.1:7430")]
    listen: SocketAddr,
    /// Where the control plane calls
    #[arg(long, env = "OML_INTERNAL_LISTEN", default_value = "127.0.0.1:7431")]
    internal_listen: SocketAddr,
    /// How long to go on taking requests after SIGTERM, while /readyz tells load balancers to look elsewhere
    #[arg(long, env = "OML_DRAIN_SECONDS", default_value_t = 5)]
    drain_seconds: u16,
    #[command(flatten)]
    tls: Tls,
    #[command(flatten)]
    settings: ServerSettings,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    observability: Observability,
}

#[derive(clap::Args)]
struct Migrate {
    /// The cell's database, with the login that is to own the schema
    #[arg(long, env = "OML_OWNER_DATABASE_URL", hide_env_values = true)]
    database_url: String,
    #[arg(long, env = "OML_SERVER_DATABASE_URL", hide_env_values = true)]
    server_url: Option<String>,
    #[arg(long, env = "OML_INDEXER_DATABASE_URL", hide_env_values = true)]
    indexer_url: Option<String>,
    #[arg(long, env = "OML_LAKEWRITER_DATABASE_URL", hide_env_values = true)]
    lakewriter_url: Option<String>,
    #[arg(long, env = "OML_RECONCILER_DATABASE_URL", hide_env_values = true)]
    reconciler_url: Option<String>,
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    match Command::parse() {
        Command::Serve(settings) => return Ok(serve(*settings).await),
        Command::Extract(args) => return Ok(oml_cell::extract(args)),
        Command::Migrate(urls) => migrate(urls).await?,
        Command::SigningKey { file, rewrap: false, roots } => create_signing_key(&file, &*roots.open().await?).await?,
        Command::SigningKey { file, rewrap: true, roots } => rewrap_signing_key(&file, &*roots.open().await?).await?,
        Command::RootKey { file } => {
            create_key_file(&file).with_context(|| format!("cannot write {}", file.display()))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn serve(
    Serve { listen, internal_listen, drain_seconds, tls, settings, model, observability }: Serve,
) -> ExitCode {
    let run = observability.run("oml-server", async |service| {
        let (tls, drain) = (tls.files()?, Duration::from_secs(drain_seconds.into()));
        let server = Server::open(settings, model.load().await?, Arc::new(SystemClock)).await?;
        let (public, internal) = (bind(listen).await?, bind(internal_listen).await?);
        tracing::info!(public = %public.local_addr()?, internal = %internal.local_addr()?, "serving");
        server.report_to(&service.readiness).await?;
        let [public, internal] = [public, internal].map(|socket| Listener { socket, tls: tls.clone(), drain });
        server.serve(public, internal, service.shutdown.clone()).await
    });
    run.await
}

async fn migrate(urls: Migrate) -> anyhow::Result<()> {
    schema::migrate(&urls.database_url).await?;
    for (process, url) in [
        (Process::Server, urls.server_url),
        (Process::Indexer, urls.indexer_url),
        (Process::Lakewriter, urls.lakewriter_url),
        (Process::Reconciler, urls.reconciler_url),
    ] {
        if let Some(url) = url {
            schema::create_login_of(&urls.database_url, process, &url).await?;
        }
    }
    Ok(())
}
