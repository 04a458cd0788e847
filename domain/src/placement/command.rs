//! The entries of the control plane's log. They are stored, so a variant or field is never renamed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CellSpec, CellState, Request, Subject, TenantSpec};
use crate::{Digest, KeyId, Name, TenantId, Timestamp};

/// A change, with everything that a voter may not find out for itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    /// The leader's clock.
    pub at: Timestamp,
    /// Set when the caller sent an idempotency key.
    pub request: Option<Request>,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Names this state's history, once, so that its versions are not taken for those of another.
    Found {
        lineage: u64,
    },
    /// Replaces the operator keys.
    SetOperators {
        keys: Vec<(KeyId, Digest)>,
    },
    RegisterCell(CellSpec),
    SetCellState {
        cell: Name,
        state: CellState,
    },
    /// Reserves a name and a place. The leader chooses the cell, so that voters need not hash alike.
    BeginTenant {
        spec: TenantSpec,
        cell: Name,
    },
    /// Puts a tenant on the map, once its cell has provisioned it.
    ActivateTenant {
        tenant: TenantId,
    },
    /// Undoes a creation that did not finish. A tenant that became active meanwhile stays.
    AbandonTenant {
        tenant: TenantId,
    },
    /// Undoes a creation, finished or not, whose admin key is known to have reached nobody.
    WithdrawTenant {
        tenant: TenantId,
    },
}

/// What a command that was not refused did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Applied {
    Changed,
    /// The state was already as asked.
    Unchanged,
    /// The same request was carried out before.
    Replayed(Subject),
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.change {
            Change::Found { .. } => write!(f, "found the cluster"),
            Change::SetOperators { .. } => write!(f, "set the operator keys"),
            Change::RegisterCell(spec) => write!(f, "register cell {}", spec.name),
            Change::SetCellState { cell, state } => write!(f, "make cell {cell} {}", state.as_str()),
            Change::BeginTenant { spec, cell } => write!(f, "begin tenant {} in cell {cell}", spec.id),
            Change::ActivateTenant { tenant } => write!(f, "activate tenant {tenant}"),
            Change::AbandonTenant { tenant } => write!(f, "abandon tenant {tenant}"),
            Change::WithdrawTenant { tenant } => write!(f, "withdraw tenant {tenant}"),
        }
    }
}
