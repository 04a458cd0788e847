//! Running the `oml` binary, and other programs, in a user's home and with no terminal.

use std::{
    ffi::OsString,
    io::Write,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::world::{OML, Tenant, world};

/// A user whose `oml dev` holds the keys of a new tenant.
pub struct Shell {
    pub home: TempDir,
    pub tenant: Tenant,
}

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), out, err }
    }
}

/// A `PATH` on which `oml` is the one under test.
pub fn path() -> OsString {
    let usual = std::env::var_os("PATH").unwrap();
    std::env::join_paths([Path::new(OML).parent().unwrap().to_owned()].into_iter().chain(std::env::split_paths(&usual)))
        .unwrap()
}

impl Shell {
    pub async fn new() -> Self {
        let (home, tenant) = (tempfile::tempdir().unwrap(), world().tenant().await);
        let mut manifest = world().manifest.clone();
        manifest.keys.admin = tenant.admin.secret.clone();
        manifest.keys.dreamer = tenant.dreamer.secret.clone();
        manifest.keys.writer = tenant.admin.issue("writer", "agent", "main").await.secret;
        manifest.keys.reader = tenant.reader.secret.clone();
        std::fs::write(home.path().join("dev.json"), serde_json::to_vec(&manifest).unwrap()).unwrap();
        Self { home, tenant }
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(OML);
        command.arg0("oml").args(line.split_whitespace()).env_clear().stdout(Stdio::piped()).stderr(Stdio::piped());
        command.envs(["HOME", "XDG_CONFIG_HOME", "OML_DIR"].map(|name| (name, self.home.path())));
        command.current_dir(self.home.path());
        command
    }

    /// Another program, for the same user.
    pub fn program(&self, name: &str) -> Command {
        let (like, mut command) = (self.command(""), Command::new(name));
        command.env_clear().envs(like.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("PATH", path());
        command.current_dir(self.home.path());
        command
    }

    pub fn write(&self, name: &str, text: &str) {
        let file = self.home.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).and_then(|()| std::fs::write(file, text)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path().join(name)).unwrap()
    }

    /// Runs a line of `sh` in a folder of the home.
    pub fn sh(&self, within: &str, line: &str, input: &str) -> Ran {
        let mut command = self.program("sh");
        command.args(["-ec", line]).current_dir(self.home.path().join(within));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    pub fn feed(&self, line: &str, input: &str) -> Ran {
        let mut child = self.command(line).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    pub fn ok(&self, line: &str) -> String {
        let Ran { code, out, err } = self.feed(line, "");
        assert_eq!(code, Some(0), "oml {line}: {err}");
        out.trim_end().to_owned()
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, line: &str, saying: &str) {
        let Ran { code, out, err } = self.feed(line, "");
        assert!(code == Some(1) && out.is_empty() && err.contains(saying), "oml {line}: {code:?} {out} {err}");
    }

    /// The command for an act, as `oml review next` prints it.
    pub fn offered(&self, act: &str) -> String {
        let shown = self.ok("review next --as dreamer");
        let mut commands = shown.lines().filter_map(|line| line.strip_prefix("  oml "));
        commands.find(|command| command.contains(act)).unwrap().to_owned()
    }

    /// Runs a verb that proposes, and then the command that it prints for a second identity.
    pub fn ratified(&self, line: &str) {
        let Ran { code, out, err } = self.feed(line, "");
        assert_eq!(code, Some(0), "oml {line}: {err}");
        let said = out + &err;
        let (_, command) = said.lines().find_map(|line| line.split_once("to run: oml ")).unwrap();
        assert!(self.ok(command).contains("is ratified"));
    }

    /// What a sweeping act says that it would do, when it lacks `--yes`.
    pub fn plan(&self, line: &str) -> String {
        let Ran { code, out, err } = self.feed(line, "");
        assert!(code == Some(1) && err.contains("--yes"), "oml {line}: {code:?} {out} {err}");
        out
    }

    /// The bridge's answers, in the order of their ids.
    pub fn mcp(&self, options: &str, messages: &[Value]) -> Vec<Value> {
        let lines = messages.iter().map(|message| message.as_str().map_or_else(|| message.to_string(), str::to_owned));
        let Ran { code, out, err } = self.feed(&format!("mcp {options}"), &lines.collect::<Vec<_>>().join("\n"));
        assert_eq!(code, Some(0), "{err}");
        let mut answers: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        answers.sort_by_key(|answer| answer["id"].as_u64());
        answers
    }
}
