//! A program that this run starts, and may stop in any way.

use std::{fs::File, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use nix::{sys::signal::Signal, unistd::Pid};
use oml_api::Client;
use oml_testkit::Port;
use reqwest::Method;
use tokio::process::{Child, Command};

use crate::{
    network::{Door, Network, Region},
    setup::{Env, Setup},
    until,
};

pub fn signal(pid: i32, signal: Signal) {
    // It fails only if the process is gone.
    nix::sys::signal::kill(Pid::from_raw(pid), signal).ok();
}

/// Makes each write of these processes to a file fail. Their owner does it, since root may lack the capability.
pub async fn fill_disk(pids: &[i32]) -> Result<()> {
    let mut limited = 0;
    for pid in pids {
        let Ok(owner) = procfs::process::Process::new(*pid).and_then(|process| process.status()) else { continue };
        let mut limit = Command::new("prlimit");
        limit.args(["--fsize=0:", "--pid", &pid.to_string()]).uid(owner.ruid).gid(owner.rgid).current_dir("/");
        limited += usize::from(limit.output().await.context("cannot run prlimit")?.status.success());
    }
    ensure!(limited > 0, "prlimit failed");
    Ok(())
}

/// One of the services.
pub struct Process {
    pub name: String,
    pub(crate) env: Env,
    pub(crate) region: Region,
    /// Where it listens, and where others call it.
    listener: Option<(Port, Door)>,
    ops: Port,
    line: String,
    setup: Setup,
    network: Arc<Network>,
    child: Option<Child>,
}

impl Process {
    pub const METRICS_TOKEN: &str = "the token for metrics";

    pub(crate) fn new(
        setup: &Setup,
        network: &Arc<Network>,
        region: Region,
        name: String,
        line: &str,
        mut env: Env,
    ) -> Result<Self> {
        let (ops, setup, network, line) = (Port::new()?, setup.clone(), network.clone(), line.to_owned());
        env.extend([
            ("OML_OPS_LISTEN", ops.address.to_string()),
            ("OML_METRICS_TOKEN", Self::METRICS_TOKEN.to_owned()),
        ]);
        env.push(("OML_DRAIN_SECONDS", "1".to_owned()));
        Ok(Self { name, env, region, listener: None, ops, line, setup, network, child: None })
    }

    /// Gives it a listener, whose address it takes from `variable`.
    pub(crate) fn listening(mut self, variable: &'static str) -> Result<Self> {
        let port = Port::new()?;
        self.env.push((variable, port.address.to_string()));
        self.listener = Some((port, Door::new(&self.network, Some(self.region))?));
        Ok(self)
    }

    pub fn url(&self) -> String {
        self.listener.as_ref().map_or_else(|| self.ops.url(), |(_, door)| door.port.url())
    }

    pub fn ops_url(&self) -> String {
        self.ops.url()
    }

    pub(crate) fn pid(&self) -> Result<i32> {
        self.child
            .as_ref()
            .and_then(Child::id)
            .map(u32::cast_signed)
            .with_context(|| format!("{} is not running", self.name))
    }

    /// Starts it if it was stopped on purpose, and waits until it listens. One that ended by itself is a failure.
    pub async fn start(&mut self) -> Result<()> {
        let child = match &mut self.child {
            Some(child) => child,
            None => {
                let log = File::options().create(true).append(true).open(self.setup.logs().join(&self.name))?;
                let child = self.setup.command(&self.line, &self.env)?.stdout(log.try_clone()?).stderr(log).spawn()?;
                self.network.place(child.id().unwrap_or_default(), self.region);
                self.child.insert(child)
            }
        };
        let address = self.listener.as_ref().map_or(self.ops.address, |(port, _)| port.address);
        let listens = until(&self.name, async || Ok(tokio::net::TcpStream::connect(address).await?));
        tokio::select! {
            biased;
            ended = child.wait() => bail!("{} ended by itself ({})", self.name, ended?),
            listens = listens => listens?,
        };
        Ok(self.listener.as_mut().map_or(Ok(()), |(_, door)| door.open(vec![address]))?)
    }

    /// The answer of its `/readyz`, once that is a yes.
    pub(crate) async fn ready(&self) -> Result<reqwest::Response> {
        let ops = Client::new(&self.ops_url(), "")?;
        until(&self.name, async || Ok(Client::send(ops.request(Method::GET, "/readyz")).await?)).await
    }

    pub(crate) async fn kill(&mut self) -> Result<()> {
        if let Some((_, door)) = &mut self.listener {
            door.close().await;
        }
        if let Some(mut child) = self.child.take() {
            child.kill().await?;
        }
        Ok(())
    }

    /// As an orchestrator does it: out of the load balancer, SIGTERM, and a wait for a clean end.
    pub async fn stop(&mut self) -> Result<()> {
        if let Some((_, door)) = &mut self.listener {
            door.close().await;
        }
        signal(self.pid()?, Signal::SIGTERM);
        let mut child = self.child.take().context("it is not running")?;
        let status = until(&self.name, async || Ok(child.wait().await?)).await?;
        ensure!(status.success(), "{} ended badly on SIGTERM ({status})", self.name);
        Ok(())
    }

    /// From its next start on.
    pub fn set(&mut self, name: &'static str, value: &str) {
        self.env.push((name, value.to_owned()));
    }

    pub async fn restart(&mut self) -> Result<reqwest::Response> {
        self.stop().await?;
        self.start().await?;
        self.ready().await
    }
}
