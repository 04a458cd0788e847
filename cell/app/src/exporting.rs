//! Sending each journal to its webhooks: in order, and at least once.
//!
//! A commit starts a courier on the replica that made it, and upkeep starts one for whatever a crash has left.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use oml_domain::{Directory, TenantId, WebhookId};
use tokio::time::{Instant, sleep};

use crate::{
    Cell, Error, Result,
    keys::Keyring,
    ports::{Connection, Delivery, Heading, JournalRow, Target, Wrapped},
};

/// A courier starts no request after half of it, and the exporter ends each within a quarter.
const LEASE: Duration = Duration::from_secs(40);
const ENTRIES_AT_ONCE: i64 = 1000;
const BATCH: usize = 100;
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// Lets a busy tenant's entries gather.
const BREATH: Duration = Duration::from_millis(50);

/// The couriers that are running, each with whether there has been a commit since it last looked.
#[derive(Default)]
pub struct Couriers(Mutex<HashMap<WebhookId, bool>>);

impl Couriers {
    fn with<T>(&self, visit: impl FnOnce(&mut HashMap<WebhookId, bool>) -> T) -> T {
        visit(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Target {
    pub(crate) async fn load(connection: &dyn Connection, keyring: &Keyring, id: WebhookId) -> Result<Option<Self>> {
        let Some(sealed) = connection.aside(id.uuid()).await? else { return Ok(None) };
        Ok(serde_json::from_slice(&keyring.unwrap(Wrapped::Aside, id.uuid(), &sealed)?)?)
    }
}

impl Cell {
    pub(crate) fn export(self: &Arc<Self>, tenant: TenantId, directory: &Directory) {
        for id in directory.webhooks().filter(|id| self.couriers.with(|running| running.insert(*id, true).is_none())) {
            tokio::spawn(self.clone().carry(tenant, id));
        }
    }

    async fn carry(self: Arc<Self>, tenant: TenantId, id: WebhookId) {
        loop {
            self.couriers.with(|running| running.insert(id, false));
            match self.deliver(tenant, id).await {
                Ok(Some(pause)) => sleep(pause + BREATH).await,
                outcome => {
                    if let Err(error @ (Error::Unavailable(_) | Error::Broken(_))) = outcome {
                        tracing::warn!(%tenant, webhook = %id, %error, "a webhook waits");
                    }
                    if self.couriers.with(|running| running.get(&id) != Some(&true) && running.remove(&id).is_some()) {
                        return;
                    }
                    sleep(BREATH).await;
                }
            }
        }
    }

    /// Sends what it can under one lease. Gives the pause before the next, or `None` if there was nothing to do.
    async fn deliver(self: &Arc<Self>, tenant: TenantId, id: WebhookId) -> Result<Option<Duration>> {
        let (connection, head) = self.vouched(tenant).await?;
        let owned = self.owned(tenant, head, &*connection).await?;
        if owned.snapshot.directory.webhooks().all(|live| live != id) {
            return Ok(None);
        }
        let Some(from) = connection.lease_delivery(id, owned.head.seq, LEASE).await? else { return Ok(None) };
        let Some(target) = Target::load(&*connection, &owned.keyring, id).await? else { return Ok(None) };
        let (started, last) = (Instant::now(), owned.head.seq.min(from.seq + ENTRIES_AT_ONCE));
        let rows = connection.entries(&Vec::from_iter(from.seq + 1..=last)).await?;
        drop(connection);
        let read = |row: JournalRow| {
            let header = serde_json::from_str::<Heading>(&row.event);
            Some((
                header
                    .inspect_err(|_| tracing::error!(%tenant, row.seq, "an entry that cannot be read is not sent"))
                    .ok()?,
                row,
            ))
        };
        let mut entries: Vec<_> = rows.into_iter().filter_map(read).collect();
        entries.retain(|(header, _)| target.types.is_empty() || target.types.contains(&header.kind));

        let mut reached = Delivery { seq: last, failures: 0, fault: None };
        for request in entries.chunks(if target.batch { BATCH } else { 1 }) {
            let unsent = request[0].1.seq - 1;
            if started.elapsed() > LEASE / 2 {
                reached.seq = unsent;
                break;
            }
            if let Err(fault) = self.exporter.send(&target, request).await {
                let failures = if request.as_ptr() == entries.as_ptr() { from.failures.saturating_add(1) } else { 1 };
                reached = Delivery { seq: unsent, failures, fault: Some(fault) };
                break;
            }
        }
        let pause = if reached.failures == 0 {
            Duration::ZERO
        } else {
            LONGEST_PAUSE.min(Duration::from_millis(250 << reached.failures.min(16)))
        };
        self.store.connect(tenant).await?.settle_delivery(id, &reached, pause).await.map(|()| Some(pause))
    }
}
