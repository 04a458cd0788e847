//! Webhooks: a tenant's journal, sent as it grows.

use oml_domain::{Seq, WebhookId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, Empty, Items};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    /// At an origin that the cell's operator allows.
    pub url: String,
    /// The types of entry to send, such as `memory.held`. Left out or empty, all are sent.
    #[serde(default, deserialize_with = "crate::null_as_default")]
    #[schema(nullable)]
    pub types: Vec<String>,
    /// Whether to send up to 100 events in a request, as a CloudEvents batch.
    #[serde(default, deserialize_with = "crate::null_as_default")]
    #[schema(nullable)]
    pub batch: bool,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Webhook {
    pub id: WebhookId,
    pub url: String,
    pub types: Vec<String>,
    pub batch: bool,
    /// The journal position up to which all is delivered.
    pub delivered: Seq,
    /// Why the last try failed, or null if it did not.
    pub fault: Option<String>,
    /// What its requests are signed with. Only the answer to adding it has this.
    pub secret: Option<String>,
}

impl Client {
    pub async fn add_webhook(&self, webhook: &NewWebhook) -> Result<Webhook, ClientError> {
        self.post("/v1/webhooks", webhook).await
    }

    pub async fn webhooks(&self) -> Result<Vec<Webhook>, ClientError> {
        Ok(self.get::<Items<_>>("/v1/webhooks", &()).await?.items)
    }

    pub async fn remove_webhook(&self, id: WebhookId) -> Result<Empty, ClientError> {
        self.post(&format!("/v1/webhooks/{id}/remove"), &Empty {}).await
    }
}
