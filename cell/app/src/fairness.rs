//! Keeps a loud tenant to half of a server's cores for as long as a much quieter one is using it too.
//!
//! A tenant that has the server to itself is never held back, and neither is a short burst or the quietest tenant,
//! however slow the others have made its requests.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use moka::sync::Cache;
use oml_domain::{Code, Refusal, TenantId};
use thread_priority::{ThreadPriority, ThreadPriorityValue, set_current_thread_priority};
use tokio::{
    sync::{Semaphore, oneshot},
    time::{Instant, sleep, timeout},
};

/// The time constant of the mean of a tenant's demand.
const SMOOTHING: Duration = Duration::from_millis(100);
/// A tenant is loud when its demand is this many times its turns.
const LOUD: f64 = 1.5;
/// It gives way only to one with less than this share of its own demand.
const QUIETER: f64 = 0.5;
/// A request that takes longer is mostly waiting, as for a slow upload, and neither counts nor holds a turn beyond this.
const LONGEST_TURN: Duration = Duration::from_millis(500);
/// How long room is kept for a quiet tenant's next request, and how long one that was held back still counts as loud.
const COURTESY: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Lowers this thread's priority for good, so that requests go first. Nothing depends on it.
pub fn give_way() {
    // From 0 to 99. On Linux it makes a nice value of about 10.
    let _ =
        ThreadPriorityValue::try_from(23).map(|low| set_current_thread_priority(ThreadPriority::Crossplatform(low)));
}

/// When a request stops counting at the latest, and a number that tells it from others.
type Ticket = (Instant, u64);
type Clock = fn() -> Instant;

/// How many requests a tenant has lately had under way or waiting.
struct Demand {
    mean: f64,
    at: Instant,
    open: BTreeSet<Ticket>,
    /// Requests that no longer count, and have not ended.
    lingering: usize,
    issued: u64,
    loud_until: Instant,
}

impl Demand {
    fn advance(&mut self, now: Instant) {
        loop {
            let lapsed = self.open.first().map(|(end, _)| *end).filter(|end| *end <= now);
            let (until, count) = (lapsed.unwrap_or(now).max(self.at), self.open.len() as f64);
            self.mean = count + (self.mean - count) * (-(until - self.at).div_duration_f64(SMOOTHING)).exp();
            self.at = until;
            if lapsed.and_then(|_| self.open.pop_first()).is_none() {
                return;
            }
            self.lingering += 1;
        }
    }

    /// What tenants are compared by. Long requests make none loud, but nor is their tenant a quiet one.
    fn presence(&self) -> f64 {
        self.mean + self.lingering as f64
    }

    fn close(&mut self, ticket: Ticket) {
        self.lingering -= usize::from(!self.open.remove(&ticket));
    }

    fn count_for(&mut self, longest: Duration) -> Ticket {
        self.issued += 1;
        let ticket = (self.at + longest, self.issued);
        self.open.insert(ticket);
        ticket
    }
}

struct Account {
    turns: Arc<Semaphore>,
    demand: Mutex<Demand>,
    clock: Clock,
}

impl Account {
    fn new(turns: usize, clock: Clock) -> Self {
        let at = clock();
        let demand = Demand { mean: 0.0, at, open: BTreeSet::new(), lingering: 0, issued: 0, loud_until: at };
        Self { turns: Semaphore::new(turns).into(), demand: demand.into(), clock }
    }

    /// As it is now.
    fn demand(&self) -> MutexGuard<'_, Demand> {
        let mut demand = self.demand.lock().unwrap_or_else(PoisonError::into_inner);
        demand.advance((self.clock)());
        demand
    }
}

#[derive(Clone, Copy)]
struct Seen {
    tenant: TenantId,
    demand: f64,
    at: Instant,
}

pub struct Fairness {
    accounts: Cache<TenantId, Arc<Account>>,
    turns: usize,
    quietest: Mutex<Option<Seen>>,
    clock: Clock,
}

