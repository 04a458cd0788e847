//! The whole deployment: three control nodes, two routers and two cells, over three regions, on MinIO and moto.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use oml_api::{Client, control::NewCell};
use oml_domain::{Name, placement};
use oml_testkit::{ControlKeys, StandIn, cloud_options, create_kms_key};

use crate::{
    database,
    network::{Door, Network, REGIONS},
    process::Process,
    setup::{Env, Setup},
    site::Site,
    until,
};

pub const CELLS: usize = 2;
pub const ROUTERS: usize = 2;
const CLUSTER_TOKEN: &str = "the-token-of-the-cluster";

pub struct Cell {
    pub(crate) name: Name,
    pub site: Site,
    /// The sites that it has failed over from.
    pub(crate) lost: Vec<Site>,
    pub(crate) env: Env,
    /// Its own ways to MinIO and to moto.
    pub(crate) objects: Door,
    pub(crate) kms: Door,
}

pub struct Fleet {
    pub control: Vec<Process>,
    pub routers: Vec<Process>,
    pub cells: Vec<Cell>,
    pub operator: Client,
    /// What must reach no log.
    pub secrets: Vec<String>,
    pub(crate) setup: Setup,
    pub(crate) network: Arc<Network>,
    /// Calls the cells' internal listeners.
    pub(crate) insider: Client,
    s3: StandIn,
    kms: StandIn,
}

impl Fleet {
    pub async fn start(setup: Setup) -> Result<Self> {
        std::fs::create_dir_all(setup.logs())?;
        let network = Arc::<Network>::default();
        let keys = ControlKeys::generate(&setup.program("oml-control")?, &setup.folder).await?;
        let (token, secret) = (("OML_CLUSTER_TOKEN", CLUSTER_TOKEN.to_owned()), ("OML_CONTROL_SECRET", keys.secret));
        let shared = vec![token.clone(), ("OML_CONTROL_KEY", keys.public_key)];

        let node = |region| {
            let (name, env) = (
                format!("control-{}", region + 1),
                vec![token.clone(), secret.clone(), ("OML_CONTROL_OPERATOR", keys.operator.clone())],
            );
            Process::new(&setup, &network, region, name.clone(), &format!("oml-control serve --dir {name}"), env)?
                .listening("OML_CONTROL_LISTEN")
        };
        let mut control: Vec<_> = (0..REGIONS).map(node).collect::<Result<_>>()?;
        let urls = control.iter().map(Process::url).collect::<Vec<_>>().join(",");
        control.iter_mut().for_each(|node| node.env.push(("OML_CONTROL_PEERS", urls.clone())));
        let router = |region| {
            let name = format!("router-{}", region + 1);
            let line = format!("oml-router --state-dir {name} --control-urls {urls}");
            Process::new(&setup, &network, region, name, &line, shared.clone())?.listening("OML_ROUTER_LISTEN")
        };
        let mut routers: Vec<_> = (0..ROUTERS).map(router).collect::<Result<_>>()?;
        try_join_all(control.iter_mut().chain(&mut routers).map(Process::start)).await?;

        let (s3, kms) = tokio::try_join!(StandIn::minio(&setup.folder, &["bucket"]), StandIn::moto(&setup.folder))?;
        let operator = Client::new(&routers[0].url(), &keys.operator_key)?;
        let cells =
            try_join_all((0..CELLS).map(|number| Cell::start(&setup, &network, number, &shared, &s3, &kms))).await?;
        let secrets = vec![keys.operator_key, secret.1, token.1, database::PASSWORD.to_owned()];
        let insider = Client::between_parts(CLUSTER_TOKEN)?;
        let mut fleet = Self { control, routers, cells, operator, secrets, setup, network, insider, s3, kms };
        fleet.mend().await?;
        for cell in 0..CELLS {
            fleet.register(cell, None).await?;
        }
        Ok(fleet)
    }

