//! The control plane: tenants, cells, its own members and the map.

mod cells;
mod document;
mod map;
mod members;
mod tenants;

pub use cells::{
    CELLS_PATH, Cell, CellStatus, Confirmation, Endpoint, Failover, Loss, LostSite, NewCell, REBALANCE_PATH, Removal,
    Surplus, endpoint,
};
pub use document::openapi;
pub use map::{CellRoute, MAP_PATH, MapQuery, MapUpdate, TenantRoute};
pub use members::{BACKUP_PATH, Backup, CONTROL_PATH, ControlStatus, Member, MemberName, NewMember};
pub use tenants::{
    AdminKey, CreatedTenant, Move, MoveStep, NewMove, NewTenant, TENANTS_PATH, Tenant, WITNESS_PATH, Witnessed,
};

/// The refusal of a tenant's key on an operator's route.
pub fn operators_only() -> oml_domain::Refusal {
    oml_domain::Refusal::forbidden("Only an operator's key manages tenants and cells.")
}
