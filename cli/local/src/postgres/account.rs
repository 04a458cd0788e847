//! Who the server runs as. PostgreSQL refuses root, so root runs it as `nobody`.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, fchown, lchown};
use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User};
use tokio::process::{Child, Command};

/// The customary id of `nobody`, for an image with no user database.
const NOBODY: u32 = 65534;

pub fn is_root() -> bool {
    Uid::effective().is_root()
}

#[derive(Clone, Copy)]
pub enum Account {
    Own,
    Other { uid: u32, gid: u32 },
}

impl Account {
    /// The account for a cluster that may not exist yet. Root leaves a cluster with the user who has it.
    pub fn for_cluster(cluster: &Path) -> Self {
        if !is_root() {
            return Self::Own;
        }
        match (cluster.metadata(), User::from_name("nobody")) {
            (Ok(found), _) if found.uid() != 0 => Self::Other { uid: found.uid(), gid: found.gid() },
            (_, Ok(Some(user))) => Self::Other { uid: user.uid.as_raw(), gid: user.gid.as_raw() },
            _ => Self::Other { uid: NOBODY, gid: NOBODY },
        }
    }

    /// Hands over a folder that root made or copied.
    pub fn give_folder(self, folder: &Path) -> io::Result<()> {
        match self {
            Self::Other { uid, gid } if folder.metadata()?.uid() != uid => {
                walk(&folder.canonicalize()?, &|path| lchown(path, Some(uid), Some(gid)))
            }
            _ => Ok(()),
        }
    }

    /// Lets the account open a pipe by its name under `/dev`.
    pub fn give_pipe(self, pipe: impl AsFd) -> io::Result<()> {
        match self {
            Self::Own => Ok(()),
            Self::Other { uid, gid } => fchown(pipe, Some(uid), Some(gid)),
        }
    }

    /// Runs `command` as this account, with `cluster` as its working folder and its `PGDATA`.
    pub fn spawn(self, mut command: Command, cluster: &Path) -> io::Result<Child> {
        let handle = File::open(cluster)?;
        // The other user may be unable to walk down to the cluster, as under /root. Linux's links in /proc lead
        // straight to an open folder, so the data stays where it was asked for and no permission is loosened.
        let (entrance, data) = match self {
            Self::Other { .. } if cfg!(target_os = "linux") => {
                (PathBuf::from(format!("/proc/self/fd/{}", handle.as_raw_fd())), Path::new("/proc/self/cwd"))
            }
            _ => (cluster.to_owned(), cluster),
        };
        if let Self::Other { uid, gid } = self {
            command.uid(uid).gid(gid);
        }
        // The user's PGPORT or locale must not reach the server, nor a Ctrl-C meant for its parent.
        command.env_clear().envs([("LC_ALL", "C"), ("TZ", "UTC")]).env("PGDATA", data).process_group(0);
        command.env("PATH", std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
        command.current_dir(entrance).spawn()
    }
}

/// Visits everything under `path` and then `path` itself, without following links.
pub fn walk(path: &Path, visit: &impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        for entry in path.read_dir()? {
            walk(&entry?.path(), visit)?;
        }
    }
    visit(path)
}
