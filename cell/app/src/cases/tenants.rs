//! What the control plane orders.

use std::sync::Arc;

use async_trait::async_trait;
use oml_api::{Empty, internal::Provision};
use oml_domain::{Actor, Event, Signer};
use uuid::Uuid;

use crate::{
    Cell, Result,
    commit::{Command, Submission, Work},
    keys::Keyring,
};

/// The principal of a tenant's first key.
const FIRST_ADMIN: &str = "admin";

impl Cell {
    /// Starts a tenant's journal. Repeating it, or any part of it, changes nothing.
    pub async fn provision(self: &Arc<Self>, order: Provision) -> Result<Empty> {
        let keys = Keyring::generate(&*self.keyrings.kms, order.tenant).await?;
        self.store.found(order.tenant, order.epoch, &keys).await?;
        let submission = Submission::new(self.clone(), order.tenant, Actor::Operator { key: order.operator });
        submission.one(Found(order, self.signing_key.signer().clone())).await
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
            work.keep_name(admin, FIRST_ADMIN);
        }
        Ok(Empty {})
    }
}
