//! The entries of the control plane's log. They are stored, so a variant or field is never renamed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CellSpec, CellState, Holding, Placement, Request, Seen, Subject, TenantSpec};
use crate::{Digest, Epoch, KeyId, Name, Seq, TenantId, Timestamp};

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
    /// Founds a new history on a backup.
    Restore {
        lineage: u64,
        state: Box<Placement>,
    },
    /// Takes in what a cell holds that a restored state did not know of.
    Reconcile {
        cell: Name,
        holdings: Vec<Holding>,
    },
    /// Replaces the operator keys.
    SetOperators {
        keys: Vec<(KeyId, Digest)>,
    },
    RegisterCell(Box<CellSpec>),
    SetCellState {
        cell: Name,
        state: CellState,
    },
    /// With `force`, for a cell that is lost: it need not purge what has left, and a tenant on its way there goes back.
    RemoveCell {
        cell: Name,
        force: bool,
    },
    /// Puts a cell's standby in its place. The tenants in `short` are behind the witness there, and
    /// those in `absent` never arrived.
    FailOver {
        cell: Name,
        generation: i64,
        short: Vec<TenantId>,
        absent: Vec<TenantId>,
        operator: Option<KeyId>,
    },
    Promoted {
        cell: Name,
        generation: i64,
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
    /// With no operator, it is a drain that asks.
    Ask {
        tenant: TenantId,
        wish: Wish,
        operator: Option<KeyId>,
    },
    /// It does nothing if the tenant has left `cell` or `epoch` since the step was taken.
    Report {
        tenant: TenantId,
        cell: Name,
        epoch: Epoch,
        step: Step,
    },
    /// Checkpoints that extend the last ones, each with the epoch at which that was checked.
    Witness {
        cell: Name,
        checkpoints: Vec<(TenantId, Epoch, Seen)>,
    },
}

/// What an operator wants for a tenant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wish {
    Move { to: Name },
    Abort,
    Suspend,
    Resume,
    Acknowledge,
    Delete,
}

/// What the leader has done or found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The source is frozen at this head, and the target has the same.
    Verified {
        head: (Seq, Digest),
    },
    Activated,
    /// The move cannot reach its commit.
    Failed {
        reason: String,
    },
    /// The target refuses to be activated, and has lost its copy, so the tenant goes back to its frozen source.
    Returned {
        reason: String,
    },
    Done,
    /// The tenant's own cell does not have it, so no order can be carried out.
    Missing,
    /// The journal does not extend what was witnessed.
    Diverged,
    /// The cell is sending the tenant, but no move is running.
    Stranded,
    /// A stray copy has the tenant's own epoch, so its purge needs the next.
    Strayed,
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
        write!(f, "the command of {}", self.at)
    }
}
