//! `oml-chaos`.

use std::{os::unix::fs::PermissionsExt, process::ExitCode};

use anyhow::Context;
use clap::Parser;
use oml_chaos::{Scenario, Setup, check};

/// Runs a deployment of real processes on loopback under faults, and checks what its clients saw
///
/// It exits with 1 on a violation, and with 2 if the run could not be finished. Both keep the logs and the history.
#[derive(Parser)]
#[command(name = "oml-chaos", version)]
enum Command {
    /// Run scenarios. The services' binaries must be beside this one
    Run {
        /// Decides the order, the victims, the workload and which faults strike during a move
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// A fault's name, or NAME+move to strike during a move [default: every fault once]
        scenarios: Vec<Scenario>,
    },
    /// List the faults
    List,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Command::Run { seed, scenarios } = Command::parse() else {
        Scenario::list().for_each(|line| println!("{line}"));
        return ExitCode::SUCCESS;
    };
    run(seed, if scenarios.is_empty() { Scenario::all(seed) } else { scenarios }).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

async fn run(seed: u64, scenarios: Vec<Scenario>) -> anyhow::Result<ExitCode> {
    let folder = tempfile::Builder::new().prefix("oml-chaos-").disable_cleanup(true).tempdir()?.keep();
    std::fs::set_permissions(&folder, std::fs::Permissions::from_mode(0o755))?;
    let programs = std::env::current_exe()?.parent().context("this program is in no folder")?.to_owned();
    println!("seed {seed}, in {}", folder.display());
    let run = oml_chaos::run(Setup { folder: folder.clone(), programs, env: Vec::new() }, seed, &scenarios);
    let history = oml_api::service::shutdown_on_signal()?.run_until_cancelled(run).await.context("stopped")??;

    let violations = check(&history);
    violations.iter().take(40).for_each(|violation| println!("VIOLATION {violation}"));
    println!("seed {seed}: {}, {} violations", history.summary(), violations.len());
    if !violations.is_empty() {
        return Ok(ExitCode::FAILURE);
    }
    std::fs::remove_dir_all(folder)?;
    Ok(ExitCode::SUCCESS)
}
