//! PostgreSQL and the embedding model on one machine, for `oml dev` and the tests. Both are fetched on first use.

mod cache;
mod install;
mod model;
mod postgres;
mod progress;
mod stand_ins;

pub use install::Software;
pub use model::{model, reranker};
pub use postgres::Postgres;
pub use stand_ins::{CLOUD_ENV, MINIO, MOTO, cloud_options, create_kms_key};
