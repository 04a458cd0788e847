//! Where cargo has put the programs under test.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// One of the workspace's binaries.
pub fn built(name: &str) -> Result<PathBuf> {
    let program = std::env::current_exe()?.ancestors().nth(2).context("the test is in no target folder")?.join(name);
    ensure!(program.exists(), "there is no {}. Build or test with --workspace", program.display());
    Ok(program)
}
