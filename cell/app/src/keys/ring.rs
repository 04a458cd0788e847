//! A tenant's keys in use: wrapping data keys, and blinding the index.

use std::sync::Arc;

use aws_lc_rs::hmac;
use oml_domain::{
    Blind, Claim, Digest, Envelope, Fingerprint, Labels, MemoryId, TenantId, attachment::FileDigest, recall,
};
use serde::Serialize;
use uuid::Uuid;
use zeroize::Zeroizing;

use super::{Cipher, DataKey, FileKey, Secret};
use crate::{
    Error, Result,
    ports::{Content, Kms, SealedName, Upload, Wrapped, WrappedKeys},
};

const INDEX_KEY: &str = "index key";

impl Wrapped {
    fn purpose(self) -> &'static str {
        match self {
            Self::DataKey => "data key",
            Self::FileKey => "file key",
            Self::Name => "name",
            Self::Aside => "side record",
        }
    }
}

/// A new tenant key, bare and under the root key.
pub struct Generation(Secret, Vec<u8>);

impl Generation {
    pub async fn generate(kms: &dyn Kms, tenant: TenantId) -> Result<Self> {
        let secret = Secret::generate();
        kms.wrap(tenant, secret.expose()).await.map(|wrapped| Self(secret, wrapped))
    }

    fn stored(self, tenant: TenantId, generation: i32, index_key: &Secret) -> (Cipher, WrappedKeys) {
        let cipher = Cipher::new(&self.0, tenant);
        let index_key = cipher.seal(INDEX_KEY, Uuid::nil(), index_key.expose());
        (cipher, WrappedKeys { generation, tenant_key: self.1, index_key })
    }

    /// A new tenant's keys.
    pub fn first(self, tenant: TenantId) -> WrappedKeys {
        self.stored(tenant, 1, &Secret::generate()).1
    }
}

pub struct Keyring {
    /// The one that wraps.
    pub generation: i32,
    tenant: TenantId,
    cipher: Arc<Cipher>,
    /// The generations before it that may still have something under them.
    older: Vec<(i32, Arc<Cipher>)>,
    /// It stays the same through rotations, so that the index does too.
    index_key: Secret,
    index: hmac::Key,
}

impl Keyring {
    pub(super) async fn load(kms: &dyn Kms, tenant: TenantId, stored: &[WrappedKeys]) -> Result<Self> {
        let mut older = Vec::new();
        for keys in stored {
            older.push((
                keys.generation,
                Arc::new(Cipher::new(&Secret::from_bytes(&kms.unwrap(tenant, &keys.tenant_key).await?)?, tenant)),
            ));
        }
        let ((generation, cipher), newest) =
            older.pop().zip(stored.last()).ok_or_else(|| Error::broken("the tenant has no key"))?;
        let index_key = Secret::from_bytes(&cipher.open(INDEX_KEY, Uuid::nil(), &newest.index_key)?)?;
        Ok(Self { generation, tenant, cipher, older, index: index_key.mac(), index_key })
    }

    /// The keyring after a rotation, and what to store of it.
    pub fn next(&self, new: Generation) -> (Self, WrappedKeys) {
        let (generation, index_key) = (self.generation + 1, self.index_key.clone());
        let (cipher, stored) = new.stored(self.tenant, generation, &index_key);
        let older = self.older.iter().cloned().chain([(self.generation, self.cipher.clone())]).collect();
        (
            Self { generation, tenant: self.tenant, cipher: cipher.into(), older, index: index_key.mac(), index_key },
            stored,
        )
    }

    /// The generation, in four bytes, and then a sealed record.
    pub fn wrap(&self, what: Wrapped, id: Uuid, plain: &[u8]) -> Vec<u8> {
        [&self.generation.to_be_bytes()[..], &self.cipher.seal(what.purpose(), id, plain)].concat()
    }

    pub fn unwrap(&self, what: Wrapped, id: Uuid, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let (generation, record) =
            wrapped.split_first_chunk().ok_or_else(|| Error::broken("a wrapped record is cut short"))?;
        let generation = i32::from_be_bytes(*generation);
        let older = self.older.iter().find(|(older, _)| *older == generation).map(|(_, cipher)| cipher);
        let cipher = older.or((generation == self.generation).then_some(&self.cipher));
        // A request can outlast the keyring that it began with.
        let cipher = cipher
            .ok_or_else(|| Error::Unavailable(format!("generation {generation} of the tenant key is not at hand")))?;
        cipher.open(what.purpose(), id, record)
    }

    /// The same record, under the newest generation.
    pub fn rewrap(&self, what: Wrapped, id: Uuid, wrapped: Vec<u8>) -> Result<Vec<u8>> {
        if wrapped.starts_with(&self.generation.to_be_bytes()) {
            return Ok(wrapped);
        }
        Ok(self.wrap(what, id, &self.unwrap(what, id, &wrapped)?))
    }

    /// Seals a claim and the keys of its files under a new data key. Also gives the commitment to it.
    pub fn seal<'a>(
        &self,
        memory: MemoryId,
        claim: &Claim,
        files: impl Iterator<Item = &'a FileKey>,
    ) -> Result<(Content, Digest)> {
        let secret = Secret::generate();
        let wrapped_key = self.wrap(Wrapped::DataKey, memory.uuid(), secret.expose());
        let (sealed, commitment) = DataKey::new(secret, self.tenant, memory).seal(claim, files)?;
        Ok((Content { wrapped_key, sealed }, commitment))
    }

    pub fn data_key(&self, memory: MemoryId, content: &Content) -> Result<DataKey> {
        let secret = Secret::from_bytes(&self.unwrap(Wrapped::DataKey, memory.uuid(), &content.wrapped_key)?)?;
        Ok(DataKey::new(secret, self.tenant, memory))
    }

    pub fn open(&self, memory: MemoryId, content: &Content) -> Result<Claim> {
        Ok(self.data_key(memory, content)?.open(&content.sealed)?.0)
    }

    pub fn wrap_file_key(&self, key: &FileKey) -> Vec<u8> {
        self.wrap(Wrapped::FileKey, key.file.uuid(), key.secret.expose())
    }

    pub fn file_key(&self, upload: &Upload) -> Result<FileKey> {
        let secret = Secret::from_bytes(&self.unwrap(Wrapped::FileKey, upload.file.uuid(), &upload.wrapped_key)?)?;
        Ok(FileKey::new(secret, self.tenant, upload.file))
    }

    pub fn open_name(&self, name: &SealedName) -> Result<Option<String>> {
        let open = |sealed: &Vec<u8>| {
            String::from_utf8(self.unwrap(Wrapped::Name, name.id, sealed)?.to_vec()).map_err(Error::broken)
        };
        name.sealed.as_ref().map(open).transpose()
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

    pub fn facet(&self, facet: &str) -> Blind {
        self.blind("facet", facet)
    }

    pub fn traits(&self, claim: &Claim, envelope: &Envelope) -> recall::Traits {
        let subject = self.subject(claim.subject.as_deref());
        recall::traits(claim, envelope, subject, |term| self.term(term), |facet| self.facet(facet))
    }

    pub fn subject(&self, subject: Option<&str>) -> Blind {
        subject.map_or(Blind::NONE, |subject| self.blind("subject", subject))
    }

    pub fn fingerprint(&self, purpose: &str, value: &impl Serialize) -> Result<Fingerprint> {
        Ok(Uuid::from_u128(self.hash(purpose, &serde_json::to_vec(value)?)))
    }

    pub fn file(&self, digest: FileDigest) -> Result<Fingerprint> {
        self.fingerprint("file", &digest)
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
