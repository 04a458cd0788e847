//! Keeping the table current: a long poll for changes, and a refresh for requests that cannot wait for it.

use std::{
    convert::Infallible,
    path::PathBuf,
    sync::{
        Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard,
        atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use anyhow::Context;
use oml_api::{
    Client,
    authority::{ControlKey, Signed},
    control::MapUpdate,
};
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    copy::StoredMap,
    table::{Position, Table},
};

const POLL_MS: u64 = 20_000;
/// How long a control node may take, past the wait that it was asked for.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The least time between refreshes, and so the most load that forged keys can put on the control plane.
const REFRESH_GAP: Duration = Duration::from_millis(25);
const REFRESH_WITHIN: Duration = Duration::from_secs(2);
const MEASURE_COPY_EVERY: Duration = Duration::from_secs(30);

pub struct Map {
    table: RwLock<Table>,
    /// Locked before the table, so that updates are stored in the order that they were applied in.
    copy: Mutex<Option<StoredMap>>,
    key: ControlKey,
    nodes: Vec<Client>,
    /// The node that is asked first. It moves on when that one fails.
    preferred: AtomicUsize,
    changed: Notify,
    refresh_wanted: Notify,
    refreshes_begun: AtomicU64,
    /// The number of the last refresh that ended, and whether it reached the control plane.
    refreshed: watch::Sender<(u64, bool)>,
}

impl Map {
    /// Starts from the copy in `dir`. `nodes` must not be empty.
    pub fn open(
        nodes: Vec<Client>,
        key: ControlKey,
        dir: Option<PathBuf>,
        requests_per_cell: usize,
    ) -> anyhow::Result<Self> {
        let mut table = Table::new(requests_per_cell);
        let copy = dir.map(|dir| {
            let copy = StoredMap::open(&dir, &key, |update| _ = table.apply(table.position, update));
            copy.with_context(|| format!("cannot keep the map in {}", dir.display()))
        });
        Ok(Self {
            copy: Mutex::new(copy.transpose()?),
            table: RwLock::new(table),
            key,
            nodes,
            preferred: AtomicUsize::default(),
            changed: Notify::new(),
            refresh_wanted: Notify::new(),
            refreshes_begun: AtomicU64::default(),
            refreshed: watch::Sender::default(),
        })
    }

    pub fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn copy(&self) -> MutexGuard<'_, Option<StoredMap>> {
        self.copy.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the table now holds every change that was acknowledged before this call. Callers share refreshes.
    pub async fn refresh(&self) -> bool {
        // One that is already under way may have been answered before the change that the caller knows of.
        let needed = self.refreshes_begun.load(SeqCst) + 1;
        let mut refreshed = self.refreshed.subscribe();
        self.refresh_wanted.notify_one();
        let ended = timeout(REFRESH_WITHIN, refreshed.wait_for(|(number, _)| *number >= needed)).await;
        matches!(ended, Ok(Ok(outcome)) if outcome.1)
    }

    /// Asks for a refresh, and waits until the table changes or `pause` is over.
    pub async fn await_change(&self, pause: Duration) {
        let changed = self.changed.notified();
        self.refresh_wanted.notify_one();
        timeout(pause, changed).await.ok();
    }

    pub async fn serve_refreshes(&self) -> Infallible {
        loop {
            self.refresh_wanted.notified().await;
            let number = self.refreshes_begun.fetch_add(1, SeqCst) + 1;
            self.refreshed.send_replace((number, self.catch_up(0).await.is_ok()));
            sleep(REFRESH_GAP).await;
        }
    }

    pub async fn follow(&self, shutdown: &CancellationToken) -> Infallible {
        let mut pause = None;
        loop {
            metrics::gauge!("oml_router_following").set(u8::from(pause.is_none()));
            metrics::gauge!("oml_router_tenants").set(self.table().len() as f64);
            match self.catch_up(if pause.is_some() { 0 } else { POLL_MS }).await {
                Ok(()) if pause.take().is_some() => tracing::info!("the control plane answers again"),
                Ok(()) => {}
                Err(error) => {
                    if pause.is_none() && !shutdown.is_cancelled() {
                        tracing::warn!("cannot follow the map, so only known tenants are served: {error:#}");
                    }
                    sleep(*pause.insert(pause.map_or(FIRST_PAUSE, |pause: Duration| LONGEST_PAUSE.min(pause * 2))))
                        .await;
                }
            }
        }
    }

    /// Takes in every change that is waiting.
    async fn catch_up(&self, wait_ms: u64) -> anyhow::Result<()> {
        loop {
            let asked = self.table().position;
            let (signed, update) = self.fetch(asked, wait_ms).await?;
            let (more, mut copy) = (update.more, self.copy());
            let is_news = self.table.write().unwrap_or_else(PoisonError::into_inner).apply(asked, update);
            if is_news {
                self.changed.notify_waiters();
                if let Some(Err(error)) = copy.as_mut().map(|copy| copy.append(&signed)) {
                    tracing::warn!(%error, "cannot store the map");
                }
            }
            if !more {
                return Ok(());
            }
        }
    }

    /// From the first node that answers. One that fails is passed over next time, even if this call is given up.
    async fn fetch(&self, asked: Position, wait_ms: u64) -> anyhow::Result<(Signed<MapUpdate>, MapUpdate)> {
        let (first, count) = (self.preferred.load(SeqCst), self.nodes.len());
        let mut failure = anyhow::anyhow!("there is no control node");
        for at in (0..count).map(|step| (first + step) % count) {
            let answer = async {
                let answer =
                    timeout(Duration::from_millis(wait_ms) + ANSWER_WITHIN, self.nodes[at].map(&asked.query(wait_ms)))
                        .await;
                let signed = answer.context("no answer in time")??;
                anyhow::Ok((self.key.open(&signed)?, signed))
            };
            match answer.await {
                Ok((update, signed)) => return Ok((signed, update)),
                Err(error) => failure = error.context(self.nodes[at].url().to_owned()),
            }
            self.preferred.store((at + 1) % count, SeqCst);
        }
        Err(failure)
    }

    /// Only the control plane can sign a shorter copy, so one that is mostly history is fetched again.
    pub async fn keep_copy_short(&self) -> Infallible {
        loop {
            sleep(MEASURE_COPY_EVERY).await;
            let tenants = self.table().len();
            let is_worn = self.copy().as_ref().is_some_and(|copy| copy.is_worn(tenants));
            if is_worn && let Err(error) = self.renew_copy().await {
                tracing::warn!("cannot renew the stored map: {error:#}");
            }
        }
    }

    pub async fn renew_copy(&self) -> anyhow::Result<()> {
        let Some(mut next) = self.copy().as_ref().map(StoredMap::successor).transpose()? else { return Ok(()) };
        let mut position = Position::default();
        loop {
            let (signed, update) = self.fetch(position, 0).await?;
            next.append(&signed)?;
            position = Position { lineage: update.lineage, version: update.version };
            let mut copy = self.copy();
            let Position { lineage, version } = self.table().position;
            anyhow::ensure!(lineage == position.lineage, "the map has begun a new history");
            if let Some(copy) = copy.as_mut().filter(|_| !update.more && position.version >= version) {
                return Ok(copy.replace_with(next)?);
            }
        }
    }
}
