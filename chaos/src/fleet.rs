//! The whole deployment: three control nodes, two routers and two cells, over three regions, on MinIO and moto.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use oml_api::{Client, control::NewCell};
use oml_domain::{Name, placement};
use oml_local::{MINIO, MOTO, cloud_options, create_kms_key};
use reqwest::Method;
use tokio::process::Child;

use crate::{
    database,
    network::{Door, Network, Port, REGIONS},
    process::{Env, Process, Setup},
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
    cloud: [(Port, Child); 2],
}

impl Fleet {
    pub async fn start(setup: Setup) -> Result<Self> {
        std::fs::create_dir_all(setup.logs())?;
        let (network, none) = (Arc::<Network>::default(), Env::new());
        let printed =
            setup.run("oml-control keygen", &none).await? + &setup.run("oml-control operator-key", &none).await?;
        let printed: HashMap<_, _> = printed.lines().filter_map(|line| line.split_once('=')).collect();
        let setting = |name: &'static str| printed.get(name).map(|value| (name, (*value).to_owned())).context(name);
        let (token, secret, key) =
            (("OML_CLUSTER_TOKEN", CLUSTER_TOKEN.to_owned()), setting("OML_CONTROL_SECRET")?, setting("OML_KEY")?.1);
        let shared = vec![token.clone(), setting("OML_CONTROL_KEY")?];

        let node = |region| {
            let (name, env) = (
                format!("control-{}", region + 1),
                vec![token.clone(), secret.clone(), setting("OML_CONTROL_OPERATOR")?],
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

        let (cloud, operator) = (start_cloud(&setup).await?, Client::new(&routers[0].url(), &key)?);
        let cells =
            try_join_all((0..CELLS).map(|number| Cell::start(&setup, &network, number, &shared, &cloud))).await?;
        let secrets = vec![key, secret.1, token.1, database::PASSWORD.to_owned()];
        let insider = Client::between_parts(CLUSTER_TOKEN)?;
        let mut fleet = Self { control, routers, cells, operator, secrets, setup, network, insider, cloud };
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
            cell.objects.open(vec![self.cloud[0].0.address])?;
            cell.kms.open(vec![self.cloud[1].0.address])?;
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
        for (_, service) in &mut self.cloud {
            service.kill().await.ok();
        }
    }
}

async fn start_cloud(setup: &Setup) -> Result<[(Port, Child); 2]> {
    let (s3, kms) = (Port::new()?, Port::new()?);
    std::fs::create_dir_all(setup.folder.join("s3/bucket"))?;
    let minio = setup.start_other(&MINIO.programs().await?, &format!("minio server --address {} s3", s3.address))?;
    let line = format!("python -m moto.server --host 127.0.0.1 --port {}", kms.address.port());
    let moto = setup.start_other(&MOTO.programs().await?, &line)?;
    let probe = Client::new(&s3.url(), "")?;
    until("MinIO", async || Ok(Client::send(probe.request(Method::GET, "/minio/health/cluster")).await?)).await?;
    Ok([(s3, minio), (kms, moto)])
}

impl Cell {
    async fn start(
        setup: &Setup,
        network: &Arc<Network>,
        number: usize,
        shared: &Env,
        cloud: &[(Port, Child); 2],
    ) -> Result<Self> {
        let (name, mut objects, mut kms) =
            (format!("cell-{}", number + 1), Door::new(network, None)?, Door::new(network, None)?);
        objects.open(vec![cloud[0].0.address]).and(kms.open(vec![cloud[1].0.address]))?;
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