/// Held for as long as a request is served.
pub struct Turn {
    account: Arc<Account>,
    ticket: Ticket,
    /// Told at the end whether it was bulk work.
    ends: Option<oneshot::Sender<bool>>,
    is_bulk: AtomicBool,
}

impl Fairness {
    pub fn new(cores: usize) -> Self {
        let accounts = Cache::builder().time_to_idle(LONGEST_WAIT * 3).build();
        Self { accounts, turns: cores.div_ceil(2), quietest: Mutex::default(), clock: Instant::now }
    }

    fn account(&self, tenant: TenantId) -> Arc<Account> {
        self.accounts.get_with(tenant, || Account::new(self.turns, self.clock).into())
    }

    pub async fn turn(&self, tenant: TenantId) -> Result<Turn, Refusal> {
        let account = self.account(tenant);
        let (must_wait, ticket) = {
            let mut demand = account.demand();
            let is_outdoing = self.outdoes_another(Seen { tenant, demand: demand.presence(), at: demand.at });
            if is_outdoing && demand.mean > LOUD * self.turns as f64 {
                demand.loud_until = demand.at + COURTESY;
            }
            let must_wait = is_outdoing && demand.at < demand.loud_until;
            (must_wait, demand.count_for(if must_wait { LONGEST_WAIT } else { LONGEST_TURN }))
        };
        let turn = Turn { account, ticket, ends: None, is_bulk: false.into() };
        if must_wait { turn.wait().await } else { Ok(turn) }
    }

    /// Turns for bulk work on so many threads, or as far as the first that is scarce.
    pub async fn bulk_turns(self: Arc<Self>, tenant: TenantId, threads: usize) -> Result<Vec<Turn>, Refusal> {
        let mut turns = Vec::new();
        while turns.len() < threads && !turns.iter().any(Turn::is_scarce) {
            turns.push(self.turn(tenant).await.inspect(Turn::count_as_bulk)?);
        }
        Ok(turns)
    }

    fn outdoes_another(&self, own: Seen) -> bool {
        let mut quietest = self.quietest.lock().unwrap_or_else(PoisonError::into_inner);
        let other = quietest
            .filter(|other| other.tenant != own.tenant && own.at < other.at + COURTESY && other.demand < own.demand);
        *quietest = other.or(Some(own));
        other.is_some_and(|other| other.demand < QUIETER * own.demand)
    }
}

impl Turn {
    /// Whether others of its tenant's requests wait for its end.
    pub fn is_scarce(&self) -> bool {
        self.ends.is_some()
    }

    /// If the turn is scarce, a rest as long follows it. Bulk work leaves more for other processes, and a flush to disk
    /// is several times slower while no core is idle. Other requests get no rest: they come at their own rate, so that a
    /// queue of them might never drain.
    pub fn count_as_bulk(&self) {
        self.is_bulk.store(true, Relaxed);
    }

