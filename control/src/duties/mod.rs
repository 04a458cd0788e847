//! What only the leader does: it carries on each tenant's duty, and watches each cell.

mod creation;
mod failover;
mod moving;
mod notes;
mod orders;
mod witness;

use std::{
    collections::HashMap,
    convert::Infallible,
    hash::Hash,
    sync::Arc,
    time::{Duration, SystemTime},
};

use oml_domain::{
    Name, Refusal, Timestamp,
    placement::{CellState, Change, Placement, Task, Tenant, Wish},
};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

pub use self::{creation::Names, notes::Notes};
use crate::Service;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Duties that run at once for one cell. A failover gives each of its tenants one.
const DUTIES_PER_CELL: usize = 16;
const DRAINING_AT_ONCE: usize = 2;
/// How long a drain leaves a tenant alone whose move was aborted.
const DRAIN_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// Tasks that run for as long as they are wanted.
struct Tasks<K>(HashMap<K, AbortOnDropHandle<()>>);

impl<K: Eq + Hash> Tasks<K> {
    /// Starts the tasks that are missing or have ended, and stops those that are not listed.
    fn keep<F: Future<Output = ()> + Send + 'static>(&mut self, wanted: impl Iterator<Item = (K, impl FnOnce() -> F)>) {
        let mut running = std::mem::take(&mut self.0);
        for (key, start) in wanted {
            let task = running.remove(&key).filter(|task| !task.is_finished());
            self.0.insert(key, task.unwrap_or_else(|| AbortOnDropHandle::new(tokio::spawn(start()))));
        }
    }
}

impl Service {
    /// Does the leader's work whenever this node is the leader.
    pub async fn lead(self: &Arc<Self>) -> Infallible {
        loop {
            let vote = self.node.until(|now| now.state.is_leader()).await.vote;
            let work = async {
                while self.take_office().await.is_err() {
                    sleep(LOOK_EVERY / 4).await;
                }
                tracing::info!("this node leads");
                self.leading.send_replace(true);
                tokio::join!(self.supervise(), self.keep_tidying()).0
            };
            tokio::select! {
                never = work => match never {},
                _ = self.node.until(|now| !now.state.is_leader() || now.vote != vote) => {}
            }
            self.leading.send_replace(false);
            self.notes.clear();
        }
    }

    async fn take_office(&self) -> Result<(), Refusal> {
        self.node.catch_up().await?;
        self.node.change(Change::Found { lineage: u64::from_le_bytes(oml_api::crypto::random()) }).await?;
        if let Some(key) = self.operator {
            self.node.change(Change::SetOperators { keys: vec![key] }).await?;
        }
        self.sweep().await
    }

    async fn supervise(self: &Arc<Self>) -> Infallible {
        let (mut changes, mut duties, mut cells) =
            (self.node.subscribe(), Tasks(HashMap::new()), Tasks(HashMap::new()));
        loop {
            let (state, started) = (changes.borrow_and_update().clone(), Instant::now());
            let key = |tenant: &Tenant| (tenant.spec.id, tenant.epoch, tenant.task().map(std::mem::discriminant));
            let due = due(&state, |tenant| duties.0.contains_key(&key(tenant)));
            duties.keep(due.into_iter().map(|tenant| (key(tenant), || self.clone().carry_out(tenant.clone()))));
            cells.keep(
                state
                    .cells()
                    .map(|cell| ((cell.name.clone(), cell.generation), || self.clone().watch(cell.name.clone()))),
            );
            self.notes.keep_only(&state);
            // A look walks all that are busy, and after a failover each of them will bring a change.
            sleep_until(started + 5 * started.elapsed()).await;
            timeout(LOOK_EVERY, changes.changed()).await.ok();
        }
    }

    async fn keep_tidying(&self) -> Infallible {
        loop {
            sleep(LOOK_EVERY).await;
            if let Err(refusal) = async { self.sweep().await.and(self.drain().await) }.await {
                tracing::warn!(detail = refusal.detail, "cannot tidy up yet");
            }
        }
    }

    /// Begins the next moves out of each cell that is draining.
    pub async fn drain(&self) -> Result<(), Refusal> {
        let (state, now) = (self.node.local(), Timestamp::from(SystemTime::now()));
        let has_just_failed = |tenant: &Tenant| {
            tenant
                .last_move
                .as_ref()
                .is_some_and(|last| last.aborted.is_some() && now < last.at.plus(DRAIN_AGAIN_AFTER))
        };
        for cell in state.cells().filter(|cell| cell.state == CellState::Draining && self.notes.is_up(&cell.name)) {
            let leaving = state.busy().filter(|tenant| tenant.cell == cell.name && tenant.journey().is_some()).count();
            if leaving >= DRAINING_AT_ONCE {
                continue;
            }
            let plan = state.plan_drain(&cell.name, |name| self.notes.is_up(name));
            let moves = plan
                .moves
                .into_iter()
                .filter_map(|planned| Some((state.tenant_named(&planned.tenant).ok()?, planned.to)));
            let next: Vec<_> =
                moves.filter(|(tenant, _)| !has_just_failed(tenant)).take(DRAINING_AT_ONCE - leaving).collect();
            for (tenant, to) in next {
                self.node
                    .change(Change::Ask { tenant: tenant.spec.id, wish: Wish::Move { to }, operator: None })
                    .await?;
            }
        }
        Ok(())
    }
}

/// The tenants whose duties are to run now. One that may be frozen never waits its turn.
fn due(state: &Placement, is_running: impl Fn(&Tenant) -> bool) -> Vec<&Tenant> {
    let is_steady = |name: &Name| state.cell(name).is_ok_and(|cell| cell.is_steady());
    let ready = state.busy().filter(|tenant| match tenant.task() {
        Some(Task::Create) => false,
        Some(Task::Thaw { .. }) => is_steady(&tenant.cell),
        _ => tenant.cells().into_iter().all(is_steady),
    });
    let (mut due, waiting): (Vec<_>, Vec<_>) = ready.partition(|tenant| {
        is_running(tenant)
            || matches!(tenant.task(), Some(Task::Move { .. } | Task::Activate { .. } | Task::Thaw { .. }))
    });
    let mut counts = HashMap::<&Name, usize>::new();
    due.iter().for_each(|tenant| *counts.entry(&tenant.cell).or_default() += 1);
    due.extend(waiting.into_iter().filter(|tenant| {
        let count = counts.entry(&tenant.cell).or_default();
        *count += 1;
        *count <= DUTIES_PER_CELL
    }));
    due
}