    pub(crate) async fn register(&self, cell: usize, standby: Option<&Site>) -> Result<()> {
        let (Cell { name, site, .. }, standby) = (&self.cells[cell], standby.map(Site::endpoints).transpose()?);
        let placement::Site { region, urls, internal_url } = site.endpoints()?;
        let cell = NewCell { name: name.clone(), region, urls, internal_url, weight: None, capacity: None, standby };
        until("the cell's registration", async || Ok(self.operator.add_cell(&cell).await.map(drop)?)).await
    }

    pub fn processes(&mut self) -> impl Iterator<Item = &mut Process> {
        let of_cells = self.cells.iter_mut().flat_map(|cell| cell.site.processes());
        self.control.iter_mut().chain(&mut self.routers).chain(of_cells)
    }

    /// Ends every fault, and waits until each service is ready and the control plane is whole.
    pub(crate) async fn mend(&mut self) -> Result<()> {
        self.network.weather.send_replace(Default::default());
        for cell in &mut self.cells {
            cell.objects.open(vec![self.s3.port.address])?;
            cell.kms.open(vec![self.kms.port.address])?;
            cell.site.database.start().await?;
        }
        try_join_all(self.processes().map(Process::start)).await?;
        try_join_all(self.processes().map(|process| (*process).ready())).await?;
        self.leader().await.map(drop)
    }

    /// The number of the control node that leads, once all are up.
    pub(crate) async fn leader(&self) -> Result<usize> {
        let leader = async || {
            let status = self.operator.control_status().await?;
            ensure!(status.margin > 0, "a control node is down");
            let leader = status.members.into_iter().find(|member| member.leader).context("there is no leader")?;
            self.control.iter().position(|node| node.url() == leader.url).context("the leader is none of ours")
        };
        until("the control plane", leader).await
    }

    pub async fn stop(mut self) {
        for process in self.processes() {
            process.kill().await.ok();
        }
        for site in self.cells.iter_mut().flat_map(|cell| cell.lost.iter_mut().chain([&mut cell.site])) {
            futures::future::join_all(site.processes().map(Process::kill)).await;
            site.database.stop().await;
        }
        for service in [&mut self.s3, &mut self.kms] {
            service.kill().await.ok();
        }
    }
}

impl Cell {
    async fn start(
        setup: &Setup,
        network: &Arc<Network>,
        number: usize,
        shared: &Env,
        minio: &StandIn,
        moto: &StandIn,
    ) -> Result<Self> {
        let (name, mut objects, mut kms) =
            (format!("cell-{}", number + 1), Door::new(network, None)?, Door::new(network, None)?);
        objects.open(vec![minio.port.address]).and(kms.open(vec![moto.port.address]))?;
        let root_key = until("moto", async || create_kms_key(&kms.port.url()).await).await?;
        let bucket = |part: &str| format!("s3://bucket/{name}/{part}?{}", cloud_options(&objects.port.url()));
        let own = [
            ("OML_ROOT_KEY", format!("aws-kms:{root_key}?{}", cloud_options(&kms.port.url()))),
            ("OML_SIGNING_KEY_FILE", format!("{name}.key")),
            ("OML_OBJECTS", bucket("objects")),
            ("OML_LAKE", bucket("lake")),
            ("OML_MODEL_DIR", oml_local::model().await?.display().to_string()),
        ];
        let env = [&shared[..], &own].concat();
        setup.run(&format!("oml-server signing-key {name}.key"), &env).await?;

        let mut site = Site::new(setup, network, number, &name, &env)?;
        site.database.start().await?;
        let logins = ["server", "indexer", "lakewriter", "reconciler"]
            .map(|login| format!("--{login}-url {}", site.database.url(login)));
        let owner = vec![("OML_OWNER_DATABASE_URL", site.database.owner_url()?)];
        setup.run(&format!("oml-server migrate {}", logins.join(" ")), &owner).await?;
        site.start().await?;
        Ok(Self { name: name.parse()?, site, lost: Vec::new(), env, objects, kms })
    }
}
