//! Gives promoted passages their vectors. It can decrypt, but cannot sign or see what is held.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::try_join_all;
use oml_domain::{
    Refusal, TenantId,
    recall::{self, Place, Spot},
};
use tokio::{task::JoinHandle, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Cell, Error, Result,
    fairness::{Fairness, Turn, give_way},
    keys::Keyrings,
    ports::{Embedder, Kms, VectorStore},
};

/// How many passages each thread embeds before the next tenant has its turn.
const TURN: usize = 32;
/// How many are embedded, by one thread, while the tenant's own requests wait for the turn to end.
const SCARCE_TURN: usize = 8;
/// How long the other tenants wait for a loud one to get its turn.
const PATIENCE: Duration = Duration::from_millis(20);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(1);

type Queued = HashMap<TenantId, JoinHandle<Result<Vec<Turn>, Refusal>>>;

pub struct Indexer {
    store: Arc<dyn VectorStore>,
    embedder: Arc<dyn Embedder>,
    keyrings: Keyrings,
    threads: usize,
    fairness: Option<Arc<Fairness>>,
}

impl Indexer {
    pub fn new(store: Arc<dyn VectorStore>, kms: Arc<dyn Kms>, embedder: Arc<dyn Embedder>, threads: usize) -> Self {
        Self { store, embedder, keyrings: Keyrings::new(kms), threads: threads.max(1), fairness: None }
    }

    /// Makes its work for a tenant count toward that tenant's share of a server's cores.
    pub fn beside(self, server: &Cell) -> Self {
        Self { fairness: Some(server.fairness.clone()), ..self }
    }

    pub async fn run(self, shutdown: CancellationToken) {
        shutdown.run_until_cancelled(self.keep_up()).await;
    }

    async fn keep_up(&self) {
        let (mut failed, mut queued) = (HashMap::new(), Queued::new());
        loop {
            match self.round(&mut failed, &mut queued).await {
                Ok(0) if queued.is_empty() => self.store.changed().await,
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot look for passages to embed");
                    tokio::time::sleep(PAUSE_AFTER_FAULT).await;
                }
            }
        }
    }

    /// One turn for each waiting tenant, so that neither a bulk load nor a fault of one holds up the others.
    async fn round(&self, failed: &mut HashMap<TenantId, Instant>, queued: &mut Queued) -> Result<usize> {
        let mut embedded = 0;
        failed.retain(|_, until| Instant::now() < *until);
        let waiting = self.store.waiting().await?;
        metrics::gauge!("oml_indexer_waiting_tenants").set(waiting.len() as f64);
        queued.retain(|tenant, _| waiting.contains(tenant));
        for tenant in waiting {
            if failed.contains_key(&tenant) {
                continue;
            }
            let Some(cores) = self.cores(tenant, queued).await else { continue };
            let started = Instant::now();
            match self.turn(tenant, cores).await {
                Ok(count) => embedded += count,
                Err(error) => {
                    tracing::warn!(%tenant, %error, "cannot embed passages");
                    // So a tenant whose turns fail slowly takes a tenth of the time at most.
                    failed.insert(tenant, Instant::now() + (9 * started.elapsed()).max(PAUSE_AFTER_FAULT));
                }
            }
        }
        metrics::counter!("oml_indexer_passages_total").increment(embedded as u64);
        metrics::counter!("oml_indexer_rounds_total").increment(1);
        Ok(embedded)
    }

    /// The tenant's turns on the server. A loud one waits for them in `queued`, while the others go on.
    async fn cores(&self, tenant: TenantId, queued: &mut Queued) -> Option<Vec<Turn>> {
        let Some(fairness) = &self.fairness else { return Some(Vec::new()) };
        let ask = || tokio::spawn(fairness.clone().bulk_turns(tenant, self.threads));
        let turns = timeout(PATIENCE, queued.entry(tenant).or_insert_with(ask)).await.ok()?;
        queued.remove(&tenant);
        turns.ok()?.ok()
    }

    async fn turn(&self, tenant: TenantId, cores: Vec<Turn>) -> Result<usize> {
        let (threads, each) = if cores.iter().any(Turn::is_scarce) { (1, SCARCE_TURN) } else { (self.threads, TURN) };
        let (generation, memories) = self.store.unembedded(tenant, each * threads).await?;
        if memories.is_empty() {
            return Ok(0);
        }
        let keyring = self.keyrings.get(tenant, generation, async { self.store.wrapped_keys(tenant).await }).await?;
        let mut texts = Vec::new();
        for memory in memories {
            let (claim, files) = keyring.data_key(memory.memory, &memory.content)?.open(&memory.content.sealed)?;
            for passages in memory.passages.chunk_by(|(_, a), (_, b)| a.attachment == b.attachment) {
                let whole = match passages[0].1.attachment.and_then(|number| files.get(number)) {
                    Some(key) => key.open_text(&self.store.extract(tenant, key.file).await?.unwrap_or_default())?,
                    None => claim.text.clone(),
                };
                let meaning = |place: &Place| recall::meaning(&claim, &whole, &place.passage);
                texts.extend(passages.iter().map(|(spot, place)| (*spot, meaning(place))));
            }
        }
        // Dealt out by length, so that the threads finish together.
        texts.sort_unstable_by_key(|(_, text)| text.len());
        let mut shares = vec![Vec::new(); threads.min(texts.len())];
        texts.into_iter().enumerate().for_each(|(n, text)| shares[n % threads].push(text));
        let mut vectors = try_join_all(shares.into_iter().map(|share| self.embed(share))).await?.concat();
        // Stored in the index's order, so that a search reads each page once.
        vectors.sort_unstable_by_key(|(spot, _)| *spot);
        self.store.put(tenant, &vectors).await?;
        Ok(vectors.len())
    }

    async fn embed(&self, passages: Vec<(Spot, String)>) -> Result<Vec<(Spot, Vec<f32>)>> {
        let (embedder, runtime) = (self.embedder.clone(), tokio::runtime::Handle::current());
        let embed = move || {
            give_way();
            let _runtime = runtime.enter();
            let (spots, texts): (Vec<_>, Vec<_>) = passages.iter().map(|(spot, text)| (*spot, text.as_str())).unzip();
            Ok(spots.into_iter().zip(embedder.embed(&texts)?).collect())
        };
        // A thread of its own, since a priority cannot be raised again.
        tokio::task::spawn_blocking(|| std::thread::spawn(embed).join())
            .await?
            .map_err(|_| Error::broken("the embedder panicked"))?
    }
}
