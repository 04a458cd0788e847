//! The replicated state, its indexes, and which rule each command goes to.

use std::ops::Bound;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use super::{
    Applied, Cell, Change, Command, Request, Subject, Task, Tenant,
    receipts::{Receipt, Receipts},
};
use crate::{Code, Digest, KeyId, Name, Refusal, TenantId, Timestamp};

/// Counts the changes that routers must hear of.
pub type Version = u64;

/// Everything that the control plane knows. A clone shares its structure, so it costs nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Placement {
    pub(super) lineage: Option<u64>,
    pub(super) version: Version,
    operators: Vec<(KeyId, Digest)>,
    pub(super) cells: OrdMap<Name, Cell>,
    tenants: OrdMap<TenantId, Tenant>,
    /// The tenants that were deleted, with the version that told routers so. Any copy that turns up is purged.
    pub(super) deleted: OrdMap<TenantId, Version>,
    receipts: Receipts,
    // The rest are indexes.
    names: OrdMap<Name, TenantId>,
    residents: OrdSet<(Name, TenantId)>,
    busy: OrdSet<TenantId>,
    routes: OrdMap<Version, TenantId>,
}

impl Placement {
    pub fn lineage(&self) -> Option<u64> {
        self.lineage
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// The hash of an operator's key.
    pub fn operator(&self, key: KeyId) -> Option<Digest> {
        self.operators.iter().find(|(id, _)| *id == key).map(|(_, hash)| *hash)
    }

    pub fn cell(&self, name: &Name) -> Result<&Cell, Refusal> {
        self.cells.get(name).ok_or_else(|| Refusal::not_found(format_args!("cell `{name}`")))
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.cells.values()
    }

    pub fn tenant(&self, id: TenantId) -> Option<&Tenant> {
        self.tenants.get(&id)
    }

    pub fn tenant_named(&self, name: &Name) -> Result<&Tenant, Refusal> {
        let tenant = self.names.get(name).and_then(|id| self.tenant(*id));
        tenant.ok_or_else(|| Refusal::not_found(format_args!("tenant `{name}`")))
    }

    /// Tenants in order of name.
    pub fn tenants_after(&self, name: Option<Name>) -> impl Iterator<Item = &Tenant> {
        let from = name.map_or(Bound::Unbounded, Bound::Excluded);
        self.names.range((from, Bound::Unbounded)).filter_map(|(_, id)| self.tenant(*id))
    }

    /// The tenants that a cell owns.
    pub fn residents(&self, cell: &Name) -> impl Iterator<Item = &Tenant> + use<'_> {
        let [first, last] = [uuid::Uuid::nil(), uuid::Uuid::max()].map(|id| (cell.clone(), TenantId::from(id)));
        self.residents.range(first..=last).filter_map(|(_, id)| self.tenant(*id))
    }

    /// The tenants that have a duty.
    pub fn busy(&self) -> impl Iterator<Item = &Tenant> {
        self.busy.iter().filter_map(|id| self.tenant(*id))
    }

    /// The routes that changed after `version`, oldest change first. A deleted tenant has no cell.
    pub fn routed_after(&self, version: Version) -> impl Iterator<Item = (Version, TenantId, Option<&Name>)> {
        self.routes.range((Bound::Excluded(version), Bound::Unbounded)).map(|(version, id)| {
            let tenant = self.tenant(*id).filter(|tenant| tenant.task() != Some(&Task::Delete));
            (*version, *id, tenant.map(|tenant| &tenant.cell))
        })
    }

    /// What an earlier request with the same idempotency key made. A creation that was undone made nothing.
    pub fn replay(&self, request: Request, now: Timestamp) -> Result<Option<Subject>, Refusal> {
        let Some(receipt) = self.receipts.get(request.key, now) else { return Ok(None) };
        if matches!(receipt.subject, Subject::Tenant(id) if self.tenant(id).is_none()) {
            return Ok(None);
        }
        if receipt.request.body != request.body {
            let detail = "This `Idempotency-Key` was used with another request. Send a new one.";
            return Err(Refusal::new(Code::IdempotencyConflict, detail));
        }
        Ok(Some(receipt.subject.clone()))
    }

