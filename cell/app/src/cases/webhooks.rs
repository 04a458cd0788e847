//! Adding, listing and removing webhooks.

use async_trait::async_trait;
use oml_api::{
    Empty,
    webhooks::{NewWebhook, Webhook},
};
use oml_domain::{Event, Permit, Refusal, WebhookId, can, webhook};
use uuid::Uuid;

use crate::{
    Result, Session,
    commit::{Command, Work},
    ports::{Delivery, Target},
};

/// A misspelt type would send nothing, and say nothing.
fn check_type(kind: &str) -> Result<(), Refusal> {
    match serde_json::from_value::<Event>(serde_json::json!({"type": kind})) {
        Err(error) if error.to_string().starts_with("unknown variant") => {
            Err(Refusal::invalid(format!("`types`: {error}.")))
        }
        _ => Ok(()),
    }
}

impl Session<can::Oversee> {
    pub async fn add_webhook(&self, mut request: NewWebhook) -> Result<Webhook> {
        request.types.sort_unstable();
        request.types.dedup();
        request.types.iter().try_for_each(|kind| check_type(kind))?;
        let (submission, id) = (self.submission("add webhook", &request)?, WebhookId::from(Uuid::now_v7()));
        let NewWebhook { url, types, batch } = request;
        let secret = self.cell.exporter.admit(&url)?;
        let added = submission.one(Add(id, Target { url, secret: secret.clone(), types, batch })).await?;
        let webhook =
            self.refreshed().await?.webhook(added).await?.ok_or_else(|| Refusal::not_found("such webhook any more"))?;
        Ok(Webhook { secret: (added == id).then_some(secret), ..webhook })
    }

    pub async fn webhooks(&self) -> Result<Vec<Webhook>> {
        let mut webhooks = Vec::new();
        for id in self.directory().webhooks() {
            webhooks.extend(self.webhook(id).await?);
        }
        Ok(webhooks)
    }

    async fn webhook(&self, id: WebhookId) -> Result<Option<Webhook>> {
        let connection = self.connect().await?;
        let found = Target::load(&*connection, &self.keyring, id).await?.zip(connection.delivery(id).await?);
        Ok(found.map(|(Target { url, types, batch, .. }, Delivery { seq, fault, .. })| Webhook {
            id,
            url,
            types,
            batch,
            delivered: seq,
            fault,
            secret: None,
        }))
    }

    pub async fn remove_webhook(&self, id: WebhookId) -> Result<Empty> {
        self.submission("remove webhook", &id)?.one(Remove(id)).await
    }
}

struct Add(WebhookId, Target);

#[async_trait]
impl Command for Add {
    type By = Permit<can::Oversee>;
    type Receipt = WebhookId;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<WebhookId> {
        let seq = work.record([webhook::add(work.directory(), permit, self.0)?])?;
        work.keep_aside(self.0.uuid(), &self.1)?;
        work.store().await?.start_delivery(self.0, seq - 1).await.map(|()| self.0)
    }
}

struct Remove(WebhookId);

#[async_trait]
impl Command for Remove {
    type By = Permit<can::Oversee>;
    type Receipt = Empty;
    const WITHDRAWS: bool = true;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Empty> {
        work.record([webhook::remove(work.directory(), permit, self.0)?])?;
        work.keep_aside(self.0.uuid(), &None::<Target>)?;
        work.store().await?.end_delivery(self.0).await.map(|()| Empty {})
    }
}
