//! Group commit: whatever queues up behind a tenant's transaction shares the next one.

use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use oml_domain::{Refusal, TenantId};
use tracing::Instrument;

use super::{Needs, Work, job::Job};
use crate::{Cell, Result, session::apart};

/// Commands in one transaction. More would keep the head locked for longer, and save little.
const GROUP: usize = 1000;
/// Commands that may wait on one tenant.
const BACKLOG: usize = 20_000;

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Box<dyn Job>>,
    commands: usize,
}

/// A tenant has a queue for exactly as long as a task is draining it.
#[derive(Default)]
pub struct Queues(Mutex<HashMap<TenantId, Queue>>);

impl Queues {
    fn lock(&self) -> MutexGuard<'_, HashMap<TenantId, Queue>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The next transaction's jobs. With none, the queue is removed.
    fn take(&self, tenant: TenantId) -> Option<Vec<Box<dyn Job>>> {
        let mut queues = self.lock();
        let Some(queue) = queues.get_mut(&tenant).filter(|queue| !queue.jobs.is_empty()) else {
            queues.remove(&tenant);
            return None;
        };
        let (mut group, mut size) = (Vec::new(), 0);
        while let Some(job) = queue.jobs.pop_front_if(|job| size == 0 || size + job.size() <= GROUP) {
            size += job.size();
            group.push(job);
        }
        queue.commands -= size;
        Some(group)
    }
}

impl Cell {
    pub(super) fn enqueue(self: &Arc<Self>, tenant: TenantId, job: Box<dyn Job>) -> Result<(), Refusal> {
        let mut queues = self.queues.lock();
        let queue = match queues.entry(tenant) {
            Entry::Occupied(queue) => queue.into_mut(),
            Entry::Vacant(place) => {
                tokio::spawn(self.clone().drain(tenant));
                place.insert(Queue::default())
            }
        };
        if queue.commands >= BACKLOG {
            return Err(Refusal::unavailable("Too many of this tenant's writes are waiting. Try again."));
        }
        queue.commands += job.size();
        queue.jobs.push_back(job);
        Ok(())
    }

    async fn drain(self: Arc<Self>, tenant: TenantId) {
        while let Some(mut jobs) = self.queues.take(tenant) {
            let (cell, size, started) = (self.clone(), jobs.iter().map(|job| job.size()).sum(), Instant::now());
            // It belongs to the first request's trace, and links to those that share it.
            let span = tracing::trace_span!(parent: jobs[0].span(), "transaction", commands = size);
            jobs[1..].iter().for_each(|job| _ = span.follows_from(job.span()));
            // In a task of its own, so that a panic fails this group and not the queue.
            let group = tokio::spawn(apart(size, async move {
                let committed = cell.transact(tenant, &mut jobs).instrument(span).await;
                metrics::histogram!("oml_transaction_seconds").record(started.elapsed());
                metrics::counter!("oml_commands_total").increment(size as u64);
                jobs.into_iter().for_each(|job| job.answer(committed.clone()));
                Ok(())
            }));
            if !matches!(group.await, Ok(Ok(()))) {
                tracing::error!(%tenant, "a transaction panicked");
            }
        }
    }

    async fn transact(self: Arc<Self>, tenant: TenantId, jobs: &mut [Box<dyn Job>]) -> Result<()> {
        let mut needs = Needs::default();
        jobs.iter().for_each(|job| job.needs(&mut needs));
        let mut work = Work::begin(self, tenant, needs).await?;
        for job in jobs {
            job.run(&mut work).await?;
        }
        work.commit().await
    }
}
