//! Keeps a loud tenant to half of a server's cores for as long as another is using it too.
//!
//! A tenant that has the server to itself is never held back, and neither is a short burst.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use moka::sync::Cache;
use oml_domain::{Code, Refusal, TenantId};
use thread_priority::{ThreadPriority, ThreadPriorityValue, set_current_thread_priority};
use tokio::{
    sync::{Semaphore, oneshot},
    time::{Instant, timeout},
};

/// A tenant is loud once its requests have taken this much longer than its share allows.
const BURST: Duration = Duration::from_secs(1);
/// Of its turns. Below 1, so that a tenant that keeps them all busy stays loud.
const SHARE: f64 = 0.8;
/// A request that takes longer is mostly waiting, as for a slow upload, and neither costs nor holds a turn beyond this.
const LONGEST_TURN: Duration = Duration::from_millis(500);
/// How long after a tenant's request room is kept for its next.
const COURTESY: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Lowers this thread's priority for good, so that requests go first. Nothing depends on it.
pub fn give_way() {
    // From 0 to 99. On Linux it makes a nice value of about 10.
    let _ =
        ThreadPriorityValue::try_from(23).map(|low| set_current_thread_priority(ThreadPriority::Crossplatform(low)));
}

struct Account {
    turns: Arc<Semaphore>,
    /// When its share will have paid for the time that its requests have taken.
    paid_at: Mutex<Instant>,
}

pub struct Fairness {
    accounts: Cache<TenantId, Arc<Account>>,
    turns: usize,
    /// The last two tenants, and when each was seen. One of them is another than the one that asks.
    latest: Mutex<[Option<(TenantId, Instant)>; 2]>,
}

/// Held for as long as a request is served.
pub struct Turn {
    account: Arc<Account>,
    started: Instant,
    turns: usize,
    _ends: Option<oneshot::Sender<()>>,
}

impl Fairness {
    pub fn new(cores: usize) -> Self {
        let accounts = Cache::builder().time_to_idle(LONGEST_WAIT * 3).build();
        Self { accounts, turns: cores.div_ceil(2), latest: Mutex::default() }
    }

    pub async fn turn(&self, tenant: TenantId) -> Result<Turn, Refusal> {
        let new = || Arc::new(Account { turns: Semaphore::new(self.turns).into(), paid_at: Instant::now().into() });
        let (account, mut ends) = (self.accounts.get_with(tenant, new), None);
        if self.must_wait(tenant, &account) {
            let turn = timeout(LONGEST_WAIT, account.turns.clone().acquire_owned()).await;
            let turn = turn.map_err(|_| {
                Refusal::new(
                    Code::RateLimited,
                    "This tenant is using more than its share. Send fewer requests at once.",
                )
            })?;
            let (sender, ended) = oneshot::channel();
            tokio::spawn(async move { drop((timeout(LONGEST_TURN, ended).await, turn)) });
            ends = Some(sender);
        }
        Ok(Turn { account, started: Instant::now(), turns: self.turns, _ends: ends })
    }

    /// The other tenant may look loud too, if only because this one has made its requests slow.
    fn must_wait(&self, tenant: TenantId, account: &Account) -> bool {
        let (now, mut latest) = (Instant::now(), self.latest.lock().unwrap_or_else(PoisonError::into_inner));
        let other = latest.iter().flatten().find(|(other, _)| *other != tenant).copied();
        *latest = [Some((tenant, now)), other];
        other.is_some_and(|(_, seen)| now < seen + COURTESY)
            && *account.paid_at.lock().unwrap_or_else(PoisonError::into_inner) > now + BURST
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let (now, mut paid_at) = (Instant::now(), self.account.paid_at.lock().unwrap_or_else(PoisonError::into_inner));
        let cost = (now - self.started).min(LONGEST_TURN).div_f64(SHARE * self.turns as f64);
        *paid_at = (now.max(*paid_at) + cost).min(now + 2 * BURST);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use uuid::Uuid;

    use super::*;

    #[tokio::test]
    async fn only_a_loud_tenant_waits_and_only_beside_another() {
        let (fairness, [loud, quiet]) = (Fairness::new(2), [1, 2].map(|n| TenantId::from(Uuid::from_u128(n))));
        let at_once = |tenant| Vec::from_iter((0..4).filter_map(|_| fairness.turn(tenant).now_or_never()?.ok()));
        for mut turn in at_once(loud) {
            turn.started -= LONGEST_TURN;
        }
        assert_eq!(at_once(loud).len(), 4);
        assert_eq!((at_once(quiet).len(), at_once(loud).len()), (4, 1));
        assert!(fairness.turn(loud).await.is_ok());
    }
}
