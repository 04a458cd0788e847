//! Erasure, its certificate, and the rotation that puts backups out of reach.

use oml_domain::{ErasureId, MemoryId, Name, ProposalId, Seq, SignerId, TenantId, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, Empty, null_as_default};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Erase {
    /// Sealed under the tenant's key, so that it outlives the memory.
    pub reason: String,
    /// Erase what derives from it too, rather than demote that.
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub cascade: bool,
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub dry_run: bool,
}

/// Give exactly one of `subject`, `workarea`, `author` and `principal`. It covers every state and every simulation.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewErasure {
    pub subject: Option<String>,
    /// This workarea and those below it.
    pub workarea: Option<Name>,
    /// A principal's name, or the id of one of its keys: all that it wrote.
    pub author: Option<String>,
    /// A principal's name: the name itself. Its keys are revoked and its held work is rejected.
    pub principal: Option<String>,
    pub reason: String,
    /// Only count.
    pub dry_run: bool,
    /// Erase what derives from them too, rather than demote that.
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub cascade: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErasureState {
    DryRun,
    /// It waits for a second identity.
    Proposed,
    Running,
    Done,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Erased {
    /// Null for a dry run.
    pub id: Option<ErasureId>,
    pub state: ErasureState,
    /// How many memories were erased, or would be.
    pub count: u64,
    /// What derives from them, and so was taken out of service, or would be.
    pub demoted: Vec<MemoryId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<ProposalId>,
}

/// What an erasure has reached, as of `issued_at`.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Statement {
    /// The version of this format.
    pub certificate: u32,
    pub tenant: TenantId,
    pub id: ErasureId,
    pub state: ErasureState,
    /// In words, what was erased.
    pub of: String,
    pub reason: String,
    pub cascade: bool,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub issued_at: Timestamp,
    pub count: u64,
    pub erased: Vec<MemoryId>,
    pub demoted: Vec<MemoryId>,
    /// The journal entries that record it.
    pub entries: Vec<Seq>,
    pub copies: Vec<CopyClass>,
    pub signer: SignerId,
}

/// One class of copy, and what has become of it.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CopyClass {
    pub class: String,
    pub state: CopyState,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CopyState {
    Destroyed,
    /// The cell is still working on it.
    Pending,
    /// It goes by itself after a time.
    Expiring,
    /// It is beyond the cell's reach: an operator must act.
    Outstanding,
    /// It is kept on purpose, and holds no content.
    Retained,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Certificate {
    #[serde(flatten)]
    pub statement: Statement,
    /// The fields above as JSON text, exactly as signed.
    pub signed: String,
    /// Ed25519 over that text by the journal's signer, in standard base64.
    pub signature: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Rotated {
    /// The generation of the tenant key that now wraps everything.
    pub generation: i32,
}

impl Client {
    pub async fn erase(&self, id: MemoryId, request: &Erase) -> Result<Erased, ClientError> {
        self.post(&format!("/v1/memories/{id}/erase"), request).await
    }

    pub async fn erase_all(&self, request: &NewErasure) -> Result<Erased, ClientError> {
        self.post("/v1/erasures", request).await
    }

    pub async fn certificate(&self, id: ErasureId) -> Result<Certificate, ClientError> {
        self.get(&format!("/v1/erasures/{id}"), &()).await
    }

    pub async fn rotate_tenant_key(&self) -> Result<Rotated, ClientError> {
        self.post("/v1/tenant-key/rotate", &Empty {}).await
    }
}
