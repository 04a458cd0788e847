//! What the control plane asks of a cell, on the cell's internal listener and with the cluster's token.

use oml_domain::{Digest, Epoch, KeyId, Name, TenantId};
use serde::{Deserialize, Serialize};

use crate::{Client, ClientError};

/// `POST /internal/v1/tenants`: start a tenant's journal. Repeating it changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provision {
    pub tenant: TenantId,
    pub name: Name,
    pub epoch: Epoch,
    /// The operator key that asked for the tenant.
    pub operator: KeyId,
    pub admin_key: KeyId,
    pub admin_key_hash: Digest,
}

/// `POST /internal/v1/tenants/{id}/rebuild`: make a tenant's projections and indexes again, from its journal and content.
pub const REBUILD_PATH: &str = "/internal/v1/tenants/{id}/rebuild";

/// The route that takes a [`Provision`].
pub const PROVISION_PATH: &str = "/internal/v1/tenants";

impl Client {
    pub async fn provision(&self, order: &Provision) -> Result<(), ClientError> {
        Self::send(self.request(http::Method::POST, PROVISION_PATH).json(order)).await.map(drop)
    }
}
