//! Programs that a test runs to their end, or leaves running.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::{Output, Stdio},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::process::{Child, Command};

use crate::until;

/// It inherits no variable, and so no cluster, proxy or credential of whoever runs the tests.
pub fn command(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home).env("AWS_EC2_METADATA_DISABLED", "true");
    command.current_dir(home).stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// What a command that must succeed prints.
pub async fn output(command: &mut Command) -> Result<String> {
    let Output { status, stdout, stderr } = command.output().await?;
    let (out, err) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    ensure!(status.success(), "{:?}: {status}: {out}{err}", command.as_std().get_program());
    Ok(out.into_owned())
}

/// A server that is killed when this is dropped.
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub fn start(command: &mut Command, log: PathBuf) -> Result<Self> {
        let file = File::create(&log)?;
        Ok(Self { child: command.stdout(file.try_clone()?).stderr(file).spawn()?, log })
    }

    /// Returns once it has ended.
    pub async fn kill(&mut self) -> Result<()> {
        Ok(self.child.kill().await?)
    }

    /// Waits for a success, and fails with the end of its log if there is none.
    pub async fn answers(&mut self, request: reqwest::RequestBuilder) -> Result<()> {
        let ask = async || Ok(request.try_clone().context("a streamed request")?.send().await?.error_for_status()?);
        let fault = tokio::select! {
            ended = self.child.wait() => anyhow!("it ended ({})", ended?),
            answer = until("an answer", ask) => match answer {
                Ok(_) => return Ok(()),
                Err(fault) => fault,
            },
        };
        let log = std::fs::read_to_string(&self.log)?;
        let lines: Vec<_> = log.lines().collect();
        bail!("{}: {fault:#}\n{}", self.log.display(), lines[lines.len().saturating_sub(20)..].join("\n"))
    }
}
