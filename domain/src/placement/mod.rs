//! Which cell owns which tenant: the control plane's state, and the rules for changing it.
//!
//! [`Placement::apply`] is deterministic, so every voter that applies the same [`Command`]s holds the same state.

mod cell;
mod command;
mod proposal;
mod receipts;
mod state;
mod tenant;
#[cfg(test)]
mod tests;

pub use cell::{Cell, CellSpec, CellState};
pub use command::{Applied, Change, Command};
pub use receipts::{Request, Subject};
pub use state::{Placement, Version};
pub use tenant::{Tenant, TenantSpec, TenantState};
