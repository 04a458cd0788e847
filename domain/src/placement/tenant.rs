//! Tenants, as far as the control plane knows them: no content and no secret.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Version;
use crate::{Digest, Epoch, KeyId, Name, Seq, TenantId, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TenantState {
    /// It holds its name and a place in its cell, but routers do not know it yet.
    Creating,
    Active,
    /// Its keys are refused until it is resumed.
    Suspended,
    /// Its journal has lost entries, and it waits for an operator.
    Fenced,
    /// Routers have forgotten it, and its cell has yet to confirm the purge.
    Deleting,
}

impl TenantState {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Creating => "creating",
            Self::Active => "active",
            Self::Suspended => "suspended",
            Self::Fenced => "fenced",
            Self::Deleting => "deleting",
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
    /// The key that it was created with, if that is known.
    pub admin_key: Option<KeyId>,
}

/// A placed tenant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tenant {
    pub spec: TenantSpec,
    pub cell: Name,
    /// The last epoch that was given out. Each duty takes a new one.
    pub epoch: Epoch,
    /// The epoch at which it came to its cell. A copy elsewhere of no later epoch is one that it has left.
    pub placed_at: Epoch,
    pub created_at: Timestamp,
    /// The version of the map that last changed its route, or 0 while it has none.
    pub routed_at: Version,
    pub suspended: bool,
    pub fenced: bool,
    pub duty: Option<Duty>,
    pub last_move: Option<MoveOutcome>,
    pub witnessed: Option<Seen>,
}

/// What the control plane has yet to see done for a tenant. Whoever leads carries it on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Duty {
    pub task: Task,
    /// The operator key that the journal is to name.
    pub operator: Option<KeyId>,
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Create,
    /// Copy, freeze and verify. The tenant is still its source's.
    Move {
        to: Name,
    },
    /// The move is committed, and the target is to be activated at the frozen head.
    Activate {
        from: Name,
        head: (Seq, Digest),
    },
    /// The target serves, and the source is to be purged.
    Purge {
        from: Name,
    },
    /// The move is aborted: thaw the source, and purge the target if one is known.
    Thaw {
        to: Option<Name>,
    },
    /// Tell the cell whether the tenant is suspended.
    Suspend,
    Fence,
    /// Go on from where the journal stands, although this many entries were witnessed.
    Acknowledge {
        witnessed: u64,
    },
    Delete,
}

/// How a move ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MoveOutcome {
    pub from: Name,
    pub to: Name,
    pub at: Timestamp,
    /// Why it was aborted, or null if the tenant arrived.
    pub aborted: Option<String>,
}

/// The latest checkpoint that the witness has accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    pub size: u64,
    pub root: Digest,
    /// The hash of the last entry.
    pub head: Digest,
    /// The cell's signed note.
    pub note: String,
    pub at: Timestamp,
}

impl Tenant {
    pub(super) fn new(spec: TenantSpec, cell: Name, epoch: Epoch, created_at: Timestamp) -> Self {
        Self {
            spec,
            cell,
            epoch,
            placed_at: epoch,
            created_at,
            routed_at: 0,
            suspended: false,
            fenced: false,
            duty: None,
            last_move: None,
            witnessed: None,
        }
    }

    pub fn task(&self) -> Option<&Task> {
        self.duty.as_ref().map(|duty| &duty.task)
    }

    pub fn state(&self) -> TenantState {
        match self.task() {
            Some(Task::Create) => TenantState::Creating,
            Some(Task::Delete) => TenantState::Deleting,
            _ if self.fenced => TenantState::Fenced,
            _ if self.suspended => TenantState::Suspended,
            _ => TenantState::Active,
        }
    }

    /// The source and the target of the move that is running or being undone.
    pub fn journey(&self) -> Option<(&Name, &Name)> {
        match self.task()? {
            Task::Move { to } | Task::Thaw { to: Some(to) } => Some((&self.cell, to)),
            Task::Activate { from, .. } | Task::Purge { from } => Some((from, &self.cell)),
            _ => None,
        }
    }

    /// The cells that its duty concerns. One may be named twice.
    pub fn cells(&self) -> [&Name; 2] {
        self.journey().map_or([&self.cell; 2], Into::into)
    }

    /// The cells in which it takes up a place. A move holds one in its target from the start.
    pub(super) fn places(&self) -> impl Iterator<Item = &Name> {
        let target = if let Some(Task::Move { to }) = self.task() { Some(to) } else { None };
        [&self.cell].into_iter().chain(target)
    }

    pub fn witnessed_size(&self) -> u64 {
        self.witnessed.as_ref().map_or(0, |seen| seen.size)
    }
}
