//! Sending a journal out as it grows, and the store's record of how far that has come.

use std::time::Duration;

use async_trait::async_trait;
use oml_domain::{Refusal, Seq, WebhookId};
use serde::{Deserialize, Serialize};

use super::{Heading, JournalRow};
use crate::Result;

/// Where a journal is sent. It is stored under the tenant's key.
#[derive(Serialize, Deserialize)]
pub struct Target {
    pub url: String,
    pub secret: String,
    /// Empty for all.
    pub types: Vec<String>,
    pub batch: bool,
}

#[async_trait]
pub trait Exporter: Send + Sync {
    /// Refuses a URL that the operator does not allow, and else gives a new secret for it.
    fn admit(&self, url: &str) -> Result<String, Refusal>;

    /// Sends one entry, or several to a target that takes batches. The error is for the tenant's admin to read.
    async fn send(&self, target: &Target, entries: &[(Heading, JournalRow)]) -> Result<(), String>;
}

pub struct Delivery {
    /// All up to here is delivered.
    pub seq: Seq,
    /// How many tries in a row have failed, and why the last did.
    pub failures: i32,
    pub fault: Option<String>,
}

#[async_trait]
pub trait Exports: Send + Sync {
    /// The position up to which the lake has taken the journal.
    async fn in_lake(&self) -> Result<Seq>;

    async fn start_delivery(&self, id: WebhookId, after: Seq) -> Result<()>;
    async fn end_delivery(&self, id: WebhookId) -> Result<()>;
    async fn delivery(&self, id: WebhookId) -> Result<Option<Delivery>>;

    /// `None` if it has reached `head`, or is leased or paused.
    async fn lease_delivery(&self, id: WebhookId, head: Seq, term: Duration) -> Result<Option<Delivery>>;

    /// Ends the lease.
    async fn settle_delivery(&self, id: WebhookId, reached: &Delivery, pause: Duration) -> Result<()>;
}
