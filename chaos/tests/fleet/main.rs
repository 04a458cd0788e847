//! The services as real processes. They are built only by `cargo test --workspace`.
#![allow(clippy::unwrap_used, reason = "a test that cannot go on should panic")]

mod observing;
mod rotating;

use std::{os::unix::fs::PermissionsExt, path::Path};

use oml_chaos::{Fleet, Setup};
use tempfile::TempDir;

const CHAOS: &str = env!("CARGO_BIN_EXE_oml-chaos");

async fn start(env: Vec<(&'static str, String)>) -> anyhow::Result<(TempDir, Fleet)> {
    let (folder, programs) = (tempfile::tempdir()?, Path::new(CHAOS).with_file_name(""));
    std::fs::set_permissions(&folder, std::fs::Permissions::from_mode(0o755))?;
    let fleet = Fleet::start(Setup { folder: folder.path().to_owned(), programs, env }).await?;
    Ok((folder, fleet))
}

#[test]
fn a_short_run_finds_no_violation() {
    let scenarios = ["kill-server+move", "crash-postgres", "partition+move", "kill-control+move"];
    let ran = std::process::Command::new(CHAOS).arg("run").args(scenarios).output().unwrap();
    let (out, err) = (String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
    assert!(ran.status.success() && out.ends_with(", 0 violations\n"), "{out}{err}");
    assert!(!out.contains(" 0 calls unavailable") && !out.contains(" 0 writes"), "no fault was felt: {out}");
}
