//! The signed journal, and a tenant's status.

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::prelude::*;
use oml_domain::{Digest, Epoch, Name, Seq, Signer};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Client, ClientError, Items, Page, crypto::sha256};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SignedEntry {
    pub seq: Seq,
    /// The entry's JSON text, exactly as signed.
    pub event: String,
    /// Ed25519 over that text, in standard base64.
    pub signature: String,
}

impl SignedEntry {
    pub fn is_signed_by(&self, signer: &Signer) -> bool {
        BASE64_STANDARD.decode(&self.signature).is_ok_and(|signature| is_signature(signer, &self.event, &signature))
    }
}

pub fn is_signature(signer: &Signer, text: &str, signature: &[u8]) -> bool {
    let key = BASE64_STANDARD.decode(&signer.public_key);
    key.is_ok_and(|key| UnparsedPublicKey::new(&ED25519, key).verify(text.as_bytes(), signature).is_ok())
}

/// The signer whose public key this is, in standard base64.
pub fn parse_signer(public_key: &str) -> Option<Signer> {
    BASE64_STANDARD.decode(public_key).ok().filter(|key| key.len() == 32).map(|key| signer_of(&key))
}

/// An entry's hash: the next entry's `prev`, and its RFC 9162 leaf hash.
pub fn entry_hash(event: &str) -> Digest {
    sha256(&[&[0], event.as_bytes()])
}

/// The signer that has this Ed25519 public key.
pub fn signer_of(public_key: &[u8]) -> Signer {
    let mut id = [0; 16];
    id.copy_from_slice(&sha256(&[public_key]).0[..16]);
    Signer { id: uuid::Uuid::from_bytes(id).into(), public_key: BASE64_STANDARD.encode(public_key) }
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct JournalQuery {
    /// Start after this position. `cursor` is another name for it.
    #[serde(alias = "cursor")]
    pub after: Option<Seq>,
    /// 100 by default, 1,000 at most.
    pub limit: Option<usize>,
}

/// A tenant's figures as of the request. Counts cover the workareas that the key reaches.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TenantStatus {
    pub tenant: Name,
    pub epoch: Epoch,
    /// The position of the journal's last entry.
    pub journal_seq: Seq,
    /// Memories that await review.
    pub held: u64,
    /// Passages that can be found by their words, but not yet by meaning.
    pub index_pending: u64,
    /// Journal entries that the lake has yet to take.
    pub lake_pending: u64,
    /// For how many seconds the oldest of them has waited.
    pub lake_lag_seconds: f64,
    /// Rows that could not be written to the lake, and are left out of it.
    pub lake_set_aside: u64,
}

impl Client {
    pub async fn journal(&self, query: &JournalQuery) -> Result<Page<SignedEntry>, ClientError> {
        self.get("/v1/journal", query).await
    }

    pub async fn signers(&self) -> Result<Vec<Signer>, ClientError> {
        Ok(self.get::<Items<_>>("/v1/journal/signers", &()).await?.items)
    }

    pub async fn status(&self) -> Result<TenantStatus, ClientError> {
        self.get("/v1/status", &()).await
    }
}
