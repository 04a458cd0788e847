//! A cell's internal listener, which takes the cluster's token.

mod orders;
pub mod parcels;
mod site;

pub use orders::{Act, Mark, ORDERS_PATH, Order, Progress, Report};
pub use site::{
    ATTEST_PATH, Attestation, Challenge, ROLL_PATH, RollEntry, RollQuery, SITE_PATH, Site, SiteAct, SiteOrder,
};

/// `POST`: make a tenant's projections and indexes again, from its journal and content.
pub const REBUILD_PATH: &str = "/internal/v1/tenants/{id}/rebuild";
/// `POST` the differences: journal that a tenant's lake is wrong, which has the lakewriter build it again.
pub const REPAIR_PATH: &str = "/internal/v1/tenants/{id}/repair-lake";
