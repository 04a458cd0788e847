//! A site's PostgreSQL, at an address that outlives its crashes.

use std::{net::Ipv4Addr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use oml_local::Postgres;
use oml_testkit::output;
use tokio::process::Command;

use crate::{
    network::{Door, Network},
    process::signal,
    until,
};

pub const PASSWORD: &str = "the-password-of-each-login";

pub struct Database {
    folder: PathBuf,
    door: Door,
    server: Option<Postgres>,
}

impl Database {
    pub fn new(folder: PathBuf, network: &Arc<Network>) -> Result<Self> {
        Ok(Self { folder, door: Door::new(network, None)?, server: None })
    }

    /// Unless it is running.
    pub async fn start(&mut self) -> Result<()> {
        if self.server.is_none() {
            let server = self.server.insert(Postgres::start(&self.folder).await?);
            self.door.open(vec![(Ipv4Addr::LOCALHOST, server.port()).into()])?;
        }
        Ok(())
    }

    fn server(&self) -> Result<&Postgres> {
        self.server.as_ref().context("PostgreSQL is not running")
    }

    pub fn owner_url(&self) -> Result<String> {
        Ok(self.server()?.url("postgres"))
    }

    pub fn url(&self, login: &str) -> String {
        format!("postgres://{login}:{PASSWORD}@{}/postgres", self.door.port.address)
    }

    /// The postmaster, and then its children.
    pub fn pids(&self) -> Result<Vec<i32>> {
        let Some(postmaster) = self.server()?.pid() else { return Ok(Vec::new()) };
        let all = procfs::process::all_processes()?.flatten().flat_map(|process| process.stat());
        Ok([postmaster].into_iter().chain(all.filter(|stat| stat.ppid == postmaster).map(|stat| stat.pid)).collect())
    }

    /// Stops every process of it where it stands, and gives their ids.
    pub fn pause(&self) -> Result<Vec<i32>> {
        // First, so that it has no further child.
        self.server()?.pid().into_iter().for_each(|postmaster| signal(postmaster, Signal::SIGSTOP));
        self.pids().inspect(|pids| pids.iter().for_each(|pid| signal(*pid, Signal::SIGSTOP)))
    }

    pub async fn crash(&mut self) -> Result<()> {
        self.pause()?.into_iter().rev().for_each(|pid| signal(pid, Signal::SIGKILL));
        self.door.cut().await;
        if let Some(mut server) = self.server.take() {
            server.exited().await;
        }
        Ok(())
    }

    pub async fn stop(&mut self) {
        if let Some(server) = self.server.take() {
            server.stop().await.ok();
        }
    }

    async fn client(&self, program: &str, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(self.server()?.bin().join(program));
        output(command.args(["--dbname", &self.owner_url()?]).args(arguments)).await.context(program.to_owned())
    }

    /// Starts `replica` as a streaming copy that each commit here waits for.
    pub async fn replicate_to(&self, replica: &mut Self) -> Result<()> {
        let data = format!("--pgdata={}", replica.folder.join("data").display());
        self.client("pg_basebackup", &[&data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]).await?;
        std::fs::copy(self.folder.join("password"), replica.folder.join("password"))?;
        replica.start().await?;
        let replication_is = async |condition: &str| {
            let query = format!("select 1 from pg_stat_replication where {condition}");
            ensure!(self.client("psql", &["-XAtc", &query]).await?.trim() == "1", "not {condition}");
            Ok(())
        };
        until("the replica", async || replication_is("state = 'streaming'").await).await?;
        self.client(
            "psql",
            &["-Xc", "alter system set synchronous_standby_names = '*'", "-c", "select pg_reload_conf()"],
        )
        .await?;
        until("the replica", async || {
            replication_is("sync_state = 'sync' and flush_lsn = pg_current_wal_flush_lsn()").await
        })
        .await
    }
}
