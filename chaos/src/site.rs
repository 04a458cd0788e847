//! One site of a cell: a database, two servers, an indexer and a lakewriter.

use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;
use oml_domain::placement;
use oml_testkit::Port;

use crate::{
    database::Database,
    network::{Door, Network, Region},
    process::Process,
    setup::{Env, Setup},
};

pub struct Site {
    pub(crate) region: Region,
    pub(crate) database: Database,
    pub servers: Vec<Process>,
    pub indexer: Process,
    pub lakewriter: Process,
    /// In front of both servers' internal listeners.
    internal: (Door, [Port; 2]),
}

impl Site {
    /// `env` has what all of a cell's sites share. Nothing is started.
    pub(crate) fn new(setup: &Setup, network: &Arc<Network>, region: Region, name: &str, env: &Env) -> Result<Self> {
        let database = Database::new(setup.folder.join(name), network)?;
        let process = |login: &str, number: &str, line: &str| {
            let env = [&env[..], &[("OML_DATABASE_URL", database.url(login))]].concat();
            Process::new(setup, network, region, format!("{name}-{login}{number}"), line, env)
        };
        let (mut door, ports) = (Door::new(network, Some(region))?, [Port::new()?, Port::new()?]);
        door.open(ports.iter().map(|port| port.address).collect())?;
        let servers = (1..).zip(&ports).map(|(number, port)| {
            let line = format!("oml-server serve --internal-listen {}", port.address);
            process("server", &format!("-{number}"), &line)?.listening("OML_LISTEN")
        });
        Ok(Self {
            servers: servers.collect::<Result<_>>()?,
            indexer: process("indexer", "", "oml-indexer --threads 1")?,
            lakewriter: process("lakewriter", "", "oml-lakewriter")?,
            internal: (door, ports),
            database,
            region,
        })
    }

    pub(crate) fn endpoints(&self) -> Result<placement::Site> {
        let (region, urls) = (format!("region-{}", self.region + 1).parse()?, self.servers.iter().map(Process::url));
        Ok(placement::Site { region, urls: urls.collect(), internal_url: self.internal.0.port.url() })
    }

    pub fn processes(&mut self) -> impl Iterator<Item = &mut Process> {
        self.servers.iter_mut().chain([&mut self.indexer, &mut self.lakewriter])
    }

    /// Starts whatever is not running.
    pub(crate) async fn start(&mut self) -> Result<()> {
        self.database.start().await?;
        try_join_all(self.processes().map(Process::start)).await.map(drop)
    }

    /// Everything dies at once.
    pub(crate) async fn lose(&mut self) -> Result<()> {
        self.database.crash().await?;
        try_join_all(self.processes().map(Process::kill)).await.map(drop)
    }
}
