//! Wire types, the key format and typed HTTP clients.

mod client;
pub mod control;
pub mod crypto;
pub mod internal;
mod key;
mod page;
mod problem;
pub mod server;

pub use client::{Client, ClientError, IDEMPOTENCY_HEADER, SUBJECT_HEADER};
pub use key::ApiKey;
pub use page::{Outcome, Page, Paging, Results};
pub use problem::Problem;
