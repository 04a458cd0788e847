//! Unwrapped tenant keys, so that a request seldom waits for the root key. Data keys are never kept.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use moka::ops::compute::Op;
use oml_domain::TenantId;
use tokio::time::Instant;

use super::Keyring;
use crate::{
    Result,
    ports::{Kms, WrappedKeys},
};

/// How long a key stays in memory after the root key last opened it.
const KEPT_FOR: Duration = Duration::from_secs(60 * 60);
/// A key that is in use is opened again this often, in the background. So it outlasts most of an hour without the KMS.
const RENEW_EVERY: Duration = Duration::from_secs(5 * 60);

struct Cached {
    keyring: Arc<Keyring>,
    stored: Vec<WrappedKeys>,
    renew_at: Mutex<Instant>,
}

impl Cached {
    fn is_due(&self) -> bool {
        let (mut at, now) = (self.renew_at.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        now >= *at && std::mem::replace(&mut *at, now + RENEW_EVERY) <= now
    }
}

pub struct Keyrings {
    pub kms: Arc<dyn Kms>,
    cache: moka::sync::Cache<TenantId, Arc<Cached>>,
}

impl Keyrings {
    pub fn new(kms: Arc<dyn Kms>) -> Self {
        Self { kms, cache: moka::sync::Cache::builder().time_to_live(KEPT_FOR).build() }
    }

    pub fn forget(&self, tenant: TenantId) {
        self.cache.invalidate(&tenant);
    }

    /// The tenant's keys as of this generation. `stored` is awaited only if they are not in memory.
    pub async fn get(
        &self,
        tenant: TenantId,
        generation: i32,
        stored: impl Future<Output = Result<Vec<WrappedKeys>>>,
    ) -> Result<Arc<Keyring>> {
        if let Some(cached) = self.cache.get(&tenant).filter(|cached| cached.keyring.generation == generation) {
            if cached.is_due() {
                self.renew(tenant, cached.clone());
            }
            return Ok(cached.keyring.clone());
        }
        let stored = stored.await?;
        let keyring = Arc::new(Keyring::load(&*self.kms, tenant, &stored).await?);
        let cached = Cached { keyring: keyring.clone(), stored, renew_at: Mutex::new(Instant::now() + RENEW_EVERY) };
        self.cache.insert(tenant, cached.into());
        Ok(keyring)
    }

    fn renew(&self, tenant: TenantId, cached: Arc<Cached>) {
        // Older generations are destroyed soon after a rotation, and must not stay in memory for good.
        if cached.stored.len() > 1 {
            return;
        }
        let (kms, cache) = (self.kms.clone(), self.cache.clone());
        tokio::spawn(async move {
            match Keyring::load(&*kms, tenant, &cached.stored).await {
                Ok(_) => drop(cache.entry(tenant).and_compute_with(|now| match now {
                    Some(now) if Arc::ptr_eq(now.value(), &cached) => Op::Put(cached),
                    _ => Op::Nop,
                })),
                Err(error) => tracing::warn!(%tenant, %error, "the root key did not renew a tenant's key"),
            }
        });
    }
}