    async fn wait(mut self) -> Result<Self, Refusal> {
        let detail = "This tenant is using more than its share. Send fewer requests at once.";
        let permit = timeout(LONGEST_WAIT, self.account.turns.clone().acquire_owned()).await;
        let permit = permit.map_err(|_| Refusal::new(Code::RateLimited, detail))?;
        let (sender, ended) = oneshot::channel();
        let began = Instant::now();
        tokio::spawn(async move {
            if let Ok(Ok(true)) = timeout(LONGEST_TURN, ended).await {
                sleep(began.elapsed()).await;
            }
            drop(permit);
        });
        self.ends = Some(sender);
        let mut demand = self.account.demand();
        demand.close(self.ticket);
        self.ticket = demand.count_for(LONGEST_TURN);
        drop(demand);
        Ok(self)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.account.demand().close(self.ticket);
        self.ends.take().map(|ends| ends.send(*self.is_bulk.get_mut()));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use futures::FutureExt;
    use uuid::Uuid;

    use super::*;

    /// Its clock stands still.
    fn two_cores() -> Fairness {
        static NOW: LazyLock<Instant> = LazyLock::new(Instant::now);
        Fairness { clock: || *NOW, ..Fairness::new(2) }
    }

    fn tenants() -> [TenantId; 3] {
        [1, 2, 3].map(|number| Uuid::from_u128(number).into())
    }

    /// Gives a tenant so many requests under way for so long, up to now, which then end.
    fn keep_busy(fairness: &Fairness, tenant: TenantId, requests: usize, time: Duration) {
        start_earlier(fairness, tenant, requests, time);
        fairness.account(tenant).demand().lingering = 0;
    }

    fn start_earlier(fairness: &Fairness, tenant: TenantId, requests: usize, time: Duration) {
        let account = fairness.account(tenant);
        let mut demand = account.demand();
        let now = demand.at;
        demand.at -= time;
        (0..requests).for_each(|_| _ = demand.count_for(time.min(LONGEST_TURN)));
        demand.advance(now);
    }

    /// How many of four requests are served without waiting.
    fn at_once(fairness: &Fairness, tenant: TenantId) -> usize {
        Vec::from_iter((0..4).filter_map(|_| fairness.turn(tenant).now_or_never()?.ok())).len()
    }

    #[tokio::test]
    async fn a_loud_tenant_waits_only_beside_a_much_quieter_one() {
        let (fairness, [loud, as_loud, quiet]) = (two_cores(), tenants());
        keep_busy(&fairness, loud, 64, LONGEST_TURN);
        assert_eq!(at_once(&fairness, loud), 4);
        keep_busy(&fairness, as_loud, 60, LONGEST_TURN);
        assert_eq!([as_loud, loud].map(|tenant| at_once(&fairness, tenant)), [4, 4]);
        assert_eq!([quiet, loud, as_loud].map(|tenant| at_once(&fairness, tenant)), [4, 1, 1]);
        assert!(fairness.turn(loud).await.unwrap().is_scarce());
    }

    #[tokio::test]
    async fn a_tenant_that_a_flood_has_slowed_is_not_held_back_as_well() {
        let (fairness, [loud, slowed, _]) = (two_cores(), tenants());
        keep_busy(&fairness, loud, 64, LONGEST_TURN);
        keep_busy(&fairness, slowed, 5, LONGEST_TURN);
        assert_eq!([loud, slowed, loud].map(|tenant| at_once(&fairness, tenant)), [4, 4, 1]);
    }

    #[tokio::test]
    async fn a_tenant_with_many_long_requests_holds_no_other_back() {
        let (fairness, [heavy, slowed, _]) = (two_cores(), tenants());
        start_earlier(&fairness, heavy, 16, Duration::from_secs(1));
        keep_busy(&fairness, slowed, 3, LONGEST_TURN);
        assert_eq!([heavy, slowed].map(|tenant| at_once(&fairness, tenant)), [4, 4]);
    }

    #[tokio::test]
    async fn a_pause_between_batches_does_not_end_the_hold() {
        let (fairness, [loud, quiet, _]) = (two_cores(), tenants());
        keep_busy(&fairness, loud, 2, LONGEST_TURN);
        assert_eq!([quiet, loud].map(|tenant| at_once(&fairness, tenant)), [4, 1]);
        keep_busy(&fairness, loud, 0, SMOOTHING);
        assert!(fairness.turn(loud).await.unwrap().is_scarce());
    }

    #[tokio::test]
    async fn a_short_burst_and_slow_uploads_make_no_tenant_loud() {
        let (fairness, [bursting, uploading, quiet]) = (two_cores(), tenants());
        keep_busy(&fairness, bursting, 8, Duration::from_millis(20));
        start_earlier(&fairness, uploading, 8, Duration::from_secs(2));
        assert_eq!([quiet, bursting, uploading].map(|tenant| at_once(&fairness, tenant)), [4, 4, 4]);
    }
}
