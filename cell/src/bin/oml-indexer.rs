//! A cell's indexer.

use std::num::NonZero;

use clap::Parser;
use oml_api::server::{init_logging, shutdown_on_signal};
use oml_cell::{Indexer, Model, Storage};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Adds vectors to the promoted memories of an Open Memory Lab cell
#[derive(Parser)]
#[command(name = "oml-indexer", version)]
struct Settings {
    #[command(flatten)]
    storage: Storage,
    #[command(flatten)]
    model: Model,
    /// How many threads embed [default: one for each core]
    #[arg(long, env = "OML_INDEXER_THREADS")]
    threads: Option<NonZero<usize>>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Settings { storage, model, threads } = Settings::parse();
    init_logging("info");
    let indexer = Indexer::open(&storage, model.load_for_passages().await?, threads).await?;
    tracing::info!("indexing");
    indexer.run(shutdown_on_signal()?).await
}
