//! A server's folder: the cluster in `data`, and beside it the `password`, the `log` and a `lock`.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::process::{Child, Command};

use super::SUPERUSER;
use super::account::Account;
use crate::cache::{self, lock_within};

/// Enough for an owner that was just killed to be gone.
const OWNER_PATIENCE: Duration = Duration::from_secs(1);
/// Enough for that owner's server to write its last checkpoint.
const SERVER_PATIENCE: Duration = Duration::from_secs(120);

/// A folder that this process alone uses, and in which no earlier server still runs.
pub struct Folder {
    path: PathBuf,
    account: Account,
    /// Locked, and inherited by every process of the server, so the lock lasts until the last of them is gone.
    log: File,
    _lock: File,
}

impl Folder {
    pub async fn claim(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).context("cannot create the folder")?;
        let path = path.canonicalize()?;
        let open = |name| {
            let file = File::options().create(true).append(true).mode(0o600).open(path.join(name));
            file.with_context(|| format!("cannot open its file `{name}`"))
        };
        let (lock, log) = (open("lock")?, open("log")?);
        ensure!(
            lock_within(&lock, OWNER_PATIENCE).await?,
            "another process is using this folder: stop it, or choose another folder"
        );
        ensure!(
            lock_within(&log, SERVER_PATIENCE).await?,
            "an earlier server has not stopped: end the process named in data/postmaster.pid"
        );
        let folder = Self { account: Account::for_cluster(&path.join("data")), path, log, _lock: lock };
        folder.forget_dead_server()?;
        Ok(folder)
    }

    /// Creates the cluster if there is none, and returns the superuser's password.
    pub async fn prepare(&self, bin: &Path) -> Result<String> {
        if !self.cluster().exists() {
            self.create_cluster(bin).await?;
        }
        self.account.give_folder(&self.cluster()).context("cannot hand the data to the server's user")?;
        let password = fs::read_to_string(self.path.join("password")).context("cannot read its file `password`")?;
        Ok(password.trim().to_owned())
    }

    /// Runs `command` on the cluster, writing to the log.
    pub fn spawn(&self, command: Command) -> Result<Child> {
        self.spawn_in(command, &self.cluster())
    }

    /// Whether the server on `port` takes connections. This reads what `pg_ctl` reads, and costs the server nothing.
    pub fn is_ready(&self, port: u16) -> bool {
        let status = fs::read_to_string(self.pid_file()).unwrap_or_default();
        let line = |number| status.lines().nth(number).map(str::trim);
        line(3) == Some(&port.to_string()) && line(7) == Some("ready")
    }

    pub fn pid(&self) -> Option<i32> {
        fs::read_to_string(self.pid_file()).ok()?.lines().next()?.parse().ok()
    }

    /// The end of the log, which says why a program failed.
    pub fn last_words(&self) -> String {
        let log = fs::read(self.path.join("log")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(10)..].join("\n")
    }

    fn cluster(&self) -> PathBuf {
        self.path.join("data")
    }

    fn pid_file(&self) -> PathBuf {
        self.cluster().join("postmaster.pid")
    }

    fn spawn_in(&self, mut command: Command, cluster: &Path) -> Result<Child> {
        self.log.set_len(0)?;
        command.stdout(self.log.try_clone()?).stderr(self.log.try_clone()?);
        let program = Path::new(command.as_std().get_program()).to_owned();
        self.account.spawn(command, cluster).with_context(|| format!("cannot run {}", program.display()))
    }

    /// PostgreSQL will not start while the id in its old pid file is taken, even by a zombie or by a stranger after a
    /// reboot. A server that someone started by hand is left for PostgreSQL to notice.
    fn forget_dead_server(&self) -> Result<()> {
        if !self.pid_file().exists() {
            return Ok(());
        }
        let pid = self.pid();
        let command = pid.and_then(|pid| fs::read(format!("/proc/{}/cmdline", pid.unsigned_abs())).ok());
        if pid.is_none() || command.is_some_and(|command| !String::from_utf8_lossy(&command).contains("postgres")) {
            fs::remove_file(self.pid_file())?;
        }
        Ok(())
    }

    /// Builds the cluster under another name, so that `data` is either whole or absent.
    async fn create_cluster(&self, bin: &Path) -> Result<()> {
        let draft = self.path.join("data.new");
        cache::clear(&draft)?;
        DirBuilder::new().mode(0o700).create(&draft)?;
        self.account.give_folder(&draft).context("cannot hand the data to the server's user")?;

        let (input, mut feed) = std::io::pipe()?;
        writeln!(feed, "{}", self.new_password()?)?;
        drop(feed);
        self.account.give_pipe(&input)?;
        let mut initdb = Command::new(bin.join("initdb"));
        initdb
            .args(["--username", SUPERUSER, "--pwfile=/dev/stdin", "--auth=scram-sha-256", "--no-instructions"])
            .args(["--encoding=UTF8", "--locale-provider=builtin", "--locale=C"])
            .stdin(input);
        let status = self.spawn_in(initdb, &draft)?.wait().await?;
        ensure!(status.success(), "initdb failed ({status}):\n{}", self.last_words());

        fs::rename(&draft, self.cluster())?;
        Ok(File::open(&self.path)?.sync_all()?)
    }

    fn new_password(&self) -> Result<String> {
        let mut random = [0; 24];
        aws_lc_rs::rand::fill(&mut random).map_err(|_| anyhow!("the system gave no random bytes"))?;
        let password = hex::encode(random);
        let path = self.path.join("password");
        let mut file = File::options().create(true).write(true).truncate(true).mode(0o600).open(path)?;
        writeln!(file, "{password}")?;
        file.sync_all()?;
        Ok(password)
    }
}
