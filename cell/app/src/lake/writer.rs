//! The lakewriter: under a lease, it takes a step for each waiting tenant, and commits them together.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use oml_api::internal::RollEntry;
use oml_domain::TenantId;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use uuid::Uuid;

use super::{
    has_lake, short,
    step::{Cursor, Edit, Step},
};
use crate::{
    Result,
    ports::{Lake, LakeFile, LakeSource, Table, whole_roll},
};

const LEASE: Duration = Duration::from_secs(10);
const COMMIT_EVERY: Duration = Duration::from_secs(1);
/// With more busy tenants than this, commits are a third as frequent, since each replaces files of all of them.
const MANY: usize = 16;
/// After this a round starts no further tenant, so that a backlog delays the others by little.
const ROUND_FOR: Duration = Duration::from_secs(2);
const TENANTS_AT_ONCE: usize = 4;
const RETRY_AFTER: Duration = Duration::from_secs(5);
const SURVEY_EVERY: Duration = Duration::from_secs(10);

pub struct Lakewriter {
    source: Arc<dyn LakeSource>,
    lake: Box<dyn Lake>,
    /// The tenants to look at, in turn.
    queue: VecDeque<TenantId>,
    /// When each tenant whose step failed may be tried again.
    resting: HashMap<TenantId, Instant>,
    vacuum_at: Instant,
    /// The least time between commits, unless there is a backlog.
    pace: Duration,
}

async fn lease(source: Arc<dyn LakeSource>, holder: Uuid) -> Option<i64> {
    timeout(LEASE, source.lease(holder, LEASE))
        .await
        .ok()?
        .inspect_err(|error| tracing::debug!(%error, "no lease"))
        .ok()
        .flatten()
}

impl Lakewriter {
    /// How long a file that has left its table stays, for the queries that are reading it.
    pub const RETENTION: Duration = Duration::from_secs(60 * 60);
    const VACUUM_EVERY: Duration = Duration::from_secs(10 * 60);

    pub fn new(source: Arc<dyn LakeSource>, lake: Box<dyn Lake>) -> Self {
        Self {
            source,
            lake,
            queue: VecDeque::new(),
            resting: HashMap::new(),
            vacuum_at: Instant::now() + SURVEY_EVERY,
            pace: COMMIT_EVERY,
        }
    }

    pub fn lake(&mut self) -> &mut dyn Lake {
        &mut *self.lake
    }

    /// Leads whenever it holds the lease. It can be stopped at any point.
    pub async fn run(mut self, shutdown: CancellationToken) {
        let source = self.source.clone();
        metrics::counter!("oml_lake_rounds_total").increment(0);
        while !shutdown.is_cancelled() {
            let (holder, leaser) = (Uuid::new_v4(), source.clone());
            let lease = move || lease(leaser.clone(), holder);

            if let Some(token) = lease().await {
                tracing::info!(token, "leading");
                // In a task of its own, since writing a checkpoint blocks this one.
                let renew = AbortOnDropHandle::new(tokio::spawn(async move {
                    while lease().await == Some(token) {
                        sleep(LEASE / 4).await;
                    }
                }));
                tokio::select! {
                    () = self.lead(token) => tracing::warn!("another lakewriter has taken over the lake"),
                    _ = renew => tracing::warn!("the lease is lost"),
                    () = shutdown.cancelled() => {}
                }
                timeout(LEASE, source.lease(holder, Duration::ZERO)).await.ok();
            }
            shutdown.run_until_cancelled(sleep(COMMIT_EVERY)).await;
        }
    }

    /// Ends when it finds itself fenced out.
    async fn lead(&mut self, token: i64) {
        let mut last_fault = None;
        loop {
            let fault = match self.lake.claim(token).await {
                Ok(false) => return,
                Ok(true) => {
                    let Err(fault) = self.keep_up().await;
                    fault
                }
                Err(fault) => fault,
            };
            if last_fault.replace(Instant::now()).is_none_or(|last: Instant| last.elapsed() > LEASE) {
                tracing::warn!(%fault, "the lake waits");
            }
            sleep(COMMIT_EVERY).await;
        }
    }

