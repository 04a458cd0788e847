//! Starting again from a backup. The cells know what has happened since, and each is believed once.

use super::{Holding, Placement, Task, Tenant, TenantSpec};
use crate::{Epoch, Name, Refusal, Timestamp, tenure::Tenure};

impl Placement {
    pub(super) fn restore(&mut self, lineage: u64, backup: Self) -> Result<bool, Refusal> {
        if self.lineage.is_some() {
            return Err(Refusal::wrong_state("A backup is restored only into an empty folder."));
        }
        *self = backup;
        self.lineage = Some(lineage);
        for name in self.cells.keys().cloned().collect::<Vec<_>>() {
            self.cells[&name].unheard = true;
        }
        // Its key may have been handed out after the backup. If its cell lacks it, the witness says so.
        let unfinished = self.busy().filter(|tenant| tenant.task() == Some(&Task::Create)).cloned();
        for tenant in unfinished.collect::<Vec<_>>() {
            self.reroute(Tenant { duty: None, ..tenant });
        }
        Ok(true)
    }

    /// Whether a holding tells of something later than the backup.
    pub fn is_news(&self, cell: &Name, holding: &Holding) -> bool {
        match self.tenant(holding.tenant) {
            Some(tenant) => holding.epoch > tenant.epoch || has_arrived(tenant, cell, holding),
            None => holding.tenure.is_home() && !self.deleted.contains_key(&holding.tenant),
        }
    }

    pub(super) fn reconcile(&mut self, cell: &Name, holdings: Vec<Holding>, at: Timestamp) -> Result<bool, Refusal> {
        if !self.cell(cell)?.unheard {
            return Ok(false);
        }
        for holding in holdings {
            let Holding { tenant: id, epoch, .. } = holding;
            if !self.is_news(cell, &holding) {
                continue;
            }
            let Some(mut tenant) = self.tenant(id).cloned() else {
                // Its name and regions were known only to the lost state, so it is kept where it is.
                let (name, own) = (format!("restored-{id}").parse()?, self.cell(cell)?);
                let regions = [&own.site].into_iter().chain(&own.standby).map(|site| site.region.clone()).collect();
                let tenant = Tenant::new(TenantSpec { id, name, regions, admin_key: None }, cell.clone(), epoch, at);
                self.reroute(Tenant { placed_at: owned_at(&holding), ..tenant });
                continue;
            };
            if has_arrived(&tenant, cell, &holding) {
                (tenant.cell, tenant.placed_at) = (cell.clone(), owned_at(&holding));
            }
            tenant.epoch = tenant.epoch.max(epoch);
            match tenant.duty.take() {
                Some(duty) if duty.task == Task::Delete || duty.task == Task::Suspend && tenant.suspended => {
                    tenant.assign(duty.task, duty.operator, at)
                }
                // The witness finds out again whether it must be fenced.
                _ => tenant.fenced = false,
            }
            self.reroute(tenant);
        }
        self.cells[cell].unheard = false;
        Ok(true)
    }
}

/// The latest epoch at which a cell is known to have had the tenant to itself.
/// A source shares the epoch of a move with a target that may be serving, and must not outbid it.
fn owned_at(holding: &Holding) -> Epoch {
    holding.epoch - Epoch::from(matches!(holding.tenure, Tenure::Sending | Tenure::Frozen))
}

/// Whether this cell has had the tenant since the state knew where it was.
fn has_arrived(tenant: &Tenant, cell: &Name, holding: &Holding) -> bool {
    holding.tenure.is_home()
        && owned_at(holding) > tenant.placed_at
        && (tenant.cell != *cell || holding.epoch > tenant.epoch)
}
