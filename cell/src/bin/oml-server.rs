//! A cell's server.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Context;
use clap::Parser;
use oml_api::server::{init_logging, shutdown_on_signal};
use oml_app::ports::SystemClock;
use oml_cell::{
    ExtractArgs, Model, Roots, Server, ServerSettings, create_key_file, create_signing_key, rewrap_signing_key, schema,
};
use tokio::net::TcpListener;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The server of an Open Memory Lab cell
#[derive(Parser)]
#[command(name = "oml-server", version)]
enum Command {
    /// Serve HTTP and MCP to the router
    Serve {
        /// Where the router calls
        #[arg(long, env = "OML_LISTEN", default_value = "127.0.0.1:7430")]
        listen: SocketAddr,
        /// Where the control plane calls
        #[arg(long, env = "OML_INTERNAL_LISTEN", default_value = "127.0.0.1:7431")]
        internal_listen: SocketAddr,
        #[command(flatten)]
        settings: Box<ServerSettings>,
        #[command(flatten)]
        model: Model,
    },
    /// Create or update the schema and the roles
    Migrate {
        /// The cell's database, with the login that is to own the schema
        #[arg(long, env = "OML_OWNER_DATABASE_URL", hide_env_values = true)]
        database_url: String,
    },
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

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let command = Command::parse();
    init_logging("info");
    let outcome = match command {
        Command::Extract(args) => return Ok(oml_cell::extract(args)),
        Command::Migrate { database_url } => Ok(schema::migrate(&database_url).await?),
        Command::SigningKey { file, rewrap: false, roots } => {
            Ok(create_signing_key(&file, &*roots.open().await?).await?)
        }
        Command::SigningKey { file, rewrap: true, roots } => {
            Ok(rewrap_signing_key(&file, &*roots.open().await?).await?)
        }
        Command::RootKey { file } => create_key_file(&file).with_context(|| format!("cannot write {}", file.display())),
        Command::Serve { listen, internal_listen, settings, model } => {
            let server = Server::open(*settings, model.load().await?, Arc::new(SystemClock)).await?;
            let bind =
                async |address| TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"));
            let (public, internal) = (bind(listen).await?, bind(internal_listen).await?);
            tracing::info!(public = %public.local_addr()?, internal = %internal.local_addr()?, "serving");
            server.serve(public, internal, shutdown_on_signal()?).await
        }
    };
    outcome.map(|()| ExitCode::SUCCESS)
}
