//! Rotating a tenant's key: start a new generation, wrap everything under it in steps, destroy the old.
//!
//! The old key is never wrapped under the new one, or a later backup would open an earlier one.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use oml_api::{Empty, erasures::Rotated};
use oml_domain::{Actor, Event, Permit, Refusal, TenantId, can};
use uuid::Uuid;

use crate::{
    Cell, Result, Session,
    commit::{Command, Submission, Work},
    keys::Generation,
    ports::Wrapped,
};

const STEP: usize = 1000;
/// Time for the requests that began under the old key to end, since they cannot open what is wrapped under the new.
const SETTLE: Duration = Duration::from_secs(1);

impl Session<can::Oversee> {
    /// Returns once the old key is destroyed.
    pub async fn rotate_tenant_key(&self) -> Result<Rotated> {
        let next = Generation::generate(&*self.cell.keyrings.kms, self.tenant).await?;
        let generation = self.submission("rotate tenant key", &())?.one(Begin(next)).await?;
        let (cell, tenant) = (self.cell.clone(), self.tenant);
        tokio::spawn(async move { cell.finish_rotation(tenant, generation).await }).await??;
        Ok(Rotated { generation })
    }
}

impl Cell {
    /// Wraps everything under at least this generation, and destroys those before it. It can be repeated from any point.
    pub(super) async fn finish_rotation(self: &Arc<Self>, tenant: TenantId, generation: i32) -> Result<()> {
        tokio::time::sleep(SETTLE).await;
        let submission = || Submission::new(self.clone(), tenant, Actor::System);
        for what in Wrapped::STORED {
            let mut after = Some(Uuid::nil());
            while let Some(from) = after {
                after = submission().one(Rewrap { what, after: from }).await?;
            }
        }
        submission().one(Retire(generation - 1)).await.map(drop)
    }
}

struct Begin(Generation);

#[async_trait]
impl Command for Begin {
    type By = Permit<can::Oversee>;
    type Receipt = i32;

    async fn run(self, work: &mut Work, _: &Self::By) -> Result<i32> {
        if work.head().transit.is_some() {
            return Err(Refusal::wrong_state("The tenant is moving to another cell. Rotate its key afterwards.").into());
        }
        let (keyring, keys) = work.keyring().next(self.0);
        work.store().await?.add_keys(&keys).await?;
        work.use_keyring(keyring);
        work.record([Event::TenantKeyRotated { generation: keys.generation }])?;
        Ok(keys.generation)
    }
}

struct Rewrap {
    what: Wrapped,
    after: Uuid,
}

#[async_trait]
impl Command for Rewrap {
    type By = Actor;
    /// Where the next step starts.
    type Receipt = Option<Uuid>;

    async fn run(self, work: &mut Work, _: &Actor) -> Result<Option<Uuid>> {
        let keyring = work.keyring().clone();
        let store = work.store().await?;
        let rows = store.wrapped(self.what, self.after, STEP).await?;
        let rows = rows
            .into_iter()
            .map(|(id, old)| Ok((id, keyring.rewrap(self.what, id, old)?)))
            .collect::<Result<Vec<_>>>()?;
        store.rewrap(self.what, &rows).await?;
        Ok(rows.last().filter(|_| rows.len() == STEP).map(|(id, _)| *id))
    }
}

struct Retire(i32);

#[async_trait]
impl Command for Retire {
    type By = Actor;
    type Receipt = Empty;

    async fn run(self, work: &mut Work, _: &Actor) -> Result<Empty> {
        if work.directory().tenant().is_some_and(|tenant| tenant.oldest_key <= self.0) {
            work.store().await?.destroy_keys(self.0).await?;
            work.record([Event::TenantKeyRetired { generation: self.0 }])?;
        }
        Ok(Empty {})
    }
}
