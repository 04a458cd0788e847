//! Where a run lives, and how it calls the services' binaries.

use std::{path::PathBuf, process::Stdio};

use anyhow::{Context, Result, ensure};
use oml_testkit::{CLOUD_ENV, output};
use tokio::process::Command;

pub type Env = Vec<(&'static str, String)>;

/// Where a run lives, and what it runs.
#[derive(Clone)]
pub struct Setup {
    pub folder: PathBuf,
    /// The folder of the services' binaries.
    pub programs: PathBuf,
    /// For every service.
    pub env: Env,
}

impl Setup {
    pub(crate) fn program(&self, name: &str) -> Result<PathBuf> {
        let program = self.programs.join(name);
        ensure!(program.exists(), "there is no {}. Build or test with --workspace", program.display());
        Ok(program)
    }

    /// `line` is a program and its arguments. With SIGXFSZ ignored, a limit on file sizes acts as a full disk does.
    pub(crate) fn command(&self, line: &str, env: &Env) -> Result<Command> {
        let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
        let (program, mut command) = (self.program(program)?, Command::new("/bin/sh"));
        command.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#]).arg(program).args(arguments.split_whitespace());
        command.env_clear().env("HOME", &self.folder).envs(CLOUD_ENV).envs(self.env.iter().chain(env).cloned());
        command.current_dir(&self.folder).stdin(Stdio::null()).kill_on_drop(true);
        Ok(command)
    }

    /// Runs a command that must succeed, and gives what it printed.
    pub(crate) async fn run(&self, line: &str, env: &Env) -> Result<String> {
        output(&mut self.command(line, env)?).await.with_context(|| line.to_owned())
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.folder.join("logs")
    }
}
