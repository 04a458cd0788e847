//! Creating and finding tenants, with an operator's key.

use oml_domain::{
    Epoch, KeyId, Name, TenantId, Timestamp,
    placement::{self, TenantState},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, Page, Paging};

pub const TENANTS_PATH: &str = "/v1/tenants";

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
    pub admin_key_id: KeyId,
    /// An admin's key, granted `root`. It is shown once: the answer to a repeated `Idempotency-Key` has null.
    pub admin_key: Option<String>,
}

/// Where a tenant is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tenant {
    pub id: TenantId,
    pub name: Name,
    pub cell: Name,
    /// How many times it has been placed.
    #[schema(value_type = i64)]
    pub epoch: Epoch,
    /// The regions that may hold it. Empty means any.
    pub regions: Vec<Name>,
    pub state: TenantState,
    pub created_at: Timestamp,
    /// Null unless it is moving to another cell.
    #[serde(rename = "move")]
    pub moving: Option<Move>,
}

/// A move that is running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Move {
    /// The cell that the tenant is going to.
    pub cell: Name,
}

impl From<&placement::Tenant> for Tenant {
    fn from(tenant: &placement::Tenant) -> Self {
        let placement::Tenant { spec, cell, epoch, state, created_at, .. } = tenant.clone();
        Self { id: spec.id, name: spec.name, cell, epoch, regions: spec.regions, state, created_at, moving: None }
    }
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
}
