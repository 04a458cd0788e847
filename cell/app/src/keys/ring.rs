//! A tenant's keys in use: wrapping data keys, and blinding the index.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::hmac;
use oml_domain::{Blind, Claim, Digest, Envelope, Fingerprint, Labels, MemoryId, Seq, TenantId};
use serde::Serialize;
use uuid::Uuid;

use super::{Cipher, DataKey, Secret};
use crate::{
    Error, Result,
    ports::{Content, Kms, SealedName, WrappedKeys},
};

const INDEX_KEY: &str = "index key";
const DATA_KEY: &str = "data key";
const NAME: &str = "name";

pub struct Keyring {
    pub generation: i32,
    tenant: TenantId,
    cipher: Cipher,
    index: hmac::Key,
}

impl Keyring {
    /// A new tenant's keys.
    pub async fn generate(kms: &dyn Kms, tenant: TenantId) -> Result<WrappedKeys> {
        let secret = Secret::generate();
        let index_key = Cipher::new(&secret, tenant).seal(INDEX_KEY, Uuid::nil(), Secret::generate().expose());
        Ok(WrappedKeys { generation: 1, tenant_key: kms.wrap(tenant, secret.expose()).await?, index_key })
    }

    async fn unwrap(kms: &dyn Kms, tenant: TenantId, keys: WrappedKeys) -> Result<Self> {
        let cipher = Cipher::new(&Secret::from_bytes(&kms.unwrap(tenant, &keys.tenant_key).await?)?, tenant);
        let index = Secret::from_bytes(&cipher.open(INDEX_KEY, Uuid::nil(), &keys.index_key)?)?.mac();
        Ok(Self { generation: keys.generation, tenant, cipher, index })
    }

    /// Seals a claim under a new data key. Also gives the commitment to it.
    pub fn seal(&self, memory: MemoryId, claim: &Claim) -> Result<(Content, Digest)> {
        let secret = Secret::generate();
        let wrapped_key = self.cipher.seal(DATA_KEY, memory.uuid(), secret.expose());
        let (sealed, commitment) = DataKey::new(secret, self.tenant, memory).seal_claim(claim)?;
        Ok((Content { wrapped_key, sealed }, commitment))
    }

    pub fn data_key(&self, memory: MemoryId, content: &Content) -> Result<DataKey> {
        let secret = Secret::from_bytes(&self.cipher.open(DATA_KEY, memory.uuid(), &content.wrapped_key)?)?;
        Ok(DataKey::new(secret, self.tenant, memory))
    }

    pub fn open(&self, memory: MemoryId, content: &Content) -> Result<Claim> {
        self.data_key(memory, content)?.open_claim(&content.sealed)
    }

    pub fn seal_name(&self, id: Uuid, seq: Seq, name: &str) -> SealedName {
        SealedName { id, seq, sealed: self.cipher.seal(NAME, id, name.as_bytes()) }
    }

    pub fn open_name(&self, name: &SealedName) -> Result<String> {
        String::from_utf8(self.cipher.open(NAME, name.id, &name.sealed)?.to_vec()).map_err(Error::broken)
    }

    fn hash(&self, purpose: &str, value: &[u8]) -> u128 {
        let mut context = hmac::Context::with_key(&self.index);
        [purpose.as_bytes(), b"\0", value].iter().for_each(|part| context.update(part));
        let mut first = [0; 16];
        first.copy_from_slice(&context.sign().as_ref()[..16]);
        u128::from_be_bytes(first)
    }

    fn blind(&self, purpose: &str, value: &str) -> Blind {
        match self.hash(purpose, value.as_bytes()) as i64 {
            // Zero is taken, for "none".
            0 => Blind(1),
            hash => Blind(hash),
        }
    }

    pub fn term(&self, term: &str) -> Blind {
        self.blind("term", term)
    }

    pub fn facets(&self, facets: &[String]) -> Vec<Blind> {
        facets.iter().map(|facet| self.blind("facet", facet)).collect()
    }

    pub fn subject(&self, subject: Option<&str>) -> Blind {
        subject.map_or(Blind::NONE, |subject| self.blind("subject", subject))
    }

    pub fn fingerprint(&self, purpose: &str, value: &impl Serialize) -> Result<Fingerprint> {
        Ok(Uuid::from_u128(self.hash(purpose, &serde_json::to_vec(value)?)))
    }

    pub fn chain(&self, subject: Option<&str>, key: &str) -> Result<Fingerprint> {
        self.fingerprint("chain", &(subject, key))
    }

    pub fn labels(&self, claim: &Claim, envelope: &Envelope) -> Result<Labels> {
        let subject = claim.subject.as_deref();
        Ok(Labels {
            subject: self.subject(subject),
            fingerprint: self.fingerprint("claim", &claim.identity(envelope))?,
            chain: claim.key.as_deref().map(|key| self.chain(subject, key)).transpose()?,
        })
    }
}

/// How long an unwrapped tenant key stays in memory.
const KEPT_FOR: Duration = Duration::from_secs(15 * 60);

/// Unwrapped tenant keys, so that a request seldom waits for the root key. Data keys are never kept.
pub struct Keyrings {
    pub kms: Arc<dyn Kms>,
    cache: moka::sync::Cache<TenantId, Arc<Keyring>>,
}

impl Keyrings {
    pub fn new(kms: Arc<dyn Kms>) -> Self {
        Self { kms, cache: moka::sync::Cache::builder().time_to_live(KEPT_FOR).build() }
    }

    /// The tenant's keys of at least this generation. `stored` is awaited only if they are not in memory.
    pub async fn get(
        &self,
        tenant: TenantId,
        generation: i32,
        stored: impl Future<Output = Result<WrappedKeys>>,
    ) -> Result<Arc<Keyring>> {
        if let Some(keyring) = self.cache.get(&tenant).filter(|keyring| keyring.generation == generation) {
            return Ok(keyring);
        }
        let keyring = Arc::new(Keyring::unwrap(&*self.kms, tenant, stored.await?).await?);
        self.cache.insert(tenant, keyring.clone());
        Ok(keyring)
    }
}
