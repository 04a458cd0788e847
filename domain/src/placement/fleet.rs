//! Changes to cells: registering, removing and failing over.

use std::collections::BTreeSet;

use super::{Cell, CellSpec, CellState, Placement, Site, Task, Tenant, state::replace};
use crate::{KeyId, Name, Refusal, TenantId, Timestamp};

impl Cell {
    /// The site that a failover would put in its place.
    pub fn successor(&self) -> Result<&Site, Refusal> {
        self.standby.as_ref().ok_or_else(|| Refusal::wrong_state(format!("Cell `{}` has no standby.", self.name)))
    }
}

impl Placement {
    /// The tenants that a cell owns, and those whose move concerns it.
    pub fn concerning<'a>(&'a self, cell: &'a Name) -> impl Iterator<Item = &'a Tenant> {
        self.residents(cell)
            .chain(self.busy().filter(move |tenant| tenant.cell != *cell && tenant.cells().contains(&cell)))
    }

    pub(super) fn register(&mut self, spec: CellSpec) -> Result<bool, Refusal> {
        let old = self.cells.get(&spec.name);
        let cell = Cell::register(spec, old)?;
        if old == Some(&cell) {
            return Ok(false);
        }
        // A move between two names for one database would purge the tenant that it had just brought.
        if let Some(twin) = self.cells().find(|other| other.name != cell.name && other.signer == cell.signer) {
            return Err(Refusal::wrong_state(format!(
                "Cell `{}` has the same signing key. Each needs its own.",
                twin.name
            )));
        }
        let barred = |tenant: &Tenant| Some((tenant.spec.name.clone(), cell.region_outside(&tenant.spec.regions)?));
        if let Some((tenant, region)) = self.concerning(&cell.name).find_map(barred) {
            return Err(Refusal::wrong_state(format!(
                "Tenant `{tenant}` is in this cell, and does not allow `{region}`."
            )));
        }
        self.version += 1;
        self.cells.insert(cell.name.clone(), cell);
        Ok(true)
    }

    pub(super) fn set_state(&mut self, name: &Name, state: CellState) -> Result<bool, Refusal> {
        self.cell(name)?;
        Ok(replace(&mut self.cells[name].state, state))
    }

    pub(super) fn remove_cell(&mut self, name: &Name, force: bool, at: Timestamp) -> Result<bool, Refusal> {
        self.cell(name)?;
        let concerned: Vec<_> = self.concerning(name).cloned().collect();
        for tenant in &concerned {
            let is_leftover = match tenant.task() {
                Some(Task::Delete) => true,
                Some(Task::Purge { from }) => from == name,
                Some(Task::Activate { from, .. }) => from != name,
                _ => false,
            };
            if !(is_leftover && force) {
                let advice =
                    if is_leftover { "Wait, or add --force if it is lost" } else { "Run `oml cell drain` first" };
                return Err(Refusal::wrong_state(format!(
                    "Cell `{name}` holds tenant `{}`. {advice}.",
                    tenant.spec.name
                )));
            }
        }
        for tenant in concerned {
            match tenant.task().cloned() {
                Some(Task::Delete) => _ = self.bury(tenant.spec.id),
                Some(Task::Activate { from, .. }) => self.reroute(tenant.fall_back(from, None, at)),
                _ => self.put(Tenant { duty: None, ..tenant }),
            }
        }
        self.version += 1;
        Ok(self.cells.remove(name).is_some())
    }

    pub(super) fn fail_over(
        &mut self,
        name: &Name,
        generation: i64,
        behind: [Vec<TenantId>; 2],
        operator: Option<KeyId>,
        at: Timestamp,
    ) -> Result<bool, Refusal> {
        let mut cell = self.cell(name)?.clone();
        if generation <= cell.generation {
            return Ok(false);
        }
        let successor = cell.successor()?.clone();
        cell.lost.push(std::mem::replace(&mut cell.site, successor));
        self.cells.insert(name.clone(), Cell { standby: None, generation, promoting: true, ..cell });
        self.version += 1;

        let [short, absent] = behind.map(BTreeSet::from_iter);
        for mut tenant in self.concerning(name).cloned().collect::<Vec<_>>() {
            let reason = format!("Cell `{name}` failed over.");
            match tenant.task() {
                Some(Task::Move { to }) if to == name => tenant.abort(&reason, operator, at),
                // These go on at the new site, or fail there by their own rules.
                Some(Task::Create | Task::Activate { .. } | Task::Acknowledge { .. } | Task::Delete) => continue,
                _ if tenant.cell != *name => continue,
                Some(Task::Purge { from }) if absent.contains(&tenant.spec.id) => {
                    self.reroute(tenant.clone().fall_back(from.clone(), operator, at));
                    continue;
                }
                _ if tenant.fenced => tenant.assign(Task::Fence, operator, at),
                _ => {
                    let witnessed = tenant.witnessed_size();
                    // Where nothing was lost, the witness goes on to check that.
                    tenant.witnessed.take_if(|_| short.contains(&tenant.spec.id));
                    tenant.note_abort(&reason, at);
                    tenant.assign(Task::Acknowledge { witnessed }, operator, at);
                }
            }
            self.put(tenant);
        }
        Ok(true)
    }

    pub(super) fn promoted(&mut self, name: &Name, generation: i64) -> bool {
        let cell = self.cells.get_mut(name).filter(|cell| cell.generation == generation);
        cell.is_some_and(|cell| replace(&mut cell.promoting, false))
    }
}
