//! Tenants, as far as the control plane knows them: no content and no secret.

use serde::{Deserialize, Serialize};

use super::Version;
use crate::{Digest, Epoch, KeyId, Name, TenantId, Timestamp};

/// How far a tenant's creation has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TenantState {
    /// It holds its name and a place in its cell, but routers do not know it yet.
    Creating,
    Active,
}

impl TenantState {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Creating => "creating",
            Self::Active => "active",
        }
    }
}

/// What a tenant is created with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TenantSpec {
    pub id: TenantId,
    pub name: Name,
    /// Where it may be placed. Empty means anywhere.
    pub regions: Vec<Name>,
    /// The operator key that asked for it.
    pub operator: KeyId,
    pub admin_key: KeyId,
    pub admin_key_hash: Digest,
}

/// A placed tenant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tenant {
    pub spec: TenantSpec,
    pub cell: Name,
    pub epoch: Epoch,
    pub state: TenantState,
    pub created_at: Timestamp,
    /// The version of the map that last changed its route, or 0 while it has none.
    pub routed_at: Version,
}
