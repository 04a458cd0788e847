//! A private PostgreSQL server that lives no longer than this process.

pub(crate) mod account;
mod folder;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::process::{Child, ChildStdin, Command};

use self::folder::Folder;
use crate::Software;

const SOFTWARE: Software = Software {
    title: "PostgreSQL 18 and pgvector",
    prefix: "postgres-18",
    packages: &["postgresql 18.*", "pgvector >=0.8"],
    program: "postgres",
};

const SUPERUSER: &str = "postgres";
const SUPERVISOR: &str = include_str!("supervise.sh");

const SETTINGS: &[&str] = &[
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=200",
    "shared_buffers=256MB",
    "fsync=on",
    "synchronous_commit=on",
    "jit=off",
    "random_page_cost=1.1",
    // Statements and the details of errors can quote what users stored.
    "log_min_error_statement=panic",
    "log_error_verbosity=terse",
    "log_checkpoints=off",
];

/// Recovery after a crash replays up to a gigabyte of log.
const START_PATIENCE: Duration = Duration::from_secs(600);
const PORT_ATTEMPTS: u32 = 5;

/// A running PostgreSQL 18 with pgvector. It shuts down when this is dropped or the process ends, in any way.
pub struct Postgres {
    supervisor: Child,
    /// The supervisor stops the server when this closes.
    lifeline: Option<ChildStdin>,
    folder: Folder,
    bin: PathBuf,
    port: u16,
    password: String,
}

impl Postgres {
    /// Starts a server on a free loopback port, with all its files in `data_dir`.
    ///
    /// The first use on a machine installs PostgreSQL, and the first use of a folder creates the cluster.
    pub async fn start(data_dir: &Path) -> Result<Postgres> {
        // Boxed, so that callers do not carry the installer's large state.
        let bin = Box::pin(SOFTWARE.programs())
            .await
            .context("no PostgreSQL (to use a server of your own, which needs pgvector, pass --database-url)")?;
        Self::start_with(bin, data_dir)
            .await
            .with_context(|| format!("cannot start PostgreSQL in {}", data_dir.display()))
    }

    /// The superuser's URL for `database`. The database `postgres` always exists.
    pub fn url(&self, database: &str) -> String {
        let database =
            url::form_urlencoded::byte_serialize(database.as_bytes()).collect::<String>().replace('+', "%20");
        format!("postgres://{SUPERUSER}:{}@127.0.0.1:{}/{database}", self.password, self.port)
    }

    /// The folder that holds `psql`, `pg_dump` and the other programs.
    pub fn bin(&self) -> &Path {
        &self.bin
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The postmaster's process id, unless it has shut down.
    pub fn pid(&self) -> Option<i32> {
        self.folder.pid()
    }

    /// Resolves when the server has died. Safe to cancel, and to call again.
    pub async fn exited(&mut self) {
        // Waiting fails only if the process is already gone.
        let _ = self.supervisor.wait().await;
    }

    /// Ends all sessions, writes a checkpoint and waits for the server to exit. Fails if it had crashed.
    pub async fn stop(mut self) -> Result<()> {
        drop(self.lifeline.take());
        let status = self.supervisor.wait().await?;
        ensure!(status.success(), "PostgreSQL ended badly ({status}):\n{}", self.folder.last_words());
        Ok(())
    }

    async fn start_with(bin: PathBuf, data_dir: &Path) -> Result<Postgres> {
        let folder = Folder::claim(data_dir).await?;
        let password = folder.prepare(&bin).await?;
        // Another process can take the port between our finding it and the server's binding it.
        for _ in 0..PORT_ATTEMPTS {
            let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
            let mut supervisor = folder.spawn(supervised_server(&bin, port))?;
            let lifeline = supervisor.stdin.take();
            if comes_up(&mut supervisor, &folder, port).await? {
                return Ok(Postgres { supervisor, lifeline, folder, bin, port, password });
            }
            if !folder.last_words().contains("could not create any TCP/IP sockets") {
                break;
            }
        }
        bail!("the server exited:\n{}", folder.last_words())
    }
}

fn supervised_server(bin: &Path, port: u16) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SUPERVISOR, "oml-supervisor"]).arg(bin.join("postgres")).args(["-p", &port.to_string()]);
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).stdin(Stdio::piped());
    command
}

/// Waits until the server is ready, or has exited.
async fn comes_up(supervisor: &mut Child, folder: &Folder, port: u16) -> Result<bool> {
    let began = Instant::now();
    while supervisor.try_wait()?.is_none() {
        if folder.is_ready(port) {
            return Ok(true);
        }
        ensure!(began.elapsed() < START_PATIENCE, "the server did not become ready:\n{}", folder.last_words());
        tokio::time::sleep(Duration::from_millis(3)).await;
    }
    Ok(false)
}
