//! The programs that a benchmark starts for itself.

use std::{path::Path, process::Stdio, time::Duration};

use anyhow::{Context, bail};
use tokio::process::{Child, Command};

use crate::timing::figure;

const TOKEN: &str = "the token of a benchmark's cluster";
pub const SECRET: &str = "the secret of a benchmark's control plane";

/// A loopback address that was free a moment ago.
pub fn free_address() -> anyhow::Result<String> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string())
}

/// It is killed when it is dropped.
pub fn start(program: &Path, arguments: &[&str]) -> anyhow::Result<Child> {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .env("OML_CLUSTER_TOKEN", TOKEN)
        .env("OML_CONTROL_SECRET", SECRET)
        .env("OML_LOG", "off");
    command.stdin(Stdio::null()).kill_on_drop(true).spawn().with_context(|| format!("cannot run {}", program.display()))
}

pub async fn until(what: &str, mut is_so: impl AsyncFnMut() -> bool) -> anyhow::Result<()> {
    let wait = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    if tokio::time::timeout(Duration::from_secs(60), wait).await.is_err() {
        bail!("gave up waiting for {what}");
    }
    Ok(())
}

/// In MiB: `VmRSS` for now, or `VmHWM` for the peak.
pub fn memory(pid: u64, field: &str) -> anyhow::Result<u32> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let size = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.trim().strip_suffix(" kB")?.parse::<u32>().ok());
    Ok(size.context("no memory is reported")? >> 10)
}

pub fn report_peak_memory(what: &str, child: &Child) -> anyhow::Result<()> {
    figure(what, memory(child.id().context("the program has stopped")?.into(), "VmHWM")?.into(), "MiB");
    Ok(())
}
