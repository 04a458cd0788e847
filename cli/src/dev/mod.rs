//! `oml dev`: the real control plane, router and cells, in one process.

mod cells;
mod demo;
mod files;
mod launch;
mod manifest;
mod welcome;

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, anyhow, bail};
pub use cells::{Prepared, prepare};
pub use files::Secrets;
pub use launch::{program, revive};
pub use manifest::Manifest;
use oml_api::{
    Client,
    service::{LogFormat, Observability, Tls, bind},
};
use oml_cell::Model;
use oml_control::Control;
use oml_local::Postgres;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use self::files::Folder;

#[derive(clap::Args)]
pub struct Args {
    /// Where the data and keys are kept [default: oml/dev in your data folder]
    #[arg(long, env = "OML_DIR")]
    dir: Option<PathBuf>,
    /// Where the router listens
    #[arg(long, env = "OML_DEV_LISTEN", default_value = "127.0.0.1:7410")]
    listen: SocketAddr,
    /// How many cells to run, each in a region of its own. Cells that the folder already has always run
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=8))]
    cells: u8,
    /// A superuser's URL of your own PostgreSQL with pgvector, instead of one that is installed for you
    #[arg(long)]
    database_url: Option<url::Url>,
    #[command(flatten)]
    model: Model,
    /// A folder with the cross-encoder, instead of downloading it when a recall first asks for `rerank`
    #[arg(long, env = "OML_RERANKER_DIR")]
    reranker_dir: Option<PathBuf>,
    /// The origins to which webhooks may be sent, such as http://127.0.0.1:8080 [default: none]
    #[arg(long, value_delimiter = ',', value_name = "ORIGIN")]
    webhook_origins: Vec<url::Url>,
    /// How many MiB of search index each cell holds in memory. A search of more than this is refused
    #[arg(long, env = "OML_SEARCH_MEMORY", value_name = "MIB", default_value_t = oml_cell::ServerSettings::SEARCH_MEMORY, value_parser = clap::value_parser!(u32).range(1..))]
    search_memory: u32,
    /// Leave the lake to an `oml-lakewriter` of your own
    #[arg(long)]
    no_lakewriter: bool,
    /// Also serve other machines at this address, over HTTPS
    #[arg(long, value_name = "ADDRESS", requires = "tls_cert")]
    public_listen: Option<SocketAddr>,
    #[command(flatten)]
    tls: Tls,
    #[command(flatten)]
    observability: Observability,
}

/// How long requests under way may take to finish once it is told to stop.
const GRACE: std::time::Duration = std::time::Duration::from_secs(10);

/// The services that are running, and the token that stops them.
#[derive(Default)]
struct Services {
    tasks: JoinSet<anyhow::Result<()>>,
    shutdown: CancellationToken,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let service = args.observability.clone().start("oml", "warn", LogFormat::Text).await?;
    let (mut services, mut postgres) = (Services::default(), None);
    let mut folder = Folder::claim(args.dir.clone())?;
    let outcome = service.shutdown.run_until_cancelled(async {
        start(&args, &mut folder, &mut postgres, &mut services).await?;
        service.readiness.from_now();
        let database_gone = async {
            match &mut postgres {
                Some(postgres) => postgres.exited().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = database_gone => bail!("PostgreSQL stopped. Its log is in {}", folder.path().join("postgres").display()),
            Some(ended) = services.tasks.join_next() => ended?.and(Err(anyhow!("a service stopped"))),
        }
    });
    let outcome = outcome.await.unwrap_or(Ok(()));

    services.shutdown.cancel();
    if tokio::time::timeout(GRACE, async { while services.tasks.join_next().await.is_some() {} }).await.is_err() {
        tracing::warn!("some requests were cut off");
    }
    service.finish().await;
    match postgres {
        Some(postgres) => outcome.and(postgres.stop().await),
        None => outcome,
    }
}

async fn start(
    args: &Args,
    folder: &mut Folder,
    postgres: &mut Option<Postgres>,
    services: &mut Services,
) -> anyhow::Result<()> {
    let tls = args.tls.files()?;
    anyhow::ensure!(
        tls.is_none() || args.public_listen.is_some(),
        "the certificate is for --public-listen, which is not given"
    );
    let bind_own = async || {
        let listener = TcpListener::bind(args.listen).await;
        listener.with_context(|| {
            format!("cannot listen on {}. Is `oml dev` running already? Choose another with --listen", args.listen)
        })
    };
    // Tried now to fail early, but not held, so that nobody connects to what does not serve yet.
    drop(bind_own().await?);
    Manifest::withdraw(folder.path())?;

    let embedder = async {
        let mut model = args.model.clone();
        if model.model_dir.is_none() && model.embedder_url.is_none() {
            model.model_dir = Some(oml_local::model().await?);
        }
        model.load().await
    };
    let database = async {
        match &args.database_url {
            Some(url) => Ok(url.clone()),
            None => {
                Ok(postgres.insert(Postgres::start(&folder.path().join("postgres")).await?).url("postgres").parse()?)
            }
        }
    };
    let control = Control::open(folder.secrets.control(folder.path())?);
    let (embedder, database, control) = tokio::try_join!(embedder, database, control)?;

    let (listener, control_url) = free_port().await?;
    services.tasks.spawn(control.serve(listener, services.shutdown.clone()));
    let operator = Client::new(&control_url, &folder.secrets.operator)?;
    let cells = cells::start(folder, args, &database, &embedder, &operator, services).await?;

    let listener = bind_own().await?;
    let url = format!("http://{}", listener.local_addr()?);
    let router = || {
        oml_router::Config::new(
            vec![control_url.clone()],
            folder.secrets.cluster_token.clone(),
            folder.secrets.control_key(),
        )
    };
    services.tasks.spawn(oml_router::serve(router(), listener, services.shutdown.clone()));
    if let Some(address) = args.public_listen {
        let config = oml_router::Config { tls, ..router() };
        services.tasks.spawn(oml_router::serve(config, bind(address).await?, services.shutdown.clone()));
    }

    let keys = demo::keys(folder, &url).await?;
    let control_key = folder.secrets.control_key().to_string();
    let manifest = Manifest {
        pid: std::process::id(),
        url,
        control_key,
        tenant: demo::TENANT.to_owned(),
        workarea: demo::WORKAREA.to_owned(),
        keys,
        cells,
    };
    launch::remember(folder.path())?;
    manifest.publish(folder.path())?;
    welcome::print(&manifest, folder.path())
}

async fn free_port() -> anyhow::Result<(TcpListener, String)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    Ok((listener, url))
}
