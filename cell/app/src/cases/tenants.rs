//! What the control plane orders.

use std::sync::Arc;

use async_trait::async_trait;
use oml_api::{Empty, internal::Provision};
use oml_domain::{Actor, Event, Signer, TenantId};
use uuid::Uuid;

use crate::{
    Cell, Result,
    commit::{Command, Submission, Work},
    keys::Generation,
};

/// The principal of a tenant's first key.
const FIRST_ADMIN: &str = "admin";

impl Cell {
    /// Starts a tenant's journal. Repeating it, or any part of it, changes nothing.
    pub async fn provision(self: &Arc<Self>, order: Provision) -> Result<Empty> {
        let keys = Generation::generate(&*self.keyrings.kms, order.tenant).await?.first(order.tenant);
        self.store.found(order.tenant, order.epoch, &keys).await?;
        let submission = Submission::new(self.clone(), order.tenant, Actor::Operator { key: order.operator });
        submission.one(Found(order, self.signing_key.signer().clone())).await
    }

    /// Makes a tenant's projections and indexes again, in one transaction. Its writes wait meanwhile; its reads do not.
    pub async fn rebuild(self: &Arc<Self>, tenant: TenantId) -> Result<Empty> {
        Work::rebuild_alone(self.clone(), tenant).await.map(|()| Empty {})
    }
}

struct Found(Provision, Signer);

#[async_trait]
impl Command for Found {
    type By = Actor;
    type Receipt = Empty;

    async fn run(self, work: &mut Work, _: &Actor) -> Result<Empty> {
        let Self(order, signer) = self;
        if work.directory().tenant().is_none() {
            let admin = Uuid::new_v4().into();
            work.record(Event::founding(
                order.name,
                signer,
                (order.admin_key, order.admin_key_hash, admin),
                work.now(),
            ))?;
            work.keep_principal(admin, FIRST_ADMIN);
        }
        Ok(Empty {})
    }
}
