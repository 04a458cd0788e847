//! A cell's reconciler.

use std::process::ExitCode;

use clap::Parser;
use oml_api::server::init_logging;
use oml_cell::{Outcome, Reconciling};

/// Compares the lake of an Open Memory Lab cell with its journals, and prints a line of JSON for each tenant that differs
///
/// It exits with 0 if the lake is right or was repaired, 1 if it could not be checked, and 3 if it is wrong.
#[derive(Parser)]
#[command(name = "oml-reconciler", version)]
struct Settings {
    #[command(flatten)]
    reconciling: Reconciling,
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let Settings { reconciling } = Settings::parse();
    init_logging("warn");
    let outcome = reconciling.run(|report| println!("{}", serde_json::json!(report))).await?;
    let Outcome { right, repaired, wrong, skipped, failed } = outcome;
    eprintln!("Tenants: {right} right, {repaired} repaired, {wrong} wrong, {skipped} skipped, {failed} not checked.");
    Ok(ExitCode::from(if wrong > 0 { 3 } else { u8::from(failed > 0) }))
}
