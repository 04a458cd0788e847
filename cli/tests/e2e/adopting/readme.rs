//! The README's commands, as a new user types them. `.ci/run` runs those of cargo.

use std::{
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use oml::dev::Manifest;
use oml_testkit::Port;

use super::terminal::Terminal;
use crate::{shell::path, world::until};

const README: &str = include_str!("../../../../README.md");

fn commands() -> impl Iterator<Item = &'static str> {
    let blocks = README.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    blocks.flat_map(str::lines).map(|line| line.split("  #").next().unwrap().trim())
}

#[test]
fn ci_runs_the_readmes_cargo_commands() {
    let run: Vec<_> = commands()
        .filter(|line| line.starts_with("cargo "))
        .map(|line| include_str!("../../../../.ci/run").contains(line))
        .collect();
    assert_eq!(run, [true, true]);
}

/// Stops the `oml dev` of a home folder, whoever has started it.
struct Stopper<'a>(&'a Path);

impl Stopper<'_> {
    fn pid(&self) -> Option<Pid> {
        let manifest: Manifest =
            serde_json::from_slice(&std::fs::read(self.0.join(".local/share/oml/dev/dev.json")).ok()?).ok()?;
        Some(Pid::from_raw(manifest.pid.cast_signed()))
    }
}

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        self.pid().into_iter().for_each(|pid| _ = kill(pid, Signal::SIGTERM));
    }
}

#[tokio::test]
async fn the_readme_takes_a_new_user_from_nothing_to_a_recall() {
    let (home, port) = (tempfile::tempdir().unwrap(), Port::new().unwrap());
    let (repository, stopper) = (home.path().join("shop"), Stopper(home.path()));
    std::fs::set_permissions(&home, std::fs::Permissions::from_mode(0o755)).unwrap();
    std::fs::create_dir_all(repository.join(".git")).unwrap();
    let as_user = |program: &str| {
        let mut command = Command::new(program);
        for name in
            std::env::vars().map(|(name, _)| name).filter(|name| name.starts_with("OML_") || name.starts_with("XDG_"))
        {
            command.env_remove(name);
        }
        command
            .current_dir(&repository)
            .env("HOME", home.path())
            .env("XDG_CACHE_HOME", dirs::cache_dir().unwrap())
            .env("PATH", path());
        command.env("OML_DEV_LISTEN", port.address.to_string());
        command
    };

    let mut lines = commands().filter(|line| !line.starts_with("cargo "));
    assert_eq!(lines.next(), Some("oml dev"));
    let mut dev = as_user("oml").arg("dev").stdout(Stdio::null()).spawn().unwrap();
    until("oml dev", async || stopper.pid().is_some()).await;
    let mut last = String::new();
    for line in lines {
        let mut terminal = Terminal::run(as_user("script"), line, (80, 24));
        if line == "oml review" {
            for left in (1..=2).rev() {
                terminal.shows(&format!("1 of {left} in hand"));
                terminal.press("a");
            }
        }
        last = terminal.end();
    }
    assert!(last.contains("│ Deploys go out on Tuesdays."), "{last}");

    // The client that `oml init` has set up finds the server down, and starts it.
    kill(stopper.pid().unwrap(), Signal::SIGTERM).unwrap();
    assert!(dev.wait().unwrap().success());
    let call = r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "recall", "arguments": {"query": "deploys"}}}"#;
    // As after a start that failed.
    std::fs::remove_file(home.path().join(".local/share/oml/dev/dev.json")).unwrap();
    let answer = as_user("sh").args(["-c", &format!("echo '{call}' | oml mcp --context shop-agent")]).output().unwrap();
    assert!(String::from_utf8_lossy(&answer.stdout).contains("Tuesdays"), "{answer:?}");
}
