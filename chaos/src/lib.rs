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
mod site;
mod stage;
mod workload;

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep, timeout_at};

use crate::stage::Stage;
pub use crate::{
    checker::check,
    fleet::Fleet,
    history::History,
    process::{Process, Setup},
    scenario::Scenario,
};

/// How long anything may take to come back.
const PATIENCE: Duration = Duration::from_secs(90);

/// Plays the scenarios one after another under one workload. The history is also left in the folder.
pub async fn run(setup: Setup, seed: u64, scenarios: &[Scenario]) -> Result<History> {
    let file = setup.folder.join("history.json");
    let mut stage = Stage::set(Fleet::start(setup).await?, seed).await?;
    let played = async {
        for scenario in scenarios {
            stage.play(*scenario).await.with_context(|| scenario.to_string())?;
        }
        stage.close().await
    };
    let (played, history) = (played.await, stage.strike_set().await);
    std::fs::write(file, serde_json::to_vec(&history)?)?;
    played.map(|()| history)
}

/// Tries until it works, and fails with the last reason if it never does.
pub async fn until<T>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let (deadline, mut last) = (Instant::now() + PATIENCE, anyhow::anyhow!("no answer"));
    loop {
        match timeout_at(deadline, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) if Instant::now() < deadline => last = error,
            _ => return Err(last.context(format!("gave up waiting for {what}"))),
        }
        sleep(Duration::from_millis(100)).await;
    }
}
