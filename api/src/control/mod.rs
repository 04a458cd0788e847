//! The control plane: tenants, cells and the map.

mod cells;
mod document;
mod map;
mod tenants;

pub use cells::{CELLS_PATH, Cell, NewCell, endpoint};
pub use document::openapi;
pub use map::{CellRoute, MAP_PATH, MapQuery, MapUpdate, TenantRoute};
pub use tenants::{CreatedTenant, Move, NewTenant, TENANTS_PATH, Tenant};

/// The refusal of a tenant's key on an operator's route.
pub fn operators_only() -> oml_domain::Refusal {
    oml_domain::Refusal::forbidden("Only an operator's key manages tenants and cells.")
}
