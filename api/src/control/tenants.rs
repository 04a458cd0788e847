//! Managing tenants, with an operator's key, and the witness's word on each, which needs none.

use oml_domain::{
    Epoch, KeyId, Name, TenantId, Timestamp,
    placement::{MoveOutcome, TenantState},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Client, ClientError, Empty, Page, Paging,
    authority::{Signable, Signed},
    checkpoint::Checkpoint,
    internal::Progress,
};

pub const TENANTS_PATH: &str = "/v1/tenants";
pub const WITNESS_PATH: &str = "/v1/witness";

/// A tenant to create.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTenant {
    pub name: Name,
    /// Left out, an active cell with room is chosen.
    pub cell: Option<Name>,
    /// The regions that may ever hold it. Left out or empty, any may.
    #[serde(default)]
    pub regions: Vec<Name>,
}

/// A new tenant, with its first key.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct CreatedTenant {
    pub id: TenantId,
    pub name: Name,
    pub cell: Name,
    pub admin_key_id: Option<KeyId>,
    /// An admin's key, granted `root`. It is shown once: the answer to a repeated `Idempotency-Key` has null.
    pub admin_key: Option<String>,
}

/// A further admin's key, granted `root`. It is shown once.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct AdminKey {
    pub admin_key_id: KeyId,
    pub admin_key: String,
}

/// Where a tenant is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tenant {
    pub id: TenantId,
    pub name: Name,
    pub cell: Name,
    /// It rises with each order that the control plane gives about the tenant.
    #[schema(value_type = i64)]
    pub epoch: Epoch,
    /// The regions that may hold it. Empty means any.
    pub regions: Vec<Name>,
    pub state: TenantState,
    pub created_at: Timestamp,
    /// Null unless a move is running, its purge included.
    #[serde(rename = "move")]
    pub moving: Option<Move>,
    pub last_move: Option<MoveOutcome>,
    /// How many journal entries the witness has seen.
    pub witnessed: u64,
    /// Whether an order about it has yet to be carried out.
    pub pending: bool,
    /// Why that order failed when it was last sent.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMove {
    pub cell: Name,
}

/// A move that is running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Move {
    pub from: Name,
    /// The cell that the tenant is going to.
    pub cell: Name,
    pub step: MoveStep,
    pub since: Timestamp,
    pub progress: Option<Progress>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MoveStep {
    #[default]
    Copying,
    /// The source has been told to freeze, and may have.
    Freezing,
    /// Requests are held until the target is activated.
    Frozen,
    Purging,
    Aborting,
}

/// The latest checkpoint of a journal that the witness has accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Witnessed {
    pub checkpoint: Checkpoint,
    pub at: Timestamp,
}

impl Signable for Witnessed {
    const PURPOSE: &str = "oml witness 1";
}

impl Client {
    pub async fn create_tenant(&self, tenant: &NewTenant) -> Result<CreatedTenant, ClientError> {
        self.post(TENANTS_PATH, tenant).await
    }

    pub async fn tenants(&self, paging: &Paging) -> Result<Page<Tenant>, ClientError> {
        self.get(TENANTS_PATH, paging).await
    }

    pub async fn tenant(&self, name: &Name) -> Result<Tenant, ClientError> {
        self.get(&format!("{TENANTS_PATH}/{name}"), &()).await
    }

    /// Begins a move.
    pub async fn move_tenant(&self, name: &Name, cell: &Name) -> Result<Tenant, ClientError> {
        self.post(&format!("{TENANTS_PATH}/{name}/move"), &NewMove { cell: cell.clone() }).await
    }

    pub async fn abort_move(&self, name: &Name) -> Result<Tenant, ClientError> {
        self.post(&format!("{TENANTS_PATH}/{name}/abort"), &Empty {}).await
    }

    pub async fn set_suspended(&self, name: &Name, suspended: bool) -> Result<Tenant, ClientError> {
        self.post(&format!("{TENANTS_PATH}/{name}/{}", if suspended { "suspend" } else { "resume" }), &Empty {}).await
    }

    pub async fn acknowledge_loss(&self, name: &Name) -> Result<Tenant, ClientError> {
        self.post(&format!("{TENANTS_PATH}/{name}/acknowledge"), &Empty {}).await
    }

    pub async fn issue_admin_key(&self, name: &Name) -> Result<AdminKey, ClientError> {
        self.post(&format!("{TENANTS_PATH}/{name}/admin-key"), &Empty {}).await
    }

    pub async fn delete_tenant(&self, name: &Name) -> Result<Empty, ClientError> {
        self.post(&format!("{TENANTS_PATH}/{name}/delete"), &Empty {}).await
    }

    pub async fn witnessed(&self, tenant: TenantId) -> Result<Signed<Witnessed>, ClientError> {
        self.get(&format!("{WITNESS_PATH}/{tenant}"), &()).await
    }
}
