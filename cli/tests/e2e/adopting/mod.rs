//! What a new user meets: the README, the review screen, a model as reviewer, imports, and setting up a repository.

mod auto;
mod importing;
mod readme;
mod screen;
mod setting_up;
mod terminal;

use std::{ffi::OsString, path::Path, process::Command};

use crate::{shell::Shell, world::OML};

/// A `PATH` on which `oml` is the one under test.
fn path() -> OsString {
    let usual = std::env::var_os("PATH").unwrap();
    std::env::join_paths([Path::new(OML).parent().unwrap().to_owned()].into_iter().chain(std::env::split_paths(&usual)))
        .unwrap()
}

impl Shell {
    /// Another program, for the same user.
    fn program(&self, name: &str) -> Command {
        let (like, mut command) = (self.command(""), Command::new(name));
        command.env_clear().envs(like.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("PATH", path());
        command.current_dir(self.home.path());
        command
    }

    fn write(&self, name: &str, text: &str) {
        let file = self.home.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).and_then(|()| std::fs::write(file, text)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path().join(name)).unwrap()
    }
}
