//! PostgreSQL and the embedding model on one machine, for `oml dev` and the tests. Both are fetched on first use.

mod cache;
mod install;
mod model;
mod postgres;
mod progress;

pub use install::Software;
pub use model::{model, reranker};
pub use postgres::Postgres;
