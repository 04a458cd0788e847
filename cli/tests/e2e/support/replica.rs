//! More servers on the shared cell's database, with parts that a test controls.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use oml_app::{
    Cell, Error,
    ports::{Clock, Embedder, SystemClock},
};
use oml_cell::{Place, RootKey, Roots, Server, ServerSettings, Storage};
use oml_domain::Timestamp;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::world::{OML, Tenant, world};

/// An embedder that is down.
pub struct Down(pub String);

impl Embedder for Down {
    fn fingerprint(&self) -> &str {
        &self.0
    }

    fn embed(&self, _: &[&str]) -> oml_app::Result<Vec<Vec<f32>>> {
        Err(Error::Unavailable("down".to_owned()))
    }
}

impl Down {
    /// One that claims the cell's vector space.
    pub async fn of_the_cell() -> Arc<Self> {
        let row = world()
            .database()
            .await
            .query_one("select fingerprint from vector_spaces order by chosen_at desc limit 1", &[])
            .await
            .unwrap();
        Arc::new(Self(row.get(0)))
    }
}

/// The system's clock, plus some microseconds.
#[derive(Default)]
struct Skewed(AtomicI64);

impl Clock for Skewed {
    fn now(&self) -> Timestamp {
        Timestamp::from_micros(SystemClock.now().micros() + self.0.load(Ordering::SeqCst))
    }
}

/// A second server, whose embedder is down and whose clock can be moved. It ends with the test's runtime.
pub struct Replica {
    pub url: String,
    pub internal_url: String,
    cell: Arc<Cell>,
    clock: Arc<Skewed>,
}

pub fn settings() -> ServerSettings {
    let keys = world().dev().join("cell-1");
    ServerSettings {
        storage: Storage {
            database_url: world().login("server"),
            roots: Roots::only(RootKey::File(keys.join("root.key"))),
        },
        signing_key_file: keys.join("signing.key"),
        objects: Place::Folder(keys.join("objects")),
        webhook_origins: Vec::new(),
        extractor: Some(OML.into()),
        cluster_token: "token".to_owned(),
        max_requests: ServerSettings::MAX_REQUESTS,
        control_key: world().manifest.control_key.parse().unwrap(),
        rate_limit: 0,
        search_memory: ServerSettings::SEARCH_MEMORY,
        reranker_dir: None,
        fetch_reranker: None,
        database_connections: 6,
        read_retention_days: ServerSettings::READ_RETENTION_DAYS,
        allowed_origins: Vec::new(),
    }
}

impl Replica {
    pub async fn start() -> Self {
        Self::start_with(settings()).await
    }

    pub async fn start_with(settings: ServerSettings) -> Self {
        let clock = Arc::new(Skewed::default());
        let server = Server::open(settings, Down::of_the_cell().await, clock.clone()).await.unwrap();
        let (public, internal) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let [url, internal_url] =
            [&public, &internal].map(|listener| format!("http://{}", listener.local_addr().unwrap()));
        let cell = server.cell().clone();
        tokio::spawn(server.serve(public, internal, CancellationToken::new()));
        Self { url, internal_url, cell, clock }
    }

    /// Does what time has brought due for one tenant.
    pub async fn tend(&self, tenant: &Tenant) {
        self.cell.tend(tenant.id.parse().unwrap()).await.unwrap();
    }

    pub fn advance(&self, by: Duration) {
        self.clock.0.fetch_add(by.as_micros() as i64, Ordering::SeqCst);
    }

    pub fn set_back(&self, by: Duration) {
        self.clock.0.fetch_sub(by.as_micros() as i64, Ordering::SeqCst);
    }
}