    async fn keep_up(&mut self) -> Result<Infallible> {
        let mut survey_at = Instant::now();
        loop {
            let started = Instant::now();
            if started >= survey_at {
                self.survey().await?;
                survey_at = Instant::now() + SURVEY_EVERY.max(started.elapsed() * 20);
            }
            if started >= self.vacuum_at {
                // Not an end to the rounds: a store that refuses deletions must not stop the lake.
                if let Err(error) = self.lake.vacuum(Self::RETENTION).await {
                    tracing::error!(%error, "cannot vacuum, so retracted files stay in the store");
                }
                self.vacuum_at = Instant::now() + Self::VACUUM_EVERY;
            }
            if !self.round().await? {
                sleep_until(started + self.pace).await;
            }
        }
    }

    fn enqueue(&mut self, tenants: impl IntoIterator<Item = TenantId>) {
        let mut queued: HashSet<_> = self.queue.iter().copied().collect();
        self.queue.extend(tenants.into_iter().filter(|tenant| queued.insert(*tenant)));
    }

    /// Finds what the outbox does not tell: tenants that have left, and lakes that are not where the journal is.
    pub async fn survey(&mut self) -> Result<()> {
        let (stored, mut due) = (HashSet::<_>::from_iter(self.lake.tenants()), Vec::new());
        let mut roll = whole_roll(&*self.source);
        while let Some(RollEntry { tenant, tenure, head, .. }) = roll.try_next().await? {
            let is_level = |at: Cursor| (at.through, at.hash) == (head.seq, short(head.hash));
            let is_right = if has_lake(tenure) {
                Cursor::of(&*self.lake, tenant).is_some_and(is_level)
            } else {
                !stored.contains(&tenant)
            };
            due.extend((!is_right).then_some(tenant));
        }
        drop(roll);
        self.enqueue(due);
        Ok(())
    }

    /// Commits one step for as many tenants as there is time for. Says whether more is known to be waiting.
    pub async fn round(&mut self) -> Result<bool> {
        let waiting = self.source.waiting().await?;
        self.enqueue(waiting);
        metrics::gauge!("oml_lake_waiting_tenants").set(self.queue.len() as f64);
        metrics::gauge!("oml_lake_failing_tenants").set(self.resting.len() as f64);
        let edits = self.prepare().await;
        self.pace =
            COMMIT_EVERY * if edits.iter().filter(|(_, edit)| !edit.added.is_empty()).count() > MANY { 3 } else { 1 };
        for table in Table::ALL {
            let files = |pick: fn(&Edit) -> &Vec<_>| {
                let all = edits.iter().flat_map(|(_, edit)| pick(edit));
                all.filter(|file: &&LakeFile| file.table == table).cloned().collect::<Vec<_>>()
            };
            let (added, removed) = (files(|edit| &edit.added), files(|edit| &edit.removed));
            if !added.is_empty() || !removed.is_empty() {
                self.lake.commit(table, added, removed).await?;
            }
        }
        for (tenant, edit) in edits {
            if let Some(through) = edit.through {
                self.source.drain(tenant, through).await?;
            }
            self.queue.extend(edit.has_more.then_some(tenant));
        }
        metrics::counter!("oml_lake_rounds_total").increment(1);
        Ok(!self.queue.is_empty())
    }

    async fn prepare(&mut self) -> Vec<(TenantId, Edit)> {
        let (started, source, lake) = (Instant::now(), &*self.source, &*self.lake);
        let (mut steps, mut edits) = (FuturesUnordered::new(), Vec::new());
        self.resting.retain(|_, until| *until > started);
        loop {
            while steps.len() < TENANTS_AT_ONCE
                && started.elapsed() < ROUND_FOR
                && let Some(tenant) = self.queue.pop_front()
            {
                if !self.resting.contains_key(&tenant) {
                    steps.push(async move { (tenant, Step { source, lake, tenant }.take().await) });
                }
            }
            match steps.next().await {
                Some((tenant, Ok(edit))) => edits.push((tenant, edit)),
                Some((tenant, Err(error))) => {
                    tracing::warn!(%tenant, %error, "a tenant's lake waits");
                    self.resting.insert(tenant, Instant::now() + RETRY_AFTER);
                }
                None => return edits,
            }
        }
    }
}
