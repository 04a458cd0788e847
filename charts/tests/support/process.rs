//! Ports, programs and patience.

use std::{
    fs::File,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::{
    net::TcpSocket,
    process::{Child, Command},
    time::{Instant, sleep, timeout_at},
};

const PATIENCE: Duration = Duration::from_secs(120);

/// A loopback port that stays ours while nothing listens on it.
pub struct Port {
    _held: TcpSocket,
    pub address: SocketAddr,
}

impl Port {
    pub fn new() -> Result<Self> {
        let held = TcpSocket::new_v4()?;
        held.set_reuseaddr(true)?;
        held.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        Ok(Self { address: held.local_addr()?, _held: held })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

/// One of the workspace's binaries.
pub fn built(name: &str) -> Result<PathBuf> {
    let program = std::env::current_exe()?.ancestors().nth(2).context("the test is in no target folder")?.join(name);
    ensure!(program.exists(), "there is no {}. Build or test with --workspace", program.display());
    Ok(program)
}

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

/// For plain HTTP.
pub fn http() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?)
}

/// Tries until it works, and fails with the last reason if it never does.
pub async fn until<T>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let (deadline, mut last) = (Instant::now() + PATIENCE, anyhow!("no answer"));
    loop {
        match timeout_at(deadline, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) if Instant::now() < deadline => last = error,
            _ => return Err(last.context(format!("gave up waiting for {what}"))),
        }
        sleep(Duration::from_millis(200)).await;
    }
}
