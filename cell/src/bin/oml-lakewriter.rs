//! A cell's lakewriter.

use std::process::ExitCode;

use clap::Parser;
use oml_api::service::Observability;
use oml_cell::{LakeSettings, feed_lake};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Feeds the Delta lake of an Open Memory Lab cell. Of several that run, one leads
#[derive(Parser)]
#[command(name = "oml-lakewriter", version)]
struct Settings {
    #[command(flatten)]
    lake: LakeSettings,
    #[command(flatten)]
    observability: Observability,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Settings { lake, observability } = Settings::parse();
    let run = observability.run("oml-lakewriter", async |service| {
        let writer = lake.writer().await?;
        service.readiness.from_now();
        feed_lake(writer, service.shutdown.clone()).await
    });
    run.await
}
