//! The indexer: it adds vectors, and has no signing key.

use std::{num::NonZero, sync::Arc};

use oml_app::ports::Embedder;
use oml_postgres::PostgresVectors;
use tokio_util::sync::CancellationToken;

use crate::{Server, Storage};

pub struct Indexer(oml_app::Indexer);

impl Indexer {
    /// Checks the root key and the database. It embeds on `threads` threads, or on one for each core.
    pub async fn open(
        storage: &Storage,
        embedder: Arc<dyn Embedder>,
        threads: Option<NonZero<usize>>,
    ) -> anyhow::Result<Self> {
        let store = PostgresVectors::open(&storage.database_url, embedder.fingerprint()).await?;
        let threads = threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
        Ok(Self(oml_app::Indexer::new(Arc::new(store), storage.roots.open().await?, embedder, threads)))
    }

    /// For one that shares its cores with this server.
    pub fn beside(self, server: &Server) -> Self {
        Self(self.0.beside(server.cell()))
    }

    pub async fn run(self, shutdown: CancellationToken) -> anyhow::Result<()> {
        self.0.run(shutdown).await;
        Ok(())
    }
}
