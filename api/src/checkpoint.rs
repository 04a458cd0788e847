//! A journal's size and root, as a signed note in the C2SP `tlog-checkpoint` format.

use base64::prelude::*;
use oml_domain::{Digest, Signer, TenantId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Client, ClientError, Items, crypto::sha256, journal::is_signature};

/// How a signed note says that a key is Ed25519.
const ED25519: u8 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Checkpoint {
    pub tenant: TenantId,
    /// How many entries it covers.
    pub size: u64,
    pub root: Digest,
    /// The signed note. Its origin and key name are `oml/TENANT`.
    pub note: String,
}

impl Checkpoint {
    pub fn new(tenant: TenantId, size: u64, root: Digest, signer: &Signer, sign: impl FnOnce(&str) -> Vec<u8>) -> Self {
        let mut checkpoint = Self { tenant, size, root, note: String::new() };
        checkpoint.note = checkpoint.note_with(signer, &sign(&checkpoint.text()));
        checkpoint
    }

    /// Whether the note says what the other fields do, under this signer's signature.
    pub fn is_signed_by(&self, signer: &Signer) -> bool {
        let last = self.note.trim_end().rsplit(' ').next().and_then(|word| BASE64_STANDARD.decode(word).ok());
        last.as_ref().and_then(|bytes| bytes.get(4..)).is_some_and(|signature| {
            self.note == self.note_with(signer, signature) && is_signature(signer, &self.text(), signature)
        })
    }

    fn origin(&self) -> String {
        format!("oml/{}", self.tenant)
    }

    fn text(&self) -> String {
        format!("{}\n{}\n{}\n", self.origin(), self.size, BASE64_STANDARD.encode(self.root.0))
    }

    fn note_with(&self, signer: &Signer, signature: &[u8]) -> String {
        let (name, key) = (self.origin(), BASE64_STANDARD.decode(&signer.public_key).unwrap_or_default());
        let key_id = sha256(&[name.as_bytes(), &[b'\n', ED25519], &key]);
        format!("{}\n\u{2014} {name} {}\n", self.text(), BASE64_STANDARD.encode([&key_id.0[..4], signature].concat()))
    }
}

/// Two sizes of the journal.
#[derive(Clone, Copy, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Sizes {
    pub from: u64,
    pub to: u64,
}

impl Client {
    /// The RFC 9162 proof that the journal at one size extends itself at another.
    pub async fn consistency(&self, sizes: Sizes) -> Result<Vec<Digest>, ClientError> {
        Ok(self.get::<Items<_>>("/v1/journal/consistency", &sizes).await?.items)
    }

    pub async fn checkpoint(&self) -> Result<Checkpoint, ClientError> {
        self.get("/v1/journal/checkpoint", &()).await
    }
}
