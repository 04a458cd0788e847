//! What the witness makes of a cell's roll.
//!
//! The state must be read before the roll is. What follows from the two then holds whatever happened in between,
//! since a report is dropped once the tenant's cell or epoch has changed.

use serde::{Deserialize, Serialize};

use super::{Placement, Seen, Step, Task, Tenant};
use crate::{Digest, Epoch, Name, Seq, TenantId, tenure::Tenure};

/// What a cell says that it has of a tenant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub tenant: TenantId,
    pub epoch: Epoch,
    pub tenure: Tenure,
    pub head: (Seq, Digest),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// The journal has changed, and must be shown to extend this many entries.
    Changed {
        since: u64,
    },
    Report(Step),
    /// A copy that the tenant has left, or never arrived at. It is to be purged at this epoch.
    Stray {
        epoch: Epoch,
    },
    /// A journal that the control plane cannot account for. It is left alone.
    Unknown,
}

impl Tenant {
    /// Whether its cell must have all that was witnessed.
    pub(super) fn is_watched(&self) -> bool {
        let is_in_flux =
            matches!(self.task(), Some(Task::Create | Task::Activate { .. } | Task::Acknowledge { .. } | Task::Delete));
        !self.fenced && !is_in_flux
    }
}

impl Placement {
    /// Whether every cell has been heard from since the last restore.
    fn is_whole(&self) -> bool {
        self.cells().all(|cell| !cell.unheard)
    }

    /// What follows from a tenant's line in a cell's roll. With no line, the tenure is `Gone`.
    pub fn judge(&self, cell: &Name, holding: &Holding) -> Option<Finding> {
        let Holding { epoch, tenure, .. } = *holding;
        let stray = Finding::Stray { epoch: epoch.saturating_add(1) };
        match self.tenant(holding.tenant) {
            Some(tenant) if tenant.cell == *cell => self.judge_owner(tenant, holding),
            _ if tenure == Tenure::Gone => None,
            None if self.deleted.contains_key(&holding.tenant) => Some(stray),
            None => Some(Finding::Unknown),
            // While the owner's journal is in doubt, another copy may be the better one.
            Some(tenant) if tenant.duty.is_some() || tenant.fenced || !self.is_whole() || epoch > tenant.epoch => None,
            Some(tenant) if tenure.is_home() && epoch > tenant.placed_at => Some(Finding::Unknown),
            Some(tenant) if epoch == tenant.epoch => Some(Finding::Report(Step::Strayed)),
            Some(_) => Some(stray),
        }
    }

    fn judge_owner(
        &self,
        tenant: &Tenant,
        &Holding { epoch, tenure, head: (seq, hash), .. }: &Holding,
    ) -> Option<Finding> {
        if !tenant.is_watched() {
            return None;
        }
        if !tenure.is_home() {
            return self.is_whole().then_some(Finding::Report(Step::Diverged));
        }
        let since = tenant.witnessed_size();
        if tenure == Tenure::Fenced || seq.unsigned_abs() < since {
            return Some(Finding::Report(Step::Diverged));
        }
        if tenant.witnessed.as_ref().is_none_or(|seen| seen.head != hash) {
            return Some(Finding::Changed { since });
        }
        let is_stranded = tenure != Tenure::Serving && tenant.duty.is_none() && epoch <= tenant.epoch;
        // A frozen one may have been taken up by a cell that a restored state does not know, so an operator decides.
        let step = if tenure == Tenure::Frozen { Step::Diverged } else { Step::Stranded };
        (is_stranded && self.is_whole()).then_some(Finding::Report(step))
    }

    pub(super) fn witness(&mut self, cell: &Name, checkpoints: Vec<(TenantId, Epoch, Seen)>) -> bool {
        let mut changed = false;
        for (id, epoch, seen) in checkpoints {
            let tenant = self.still(id, (cell, epoch));
            if let Some(tenant) = tenant.filter(|tenant| tenant.is_watched() && tenant.witnessed_size() < seen.size) {
                self.put(Tenant { witnessed: Some(seen), ..tenant });
                changed = true;
            }
        }
        changed
    }
}
