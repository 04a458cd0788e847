//! What a cell needs from the world. An adapter sits behind each trait.

mod evidence;
mod exports;
mod files;
mod governance;
mod lake;
mod moves;
mod reads;
mod reports;
mod search;
mod store;
mod tenure;
mod vectors;
mod write;

use async_trait::async_trait;
pub use evidence::*;
pub use exports::*;
pub use files::*;
pub use governance::*;
pub use lake::*;
pub use moves::*;
use oml_domain::{TenantId, Timestamp};
pub use reads::*;
pub use reports::*;
pub use search::*;
pub use store::*;
pub use tenure::*;
pub use vectors::*;
pub use write::*;
use zeroize::Zeroizing;

use crate::Result;

pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        std::time::SystemTime::now().into()
    }
}

/// The root key. What it wraps is bound to one tenant.
#[async_trait]
pub trait Kms: Send + Sync {
    async fn wrap(&self, tenant: TenantId, key: &[u8]) -> Result<Vec<u8>>;
    async fn unwrap(&self, tenant: TenantId, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>>;
}

/// Turns text into vectors of unit length.
pub trait Embedder: Send + Sync {
    /// Names the vector space. Vectors of two spaces are never compared.
    fn fingerprint(&self) -> &str;
    /// Blocks.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>>;
    /// A rough vector for a query's words and their weights, if there is a way to one that costs next to nothing.
    fn sketch(&self, _words: &[(&str, f32)]) -> Option<Vec<f32>> {
        None
    }
    /// How many queries it can embed side by side.
    fn at_once(&self) -> usize {
        std::thread::available_parallelism().map_or(1, std::num::NonZero::get)
    }
}

/// Reads a query together with each passage.
#[async_trait]
pub trait Reranker: Send + Sync {
    /// How well each passage answers, from 0 to 1.
    async fn scores(&self, query: String, passages: Vec<String>) -> Result<Vec<f32>>;
}
