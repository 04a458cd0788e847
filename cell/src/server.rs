//! The server: the only process that signs.

use std::{num::NonZero, path::PathBuf, sync::Arc, time::Duration};

use oml_api::{
    Client,
    authority::ControlKey,
    service::{Listener, Readiness},
};
use oml_app::{
    Cell, Parts,
    keys::SigningKey,
    ports::{Clock, Embedder, Sites},
};
use oml_kms::read_signing_key;
use oml_objects::{Bucket, Place};
use oml_plugins::RuleScanner;
use oml_postgres::PostgresStore;
use oml_webhooks::Webhooks;
use tokio_util::sync::CancellationToken;

use crate::{FetchModel, Storage, extractor::Extractor, models::Reranking};

#[derive(Clone, clap::Args)]
pub struct ServerSettings {
    #[command(flatten)]
    pub storage: Storage,
    /// The file that holds the key with which the cell signs its journals, wrapped by the root key
    #[arg(long, env = "OML_SIGNING_KEY_FILE")]
    pub signing_key_file: PathBuf,
    /// Where attachments and markers go: s3://BUCKET/PREFIX, or a folder that every replica shares
    #[arg(long, env = "OML_OBJECTS", hide_env_values = true, value_parser = crate::QuietPlace)]
    pub objects: Place,
    /// The origins to which tenants may have webhooks sent, such as https://hooks.example.com
    #[arg(long, env = "OML_WEBHOOK_ORIGINS", value_delimiter = ',')]
    pub webhook_origins: Vec<url::Url>,
    /// The program whose `extract` command parses files [default: this one]
    #[arg(long, env = "OML_EXTRACTOR", hide = true)]
    pub extractor: Option<PathBuf>,
    /// The token with which the control plane and other cells call this one
    #[arg(long, env = "OML_CLUSTER_TOKEN", hide_env_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub cluster_token: String,
    /// The control plane's public key, which its orders are checked against
    #[arg(long, env = "OML_CONTROL_KEY")]
    pub control_key: ControlKey,
    /// How many requests a second this server takes from one tenant; 0 for any number
    #[arg(long, env = "OML_RATE_LIMIT", default_value_t = 5000)]
    pub rate_limit: u32,
    /// The most requests under way. Another gets 503
    #[arg(long, env = "OML_MAX_REQUESTS", default_value_t = Self::MAX_REQUESTS, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_requests: u16,
    /// The most connections to the database
    #[arg(long, env = "OML_DATABASE_CONNECTIONS", default_value_t = Self::CONNECTIONS)]
    pub database_connections: usize,
    /// How many MiB of search index to hold in memory. A search of more than this is refused
    #[arg(long, env = "OML_SEARCH_MEMORY", value_name = "MIB", default_value_t = Self::SEARCH_MEMORY, value_parser = clap::value_parser!(u32).range(1..))]
    pub search_memory: u32,
    /// The folder with the cross-encoder that `rerank` uses: tokenizer.json and onnx/model.onnx [default: none]
    #[arg(long, env = "OML_RERANKER_DIR")]
    pub reranker_dir: Option<PathBuf>,
    #[arg(skip)]
    pub fetch_reranker: Option<FetchModel>,
    /// For how many days the read log is kept
    #[arg(long, env = "OML_READ_RETENTION_DAYS", default_value_t = Self::READ_RETENTION_DAYS, value_parser = clap::value_parser!(u32).range(1..))]
    pub read_retention_days: u32,
    /// The origins from which a browser may call MCP, such as https://app.example.com:443
    #[arg(long, env = "OML_ALLOWED_ORIGINS", value_delimiter = ',')]
    pub allowed_origins: Vec<String>,
}

impl ServerSettings {
    pub const SEARCH_MEMORY: u32 = 1024;
    pub const MAX_REQUESTS: u16 = 4096;
    pub const CONNECTIONS: usize = 16;
    pub const READ_RETENTION_DAYS: u32 = 400;
}

pub struct Server {
    cell: Arc<Cell>,
    settings: ServerSettings,
}

impl Server {
    /// Checks the keys and the database.
    pub async fn open(
        settings: ServerSettings,
        embedder: Arc<dyn Embedder>,
        clock: Arc<dyn Clock>,
    ) -> anyhow::Result<Self> {
        let kms = settings.storage.roots.open().await?;
        let signing_key = SigningKey::new(&read_signing_key(&settings.signing_key_file, &*kms).await?);
        let store = PostgresStore::open(&settings.storage.database_url, settings.database_connections).await?;
        let store = store.embedded_by(embedder.fingerprint()).await?;
        let program = settings.extractor.clone().map_or_else(std::env::current_exe, Ok)?;
        let parts = Parts {
            store: Arc::new(store),
            reranker: Reranking::open(settings.reranker_dir.clone(), settings.fetch_reranker).await?,
            search_memory: (settings.search_memory as usize) << 20,
            objects: Arc::new(Bucket::open(&settings.objects)?),
            exporter: Arc::new(Webhooks::new(&settings.webhook_origins)?),
            scanners: vec![Box::new(RuleScanner)],
            extractor: Arc::new(Extractor(oml_extract::Extractor::new(program))),
            read_retention: Duration::from_secs(u64::from(settings.read_retention_days) * 24 * 3600),
            rate_limit: NonZero::new(settings.rate_limit),
            control_key: settings.control_key.clone(),
            peers: Client::between_parts(&settings.cluster_token)?,
            kms,
            embedder,
            clock,
            signing_key,
        };
        Ok(Self { cell: Cell::new(parts), settings })
    }

    pub fn cell(&self) -> &Arc<Cell> {
        &self.cell
    }

    /// It is ready while its database answers, be that a standby's. The probe has a connection of its own, or a busy
    /// pool would take every replica out at once.
    pub async fn report_to(&self, readiness: &Readiness) -> anyhow::Result<()> {
        let store = Arc::new(PostgresStore::open(&self.settings.storage.database_url, 1).await?);
        readiness.when(move || {
            let store = store.clone();
            async move { store.site().await.map(drop).map_err(|_| "Its database does not answer.".to_owned()) }
        });
        Ok(())
    }

    /// Serves the router on `public` and the control plane on `internal`, until `shutdown`.
    pub async fn serve(
        self,
        public: impl Into<Listener>,
        internal: impl Into<Listener>,
        shutdown: CancellationToken,
    ) -> anyhow::Result<()> {
        let Self { cell, settings } = self;
        tokio::try_join!(
            public.into().serve(
                oml_http::public(cell.clone(), settings.allowed_origins, settings.max_requests.into()),
                shutdown.clone()
            ),
            internal.into().serve(oml_http::internal(cell.clone(), &settings.cluster_token), shutdown.clone()),
            async {
                cell.keep_up(shutdown).await;
                Ok(())
            },
        )?;
        Ok(())
    }
}
