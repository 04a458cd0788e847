//! Where tenants should go. The ring only proposes: the map is the truth, so adding a cell moves nobody.

use std::collections::BTreeMap;

use hashring::HashRing;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Cell, CellState, Placement, Task, Tenant, TenantSpec};
use crate::{Code, Name, Refusal};

/// Enough points for a cell's share to come within about an eighth of its weight's.
const POINTS_PER_WEIGHT: u32 = 64;
const MAX_REGIONS: usize = 64;

/// Moves that have not begun.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    pub moves: Vec<PlannedMove>,
    /// The tenants that should leave, and cannot.
    pub stuck: Vec<Stuck>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlannedMove {
    pub tenant: Name,
    pub from: Name,
    pub to: Name,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Stuck {
    pub tenant: Name,
    pub reason: String,
}

/// The cells as they would be after the moves planned so far.
struct Planner(BTreeMap<Name, Cell>, Plan);

impl Planner {
    /// The cell other than its own that would be least loaded with this tenant.
    fn lightest(&self, tenant: &Tenant) -> Option<&Cell> {
        let open = self.0.values().filter(|cell| cell.name != tenant.cell && cell.admit(&tenant.spec.regions).is_ok());
        open.min_by(|a, b| load(a, 1).total_cmp(&load(b, 1)))
    }

    fn shift(&mut self, tenant: &Tenant, to: Name) {
        self.0.entry(tenant.cell.clone()).and_modify(|cell| cell.tenants -= 1);
        self.0.entry(to.clone()).and_modify(|cell| cell.tenants += 1);
        self.1.moves.push(PlannedMove { tenant: tenant.spec.name.clone(), from: tenant.cell.clone(), to });
    }
}

fn load(cell: &Cell, more: u32) -> f64 {
    f64::from(cell.tenants + more) / f64::from(cell.weight)
}

impl Placement {
    /// The cell for a new tenant: `wanted` if given, else the ring's choice among those that can take it.
    pub fn propose(&self, spec: &TenantSpec, wanted: Option<&Name>) -> Result<&Cell, Refusal> {
        self.propose_among(spec, wanted, |_| true)
    }

    /// The same, passing over the cells that are down unless no other can take it.
    pub fn propose_among(
        &self,
        spec: &TenantSpec,
        wanted: Option<&Name>,
        is_up: impl Fn(&Name) -> bool,
    ) -> Result<&Cell, Refusal> {
        if spec.regions.len() > MAX_REGIONS {
            return Err(Refusal::invalid(format!("`regions`: a tenant names at most {MAX_REGIONS} regions.")));
        }
        if self.tenant_named(&spec.name).is_ok()
            || self.tenant(spec.id).is_some()
            || self.deleted.contains_key(&spec.id)
        {
            return Err(Refusal::new(Code::AlreadyExists, format!("There is already a tenant `{}`.", spec.name)));
        }
        if let Some(name) = wanted {
            let cell = self.wanted(name)?;
            return cell.admit(&spec.regions).map(|()| cell);
        }
        let open = self.cells().filter(|cell| cell.admit(&spec.regions).is_ok());
        let (up, down): (Vec<_>, Vec<_>) = open.partition(|cell| is_up(&cell.name));
        let open = if up.is_empty() { down } else { up };
        let points = open.iter().flat_map(|cell| (0..cell.weight * POINTS_PER_WEIGHT).map(|point| (&cell.name, point)));
        let mut ring = HashRing::new();
        ring.batch_add(points.collect());
        ring.get(&spec.id).and_then(|(name, _)| self.cells.get(*name)).ok_or_else(|| {
            let place = if spec.regions.is_empty() { "" } else { " in `regions`" };
            Refusal::wrong_state(format!("No active cell{place} has room. Add a cell, or raise a cell's capacity."))
        })
    }

    /// A cell that a request's body names.
    pub(super) fn wanted(&self, name: &Name) -> Result<&Cell, Refusal> {
        self.cell(name).map_err(|_| Refusal::invalid(format!("`cell`: there is no cell `{name}`.")))
    }

    fn planner(&self, is_up: impl Fn(&Name) -> bool) -> Planner {
        let up = self.cells().filter(|cell| is_up(&cell.name));
        Planner(up.map(|cell| (cell.name.clone(), cell.clone())).collect(), Plan::default())
    }

    /// The moves that would empty a cell, besides those under way.
    pub fn plan_drain(&self, cell: &Name, is_up: impl Fn(&Name) -> bool) -> Plan {
        let mut planner = self.planner(is_up);
        for tenant in self.residents(cell) {
            let reason = match (tenant.check_idle(), planner.lightest(tenant)) {
                _ if tenant.journey().is_some() || tenant.task() == Some(&Task::Delete) => continue,
                (Ok(()), Some(to)) => {
                    planner.shift(tenant, to.name.clone());
                    continue;
                }
                (Err(refusal), _) => refusal.detail,
                (Ok(()), None) => "No other active cell that its regions allow is up and has room.".to_owned(),
            };
            planner.1.stuck.push(Stuck { tenant: tenant.spec.name.clone(), reason });
        }
        planner.1
    }

    /// The moves that would bring the active cells' tenant counts in line with their weights.
    pub fn plan_rebalance(&self, is_up: impl Fn(&Name) -> bool) -> Plan {
        let mut planner = self.planner(is_up);
        let active = self.cells().filter(|cell| cell.state == CellState::Active && planner.0.contains_key(&cell.name));
        let mut queues: Vec<_> = active.map(|cell| (&cell.name, self.residents(&cell.name))).collect();
        // Always from the fullest, so that no cell gives a tenant away and then takes another.
        while let Some(at) = (0..queues.len())
            .max_by(|a, b| load(&planner.0[queues[*a].0], 0).total_cmp(&load(&planner.0[queues[*b].0], 0)))
        {
            let (from, tenants) = &mut queues[at];
            let fullness = load(&planner.0[*from], 0);
            let next = tenants.filter(|tenant| tenant.check_idle().is_ok()).find_map(|tenant| {
                Some((tenant, planner.lightest(tenant).filter(|to| load(to, 1) < fullness)?.name.clone()))
            });
            match next {
                Some((tenant, to)) => planner.shift(tenant, to),
                None => drop(queues.swap_remove(at)),
            }
        }
        planner.1
    }
}
