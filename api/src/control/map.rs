//! The map that routers follow, with the cluster's token. It is sent as changes, so it is never loaded whole twice.

use oml_domain::{Name, SignerId, TenantId, placement::Version};
use serde::{Deserialize, Serialize};

use crate::{
    Client, ClientError,
    authority::{Signable, Signed},
};

/// Outside `/v1`, so that routers do not forward it.
pub const MAP_PATH: &str = "/internal/v1/map";

/// What the router has, and how long it will wait for more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MapQuery {
    /// The history that `after` counts in. With none, or another's, the answer starts from the beginning.
    pub lineage: Option<u64>,
    pub after: Version,
    /// How long to hold the request while nothing has changed. Cut to a minute.
    pub wait_ms: u64,
}

/// The routes that changed in the versions from just past `after` up to `version`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MapUpdate {
    pub lineage: Option<u64>,
    pub after: Version,
    pub version: Version,
    /// Whether later changes were left for the next answer.
    pub more: bool,
    /// Every cell, changed or not.
    pub cells: Vec<CellRoute>,
    pub tenants: Vec<TenantRoute>,
}

impl Signable for MapUpdate {
    const PURPOSE: &str = "oml map 1";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CellRoute {
    pub name: Name,
    /// Tells it from an earlier cell of that name.
    pub signer: SignerId,
    /// How many times it has failed over. The sites of earlier generations are lost.
    pub generation: i64,
    pub urls: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TenantRoute {
    pub id: TenantId,
    /// `None` once the tenant is deleted.
    pub cell: Option<Name>,
}

impl Client {
    pub async fn map(&self, query: &MapQuery) -> Result<Signed<MapUpdate>, ClientError> {
        self.get(MAP_PATH, query).await
    }
}
