//! Faults on real processes, and the checker of what clients saw. All traffic stays on loopback. It needs Linux.

mod checker;
mod database;
mod ending;
mod faults;
mod fleet;
mod history;
mod network;
mod process;
mod scenario;
mod setup;
mod site;
mod stage;
mod workload;

use std::time::Duration;

use anyhow::{Context, Result};

use crate::stage::Stage;
pub use crate::{checker::check, fleet::Fleet, history::History, process::Process, scenario::Scenario, setup::Setup};

/// How long anything may take to come back.
const PATIENCE: Duration = Duration::from_secs(90);

/// Plays the scenarios one after another under one workload. The history is also left in the folder.
pub async fn run(setup: Setup, seed: u64, scenarios: &[Scenario]) -> Result<History> {
    let file = setup.folder.join("history.json");
    let mut stage = Stage::start(Fleet::start(setup).await?, seed).await?;
    let played = async {
        for scenario in scenarios {
            stage.play(*scenario).await.with_context(|| scenario.to_string())?;
        }
        stage.close().await
    };
    let (played, history) = (played.await, stage.stop().await);
    std::fs::write(file, serde_json::to_vec(&history)?)?;
    played.map(|()| history)
}

/// Tries until it works, for as long as a recovery may take.
pub async fn until<T>(what: &str, attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    oml_testkit::until_within(PATIENCE, what, attempt).await
}
