//! A real control plane, router and cells, on a PostgreSQL of their own.

use std::{os::unix::fs::PermissionsExt, path::Path, sync::Arc};

use futures::FutureExt;
use oml::dev::{Prepared, Secrets, prepare};
use oml_api::{Client, internal::RollEntry};
use oml_app::ports::{Embedder, SystemClock};
use oml_cell::{Indexer, LakeSettings, Model, Place, Server, ServerSettings, Storage};
use oml_control::Control;
use oml_domain::tenure::Tenure;
use oml_local::Postgres;
use oml_testkit::{Port, output};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{
    party::{Party, Serving, listener},
    wire::Wire,
};
use crate::{
    shell::Ran,
    world::{OML, Tenant, User, connect, until, with},
};

async fn embedder() -> Arc<dyn Embedder> {
    static EMBEDDER: OnceCell<Arc<dyn Embedder>> = OnceCell::const_new();
    let load = async || {
        oml_api::service::init_logging("error");
        Model { model_dir: Some(oml_local::model().await.unwrap()), ..Model::default() }.load().await.unwrap()
    };
    EMBEDDER.get_or_init(load).await.clone()
}

pub fn folder(place: &Place) -> &Path {
    let Place::Folder(folder) = place else { panic!("{place} is no folder") };
    folder
}

/// A cell's server and indexer, on one database.
pub struct Site {
    pub name: String,
    pub database_url: String,
    pub settings: ServerSettings,
    pub public: Port,
    pub lakewriter: LakeSettings,
    pub reconciler: LakeSettings,
    pub wire: Wire,
    pub party: Party,
    pub indexer: Storage,
    internal: Port,
}

impl Site {
    async fn new(
        name: String,
        Prepared { database_url, server: settings, indexer, lakewriter, reconciler }: Prepared,
    ) -> Self {
        let settings = ServerSettings { extractor: Some(OML.into()), database_connections: 9, ..settings };
        let (public, internal, party) = (Port::new().unwrap(), Port::new().unwrap(), Party::default());
        Self {
            name,
            database_url,
            settings,
            public,
            wire: Wire::to(internal.url()).await,
            party,
            indexer,
            internal,
            lakewriter,
            reconciler,
        }
    }

    /// Another site with the same keys and objects, not yet started.
    pub async fn twin(&self) -> Self {
        let (database_url, server, indexer) = (self.database_url.clone(), self.settings.clone(), self.indexer.clone());
        let (lakewriter, reconciler) = (self.lakewriter.clone(), self.reconciler.clone());
        Self::new(self.name.clone(), Prepared { database_url, server, indexer, lakewriter, reconciler }).await
    }

    /// Makes its next start use this server.
    pub fn use_server(&mut self, postgres: &Postgres) {
        let port = Some(postgres.port());
        for url in [&mut self.database_url, &mut self.settings.storage.database_url, &mut self.indexer.database_url] {
            let mut moved = url::Url::parse(url).unwrap();
            moved.set_port(port).unwrap();
            *url = moved.into();
        }
    }

    pub async fn start(&mut self) {
        let (settings, storage, embedder) = (self.settings.clone(), self.indexer.clone(), embedder().await);
        let (public, internal) = (listener(&self.public), listener(&self.internal));
        self.party = Party::start(async move {
            let server = Server::open(settings, embedder.clone(), Arc::new(SystemClock)).await.unwrap();
            tokio::spawn(Indexer::open(&storage, embedder, None).await.unwrap().run(CancellationToken::new()));
            Serving(server.serve(public(), internal(), CancellationToken::new()).boxed())
        })
        .await;
    }

    pub async fn restart(&mut self) {
        self.party.kill().await;
        self.start().await;
    }

    pub fn endpoints(&self, region: &str) -> Value {
        json!({"region": region, "urls": [self.public.url()], "internal_url": self.wire.url})
    }

    pub fn internal(&self) -> Client {
        Client::new(&self.internal.url(), &self.settings.cluster_token).unwrap()
    }

    pub async fn entry(&self, tenant: &Tenant) -> Option<RollEntry> {
        self.internal().roll().await.unwrap().into_iter().find(|entry| entry.tenant.to_string() == tenant.id)
    }

    pub async fn tenure(&self, tenant: &Tenant) -> Tenure {
        self.entry(tenant).await.map_or(Tenure::Gone, |entry| entry.tenure)
    }

    pub async fn database(&self) -> tokio_postgres::Client {
        connect(&self.database_url).await
    }

    /// The names of the tenant's `files` or `markers`.
    pub fn objects(&self, tenant: &Tenant, sort: &str) -> Vec<String> {
        let listed =
            std::fs::read_dir(folder(&self.settings.objects).join(&tenant.id).join(sort)).into_iter().flatten();
        listed.map(|object| object.unwrap().file_name().into_string().unwrap()).collect()
    }
}

pub struct Cluster {
    pub operator: User,
    pub control: Party,
    pub router: Party,
    pub cells: Vec<Site>,
    pub secrets: Secrets,
    pub postgres: Postgres,
    ports: [Port; 2],
    folder: TempDir,
}

impl Cluster {
    /// With the cells `cell-1`, … in the regions `region-1`, ….
    pub async fn start(cells: usize) -> Self {
        Self::start_with(cells, async |_, _| {}).await
    }

