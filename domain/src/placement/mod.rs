//! Which cell owns which tenant: the control plane's state, and the rules for changing it.
//!
//! [`Placement::apply`] is deterministic, so every voter that applies the same [`Command`]s holds the same state.

mod cell;
mod command;
mod duties;
mod fleet;
mod planning;
mod receipts;
mod restore;
mod state;
mod tenant;
#[cfg(test)]
mod tests;
mod witness;

pub use cell::{Cell, CellSpec, CellState, Site};
pub use command::{Applied, Change, Command, Step, Wish};
pub use planning::{Plan, PlannedMove, Stuck};
pub use receipts::{Request, Subject};
pub use state::{Placement, Version};
pub use tenant::{Duty, MoveOutcome, Seen, Task, Tenant, TenantSpec, TenantState};
pub use witness::{Finding, Holding};
