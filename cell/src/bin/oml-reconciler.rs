//! A cell's reconciler.

use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use oml_api::service::Observability;
use oml_cell::{Outcome, Reconciling};

/// Compares the lake of an Open Memory Lab cell with its journals, and prints a line of JSON for each tenant that differs
///
/// It exits with 0 if the lake is right or was repaired, 1 if it could not be checked, and 3 if it is wrong.
#[derive(Parser)]
#[command(name = "oml-reconciler", version)]
struct Settings {
    #[command(flatten)]
    reconciling: Reconciling,
    #[command(flatten)]
    observability: Observability,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Settings { reconciling, observability } = Settings::parse();
    let run = observability.run_job("oml-reconciler", async |service| {
        let run = reconciling.run(|report| println!("{}", serde_json::json!(report)));
        let Outcome { right, repaired, wrong, skipped, failed } =
            service.shutdown.run_until_cancelled(run).await.context("it was stopped")??;
        tracing::info!(right, repaired, wrong, skipped, failed, "tenants reconciled");
        Ok(ExitCode::from(if wrong > 0 { 3 } else { u8::from(failed > 0) }))
    });
    run.await
}