    pub async fn start_with(cells: usize, adjust: impl AsyncFn(usize, &mut Site)) -> Self {
        let (folder, secrets, ports) =
            (tempfile::tempdir().unwrap(), Secrets::generate(), [Port::new().unwrap(), Port::new().unwrap()]);
        std::fs::set_permissions(&folder, std::fs::Permissions::from_mode(0o755)).unwrap();
        let postgres = Postgres::start(&folder.path().join("postgres")).await.unwrap();
        let (operator, (control, router)) = (User::new(&ports[1].url(), &secrets.operator), Default::default());
        let mut cluster = Self { operator, control, router, cells: Vec::new(), secrets, postgres, ports, folder };
        cluster.start_control().await;
        cluster.start_router().await;
        for number in 1..=cells {
            let (name, server) = (format!("cell-{number}"), cluster.postgres.url("postgres").parse().unwrap());
            let prepared = prepare(cluster.path(), &cluster.secrets, &name, &server).await.unwrap();
            let mut site = Site::new(name, prepared).await;
            adjust(number - 1, &mut site).await;
            site.start().await;
            cluster.cells.push(site);
            cluster.register(number - 1, json!({})).await;
        }
        cluster
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub async fn register(&self, cell: usize, fields: Value) {
        let site = &self.cells[cell];
        let new = with(site.endpoints(&format!("region-{}", cell + 1)), json!({"name": site.name}));
        self.operator.post("/v1/cells", with(new, fields)).await;
    }

    pub async fn start_control(&mut self) {
        let (config, listener) = (self.secrets.control(self.path()).unwrap(), listener(&self.ports[0]));
        let start = async move {
            Serving(Control::open(config).await.unwrap().serve(listener(), CancellationToken::new()).boxed())
        };
        self.control = Party::start(start).await;
    }

    pub async fn start_router(&mut self) {
        let (control, listener) = (vec![self.ports[0].url()], listener(&self.ports[1]));
        let mut config =
            oml_router::Config::new(control, self.secrets.cluster_token.clone(), self.secrets.control_key());
        config.state_dir = Some(self.path().join("router"));
        self.router =
            Party::start(
                async move { Serving(oml_router::serve(config, listener(), CancellationToken::new()).boxed()) },
            )
            .await;
    }

    pub async fn tenant(&self) -> Tenant {
        Tenant::create(&self.operator, json!({"cell": "cell-1"})).await
    }

    pub async fn placement(&self, tenant: &Tenant) -> Value {
        self.operator.get(&format!("/v1/tenants/{}", tenant.name)).await
    }

    pub async fn begin_move(&self, tenant: &Tenant, cell: usize) {
        self.operator.post(&format!("/v1/tenants/{}/move", tenant.name), json!({"cell": self.cells[cell].name})).await;
    }

    /// Waits for the end of the tenant's move, and gives the cell that it is in.
    pub async fn settled(&self, tenant: &Tenant) -> usize {
        let path = format!("/v1/tenants/{}", tenant.name);
        let is_over = |(status, placement): (u16, Value)| status == 200 && placement["move"].is_null();
        until("the end of the move", async || is_over(self.operator.try_get(&path).await)).await;
        let placement = self.placement(tenant).await;
        self.cells.iter().position(|cell| placement["cell"] == cell.name).unwrap()
    }

    pub async fn move_to(&self, tenant: &Tenant, cell: usize) {
        self.begin_move(tenant, cell).await;
        assert_eq!(self.settled(tenant).await, cell, "{}", self.placement(tenant).await);
    }

    /// Waits until the witness has seen all of the tenant's journal.
    pub async fn witnessed(&self, tenant: &Tenant) {
        let size = tenant.journal().await.len() as u64;
        until("the witness", async || {
            let seen = self.operator.client.witnessed(tenant.id.parse().unwrap()).await;
            seen.is_ok_and(|seen| self.secrets.control_key().open(&seen).unwrap().checkpoint.size >= size)
        })
        .await;
    }

    /// Runs one of PostgreSQL's programs, which must succeed.
    pub(super) async fn run(&self, program: &str, arguments: &[&str]) {
        let mut command = tokio::process::Command::new(self.postgres.bin().join(program));
        output(command.args(arguments).current_dir(self.path())).await.unwrap();
    }

    pub async fn dump(&self) {
        self.run("pg_dump", &["--format=custom", "--file=dump", &self.cells[0].database_url]).await;
    }

    /// Under the running server, which is the harder case.
    pub async fn restore(&self) {
        self.run("pg_restore", &["--clean", "--single-transaction", "--dbname", &self.cells[0].database_url, "dump"])
            .await;
    }

    pub async fn until_fenced(&self, tenant: &Tenant) {
        until("the fence", async || self.placement(tenant).await["state"] == "fenced").await;
        until("the cell to obey", async || self.cells[0].tenure(tenant).await == Tenure::Fenced).await;
        assert_eq!(tenant.reader.try_get("/v1/me").await.1["code"], "fenced");
    }

    /// Runs `oml` with a user's key.
    pub async fn oml(&self, user: &User, line: &str) -> Ran {
        let mut command = tokio::process::Command::new(OML);
        command.args(line.split_whitespace()).env_clear().current_dir(self.path()).env("HOME", self.path());
        command
            .env("OML_URL", user.client.url())
            .env("OML_KEY", &user.secret)
            .env("OML_CONTROL_KEY", self.secrets.control_key().to_string());
        command.output().await.unwrap().into()
    }

    /// Runs an operator's command that must succeed, and gives all that it printed.
    pub async fn operate(&self, line: &str) -> String {
        let Ran { code, out, err } = self.oml(&self.operator, line).await;
        assert_eq!(code, Some(0), "oml {line}: {err}");
        out + &err
    }
}