    /// Carries out a command. Only [`Applied::Changed`] changes anything.
    pub fn apply(&mut self, Command { at, request, change }: Command) -> Result<Applied, Refusal> {
        if let Some(request) = request
            && let Some(subject) = self.replay(request, at)?
        {
            return Ok(Applied::Replayed(subject));
        }
        let subject = match &change {
            Change::RegisterCell(spec) => Some(Subject::Cell(spec.name.clone())),
            Change::BeginTenant { spec, .. } => Some(Subject::Tenant(spec.id)),
            _ => None,
        };
        let changed = match change {
            Change::Found { lineage } => self.lineage.is_none() && replace(&mut self.lineage, Some(lineage)),
            Change::Restore { lineage, state } => self.restore(lineage, *state)?,
            Change::Reconcile { cell, holdings } => self.reconcile(&cell, holdings, at)?,
            Change::SetOperators { keys } => replace(&mut self.operators, keys),
            Change::RegisterCell(spec) => self.register(*spec)?,
            Change::SetCellState { cell, state } => self.set_state(&cell, state)?,
            Change::RemoveCell { cell, force } => self.remove_cell(&cell, force, at)?,
            Change::FailOver { cell, generation, short, absent, operator } => {
                self.fail_over(&cell, generation, [short, absent], operator, at)?
            }
            Change::Promoted { cell, generation } => self.promoted(&cell, generation),
            Change::BeginTenant { spec, cell } => self.begin(spec, cell, at)?,
            Change::ActivateTenant { tenant } => self.activate(tenant)?,
            Change::AbandonTenant { tenant } => {
                self.tenant(tenant).and_then(Tenant::task) == Some(&Task::Create) && self.bury(tenant)
            }
            Change::WithdrawTenant { tenant } => self.bury(tenant),
            Change::Ask { tenant, wish, operator } => self.ask(tenant, wish, operator, at)?,
            Change::Report { tenant, cell, epoch, step } => self.report(tenant, (&cell, epoch), step, at),
            Change::Witness { cell, checkpoints } => self.witness(&cell, checkpoints),
        };
        match request.zip(subject) {
            Some((request, subject)) => self.receipts.insert(Receipt { request, subject, at }),
            None if changed => {}
            None => return Ok(Applied::Unchanged),
        }
        self.receipts.expire(at);
        Ok(Applied::Changed)
    }

    /// Stores a tenant in place of its earlier self.
    pub(super) fn put(&mut self, tenant: Tenant) {
        let id = tenant.spec.id;
        self.take(id);
        self.count(&tenant, 1);
        self.names.insert(tenant.spec.name.clone(), id);
        self.residents.insert((tenant.cell.clone(), id));
        self.busy.extend(tenant.duty.as_ref().map(|_| id));
        self.route(tenant.routed_at, id);
        self.tenants.insert(id, tenant);
    }

    /// Stores a tenant whose route has changed.
    pub(super) fn reroute(&mut self, tenant: Tenant) {
        self.version += 1;
        self.put(Tenant { routed_at: self.version, ..tenant });
    }

    /// Forgets all of a tenant but its id.
    pub(super) fn bury(&mut self, id: TenantId) -> bool {
        let Some(tenant) = self.take(id) else { return false };
        self.version += u64::from(tenant.routed_at > 0);
        let version = if tenant.routed_at > 0 { self.version } else { 0 };
        self.deleted.insert(id, version);
        self.route(version, id);
        true
    }

    fn take(&mut self, id: TenantId) -> Option<Tenant> {
        let tenant = self.tenants.remove(&id)?;
        self.count(&tenant, -1);
        self.names.remove(&tenant.spec.name);
        self.residents.remove(&(tenant.cell.clone(), id));
        self.busy.remove(&id);
        self.routes.remove(&tenant.routed_at);
        Some(tenant)
    }

    fn route(&mut self, version: Version, id: TenantId) {
        if version > 0 {
            self.routes.insert(version, id);
        }
    }

    fn count(&mut self, tenant: &Tenant, by: i32) {
        for name in tenant.places() {
            if let Some(cell) = self.cells.get_mut(name) {
                cell.tenants = cell.tenants.saturating_add_signed(by);
            }
        }
    }
}

/// Whether the value differs from the one it replaces.
pub(super) fn replace<T: PartialEq>(place: &mut T, value: T) -> bool {
    std::mem::replace(place, value) != *place
}

/// The state without its indexes, as snapshots hold it.
#[derive(Serialize, Deserialize)]
struct Stored {
    lineage: Option<u64>,
    version: Version,
    operators: Vec<(KeyId, Digest)>,
    cells: Vec<Cell>,
    tenants: Vec<Tenant>,
    deleted: Vec<(TenantId, Version)>,
    receipts: Vec<Receipt>,
}

impl From<Placement> for Stored {
    fn from(Placement { lineage, version, operators, cells, tenants, deleted, receipts, .. }: Placement) -> Self {
        let (cells, tenants) = (cells.values().cloned().collect(), tenants.values().cloned().collect());
        let (deleted, receipts) = (deleted.into_iter().collect(), receipts.iter().cloned().collect());
        Self { lineage, version, operators, cells, tenants, deleted, receipts }
    }
}

impl From<Stored> for Placement {
    fn from(Stored { lineage, version, operators, cells, tenants, deleted, receipts }: Stored) -> Self {
        let cells = cells.into_iter().map(|cell| (cell.name.clone(), Cell { tenants: 0, ..cell })).collect();
        let mut placement = Self { lineage, version, operators, cells, ..Self::default() };
        deleted.iter().for_each(|(id, version)| placement.route(*version, *id));
        placement.deleted.extend(deleted);
        tenants.into_iter().for_each(|tenant| placement.put(tenant));
        receipts.into_iter().for_each(|receipt| placement.receipts.insert(receipt));
        placement
    }
}
