//! Keeping the table current: a long poll for changes, and a refresh for requests that cannot wait for it.

use std::{
    convert::Infallible,
    sync::{
        PoisonError, RwLock, RwLockReadGuard,
        atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use anyhow::Context;
use oml_api::Client;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::table::Table;

const POLL_MS: u64 = 20_000;
/// How long a control node may take, past the wait that it was asked for.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The least time between refreshes, and so the most load that forged keys can put on the control plane.
const REFRESH_GAP: Duration = Duration::from_millis(25);
const REFRESH_WITHIN: Duration = Duration::from_secs(2);

pub struct Map {
    table: RwLock<Table>,
    nodes: Vec<Client>,
    /// The node that is asked first. It moves on when that one fails.
    preferred: AtomicUsize,
    refresh_wanted: Notify,
    refreshes_begun: AtomicU64,
    /// The number of the last refresh that ended, and whether it reached the control plane.
    refreshed: watch::Sender<(u64, bool)>,
}

impl Map {
    /// `nodes` must not be empty.
    pub fn new(nodes: Vec<Client>) -> Self {
        Self {
            table: RwLock::default(),
            nodes,
            preferred: AtomicUsize::default(),
            refresh_wanted: Notify::new(),
            refreshes_begun: AtomicU64::default(),
            refreshed: watch::Sender::default(),
        }
    }

    pub fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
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

    /// Takes in every change that is waiting, from the first node that answers.
    async fn catch_up(&self, wait_ms: u64) -> anyhow::Result<()> {
        let first = self.preferred.load(SeqCst);
        let mut outcome = Ok(());
        for at in (0..self.nodes.len()).map(|step| (first + step) % self.nodes.len()) {
            outcome = self.catch_up_from(&self.nodes[at], wait_ms).await;
            if outcome.is_ok() {
                self.preferred.store(at, SeqCst);
                break;
            }
        }
        outcome
    }

    async fn catch_up_from(&self, node: &Client, wait_ms: u64) -> anyhow::Result<()> {
        loop {
            let asked = self.table().position;
            let answer = timeout(Duration::from_millis(wait_ms) + ANSWER_WITHIN, node.map(&asked.query(wait_ms))).await;
            let update = answer.context("no answer in time")?.with_context(|| node.url().to_owned())?;
            let more = update.more;
            self.table.write().unwrap_or_else(PoisonError::into_inner).apply(asked, update);
            if !more {
                return Ok(());
            }
        }
    }
}
