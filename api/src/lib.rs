//! Wire types, the key format and typed HTTP clients.

pub mod attachments;
pub mod authority;
pub mod brief;
pub mod bundle;
pub mod checkpoint;
mod client;
pub mod conflicts;
pub mod control;
pub mod crypto;
pub mod erasures;
pub mod graph;
pub mod internal;
pub mod journal;
mod key;
pub mod keys;
pub mod memories;
pub mod merkle;
mod page;
pub mod passages;
mod problem;
pub mod proposals;
pub mod recall;
pub mod reports;
pub mod retirement;
pub mod reviews;
pub mod server;
pub mod service;
pub mod simulations;
pub mod webhooks;
pub mod workareas;

pub use client::{Client, ClientError, IDEMPOTENCY_HEADER, SUBJECT_HEADER};
pub use key::ApiKey;
pub use page::{Empty, Items, Outcome, Page, Paging, Results};
pub use problem::Problem;

/// Many clients send null for what they mean to leave out.
fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    serde::Deserialize::deserialize(deserializer).map(Option::unwrap_or_default)
}
