//! A cell's lakewriter.

use clap::Parser;
use oml_api::server::{init_logging, shutdown_on_signal};
use oml_cell::LakeSettings;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Feeds the Delta lake of an Open Memory Lab cell. Of several that run, one leads
#[derive(Parser)]
#[command(name = "oml-lakewriter", version)]
struct Settings {
    #[command(flatten)]
    lake: LakeSettings,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Settings { lake } = Settings::parse();
    init_logging("warn,oml_app=info");
    lake.writer().await?.run(shutdown_on_signal()?).await;
    Ok(())
}
