//! What the target of a move fetches from the source.

use std::collections::BTreeMap;

use http::Method;
use oml_domain::{Epoch, FileId, Fingerprint, Seq, TenantId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Mark;
use crate::{Client, ClientError, Empty, journal::SignedEntry};

pub const KEY_PATH: &str = "/internal/v1/moves/key";
pub const PARCEL_PATH: &str = "/internal/v1/moves/parcel";
pub const RECEIPT_PATH: &str = "/internal/v1/moves/receipt";
pub const VECTORS_PATH: &str = "/internal/v1/moves/vectors";
pub const OBJECT_PATH: &str = "/internal/v1/moves/object";

/// Asks for the tenant's key. Bytes are in standard base64, here and below.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyRequest {
    pub tenant: TenantId,
    pub epoch: Epoch,
    /// An X25519 key that the target made for this request.
    pub public_key: String,
    /// By the target's signing key, which the control plane has named to the source.
    pub signature: String,
}

#[derive(Serialize, Deserialize)]
pub struct SealedKey {
    /// The version of the source's schema, in which its rows are sent.
    pub schema: i32,
    pub generation: i32,
    /// The tenant key, under HPKE.
    pub encapsulated: String,
    pub tenant_key: String,
    /// Under the tenant key, as it is stored.
    pub index_key: String,
}

/// Shows that the caller is the target of this attempt: the proof is keyed by the tenant's key.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ticket {
    pub tenant: TenantId,
    pub epoch: Epoch,
    pub proof: Fingerprint,
}

/// A place in the first pass over the side state.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Bookmark {
    pub table: usize,
    pub after: Uuid,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Want {
    Page(Bookmark),
    /// Side state that has changed and, once that is all sent, the journal after a position.
    Tail {
        after: Seq,
        tally: bool,
    },
}

/// The rows that a table now has under some ids, in the store's own text. An id with no row was deleted.
#[derive(Serialize, Deserialize)]
pub struct Rows {
    pub table: String,
    pub ids: Vec<Uuid>,
    pub rows: Vec<String>,
}

/// For each table, a digest of the tenant's rows.
pub type Tally = BTreeMap<String, String>;

/// All from one snapshot of the source, so that no entry comes before the content that it speaks of.
#[derive(Default, Serialize, Deserialize)]
pub struct Parcel {
    pub rows: Vec<Rows>,
    /// The next page, if there is one.
    pub next: Option<Bookmark>,
    /// The changes that `rows` cover. They are sent again until there is a receipt for them.
    pub changes: Vec<i64>,
    pub entries: Vec<SignedEntry>,
    pub head: Mark,
    /// Whether the target has all of the snapshot once it has this.
    pub is_last: bool,
    /// With the last parcel: how many passages lack a vector, and the tally if it was asked for.
    pub unembedded: u64,
    pub tally: Option<Tally>,
}

#[derive(Serialize, Deserialize)]
pub struct WantVectors {
    /// The embedder's fingerprint. A source with another sends nothing.
    pub space: String,
    pub docs: Vec<Seq>,
}

#[derive(Serialize, Deserialize)]
pub struct Vector {
    pub doc: Seq,
    pub passage: i32,
    /// Half-precision floats, little-endian.
    pub halves: String,
}

impl Client {
    pub async fn fetch_key(&self, request: &KeyRequest) -> Result<SealedKey, ClientError> {
        self.post(KEY_PATH, request).await
    }

    pub async fn fetch_parcel(&self, ticket: Ticket, want: Want) -> Result<Parcel, ClientError> {
        self.post(PARCEL_PATH, &(ticket, want)).await
    }

    pub async fn send_receipt(&self, ticket: Ticket, changes: &[i64]) -> Result<Empty, ClientError> {
        self.post(RECEIPT_PATH, &(ticket, changes)).await
    }

    pub async fn fetch_vectors(&self, ticket: Ticket, want: &WantVectors) -> Result<Vec<Vector>, ClientError> {
        self.post(VECTORS_PATH, &(ticket, want)).await
    }

    /// The answer's body is the object. It is a 404 if the source has deleted that.
    pub async fn fetch_object(&self, ticket: Ticket, file: FileId) -> Result<reqwest::Response, ClientError> {
        Self::send(self.request(Method::POST, OBJECT_PATH).json(&(ticket, file))).await
    }
}
