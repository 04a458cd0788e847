//! A cell's lakewriter.

use std::{mem::ManuallyDrop, process::ExitCode};

use clap::Parser;
use oml_api::service::Observability;
use oml_cell::LakeSettings;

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

fn main() -> std::io::Result<ExitCode> {
    let Settings { lake, observability } = Settings::parse();
    let run = observability.run("oml-lakewriter", async |service| {
        let writer = lake.writer().await?;
        service.readiness.from_now();
        writer.run(service.shutdown.clone()).await;
        Ok(())
    });
    // The Delta kernel panics if the runtime ends under a read that was given up.
    Ok(ManuallyDrop::new(tokio::runtime::Runtime::new()?).block_on(run))
}
