//! A cell's indexer.

use std::{num::NonZero, process::ExitCode};

use clap::Parser;
use oml_api::service::Observability;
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
    #[command(flatten)]
    observability: Observability,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Settings { storage, model, threads, observability } = Settings::parse();
    let run = observability.run("oml-indexer", async |service| {
        let indexer = Indexer::open(&storage, model.load_for_passages().await?, threads).await?;
        tracing::info!("indexing");
        service.readiness.from_now();
        indexer.run(service.shutdown.clone()).await
    });
    run.await
}
