//! One replica of a cell's server: its ports, and what it keeps in memory.

use std::{num::NonZero, sync::Arc, time::Duration};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use oml_api::{Client, authority::ControlKey};
use oml_domain::TenantId;
use tokio::sync::Semaphore;

use crate::{
    commit::Queues,
    exporting::Couriers,
    fairness::Fairness,
    keys::{Keyrings, SigningKey},
    library::Library,
    ports::{Clock, Embedder, Exporter, Extractor, Kms, Objects, Reranker, Scanner, Store},
    scan::Scanners,
    snapshot::Snapshot,
};

/// What a server is made of.
pub struct Parts {
    pub store: Arc<dyn Store>,
    pub kms: Arc<dyn Kms>,
    pub embedder: Arc<dyn Embedder>,
    pub reranker: Option<Arc<dyn Reranker>>,
    /// How many bytes of search index it holds in memory.
    pub search_memory: usize,
    pub objects: Arc<dyn Objects>,
    pub scanners: Vec<Box<dyn Scanner>>,
    pub extractor: Arc<dyn Extractor>,
    pub exporter: Arc<dyn Exporter>,
    pub clock: Arc<dyn Clock>,
    pub signing_key: SigningKey,
    /// How long the read log is kept.
    pub read_retention: Duration,
    /// How many requests a second this replica takes from one tenant.
    pub rate_limit: Option<NonZero<u32>>,
    pub control_key: ControlKey,
    /// With which it calls the cell that a tenant comes from.
    pub peers: Client,
}

/// All that it keeps in memory can be read again from the store, so any number of replicas may run.
pub struct Cell {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) embedder: Arc<dyn Embedder>,
    pub(crate) reranker: Option<Arc<dyn Reranker>>,
    pub(crate) library: Library,
    pub(crate) objects: Arc<dyn Objects>,
    pub(crate) scanners: Scanners,
    pub(crate) extractor: Arc<dyn Extractor>,
    pub(crate) exporter: Arc<dyn Exporter>,
    pub(crate) couriers: Couriers,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) signing_key: SigningKey,
    pub(crate) read_retention: Duration,
    pub(crate) limiter: Option<DefaultKeyedRateLimiter<TenantId>>,
    pub(crate) control_key: ControlKey,
    pub(crate) peers: Client,
    /// The name and version of each plugin.
    pub(crate) plugins: Vec<String>,
    pub(crate) keyrings: Keyrings,
    pub(crate) snapshots: moka::sync::Cache<TenantId, Arc<Snapshot>>,
    pub(crate) queues: Queues,
    pub(crate) fairness: Arc<Fairness>,
    /// Taken while a query is embedded.
    pub(crate) embedding: Arc<Semaphore>,
}

impl Cell {
    pub fn new(
        Parts {
            store,
            kms,
            embedder,
            reranker,
            search_memory,
            objects,
            scanners,
            extractor,
            exporter,
            clock,
            signing_key,
            read_retention,
            rate_limit,
            control_key,
            peers,
        }: Parts,
    ) -> Arc<Self> {
        let scanners = Scanners(scanners.into());
        let others = [format!("extractor {}", extractor.name()), format!("embedder {}", embedder.fingerprint())];
        Arc::new(Self {
            plugins: scanners.names().iter().map(|name| format!("scanner {name}")).chain(others).collect(),
            objects,
            scanners,
            extractor,
            keyrings: Keyrings::new(kms),
            snapshots: moka::sync::Cache::builder().time_to_idle(Duration::from_secs(15 * 60)).build(),
            queues: Queues::default(),
            fairness: Fairness::new(std::thread::available_parallelism().map_or(1, NonZero::get)).into(),
            couriers: Couriers::default(),
            exporter,
            limiter: rate_limit.map(|rate| RateLimiter::keyed(Quota::per_second(rate))),
            peers,
            control_key,
            embedding: Arc::new(Semaphore::new(embedder.at_once())),
            library: Library::new(search_memory),
            reranker,
            store,
            embedder,
            clock,
            signing_key,
            read_retention,
        })
    }
}
