//! The replicated state, and how each command changes it.

use std::ops::Bound;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use super::{
    Applied, Cell, CellSpec, CellState, Change, Command, Request, Subject, Tenant, TenantSpec, TenantState,
    receipts::{Receipt, Receipts},
};
use crate::{Code, Digest, KeyId, Name, Refusal, TenantId, Timestamp};

/// Counts the changes that routers must hear of.
pub type Version = u64;

/// Everything that the control plane knows. A clone shares its structure, so it costs nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Placement {
    lineage: Option<u64>,
    version: Version,
    operators: Vec<(KeyId, Digest)>,
    cells: OrdMap<Name, Cell>,
    tenants: OrdMap<TenantId, Tenant>,
    receipts: Receipts,
    // The rest are indexes of `tenants`.
    names: OrdMap<Name, TenantId>,
    creating: OrdSet<TenantId>,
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

    pub fn cell(&self, name: &Name) -> Option<&Cell> {
        self.cells.get(name)
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.cells.values()
    }

    pub fn tenant(&self, id: TenantId) -> Option<&Tenant> {
        self.tenants.get(&id)
    }

    pub fn tenant_named(&self, name: &Name) -> Option<&Tenant> {
        self.tenant(*self.names.get(name)?)
    }

    /// Tenants in order of name.
    pub fn tenants_after(&self, name: Option<Name>) -> impl Iterator<Item = &Tenant> {
        let from = name.map_or(Bound::Unbounded, Bound::Excluded);
        self.names.range((from, Bound::Unbounded)).filter_map(|(_, id)| self.tenant(*id))
    }

    /// The creations that are neither finished nor undone.
    pub fn creating(&self) -> impl Iterator<Item = TenantId> {
        self.creating.iter().copied()
    }

    /// The tenants whose route changed after `version`, oldest change first.
    pub fn routed_after(&self, version: Version) -> impl Iterator<Item = &Tenant> {
        self.routes.range((Bound::Excluded(version), Bound::Unbounded)).filter_map(|(_, id)| self.tenant(*id))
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
            Change::SetOperators { keys } => replace(&mut self.operators, keys),
            Change::RegisterCell(spec) => self.register(spec)?,
            Change::SetCellState { cell, state } => self.set_state(&cell, state)?,
            Change::BeginTenant { spec, cell } => self.begin(spec, cell, at).map(|()| true)?,
            Change::ActivateTenant { tenant } => self.activate(tenant)?,
            Change::AbandonTenant { tenant } => self.creating.contains(&tenant) && self.remove(tenant),
            Change::WithdrawTenant { tenant } => self.remove(tenant),
        };
        match request.zip(subject) {
            Some((request, subject)) => self.receipts.insert(Receipt { request, subject, at }),
            None if changed => {}
            None => return Ok(Applied::Unchanged),
        }
        self.receipts.expire(at);
        Ok(Applied::Changed)
    }

    fn register(&mut self, spec: CellSpec) -> Result<bool, Refusal> {
        let old = self.cells.get(&spec.name);
        let cell = Cell::register(spec, old)?;
        if old == Some(&cell) {
            return Ok(false);
        }
        self.version += 1;
        self.cells.insert(cell.name.clone(), cell);
        Ok(true)
    }

    fn set_state(&mut self, name: &Name, state: CellState) -> Result<bool, Refusal> {
        let cell = self.cells.get_mut(name).ok_or_else(|| Refusal::not_found(format_args!("cell `{name}`")))?;
        Ok(replace(&mut cell.state, state))
    }

    fn begin(&mut self, spec: TenantSpec, cell: Name, created_at: Timestamp) -> Result<(), Refusal> {
        self.propose(&spec, Some(&cell))?;
        if let Some(cell) = self.cells.get_mut(&cell) {
            cell.tenants += 1;
        }
        self.insert(Tenant { spec, cell, epoch: 1, state: TenantState::Creating, created_at, routed_at: 0 });
        Ok(())
    }

    fn activate(&mut self, id: TenantId) -> Result<bool, Refusal> {
        let undone = || Refusal::unavailable("The creation was interrupted and undone. Try again.");
        let tenant = self.tenants.get_mut(&id).ok_or_else(undone)?;
        if self.creating.remove(&id).is_none() {
            return Ok(false);
        }
        self.version += 1;
        (tenant.state, tenant.routed_at) = (TenantState::Active, self.version);
        self.routes.insert(self.version, id);
        Ok(true)
    }

    fn insert(&mut self, tenant: Tenant) {
        let id = tenant.spec.id;
        match tenant.state {
            TenantState::Creating => self.creating.insert(id),
            TenantState::Active => self.routes.insert(tenant.routed_at, id),
        };
        self.names.insert(tenant.spec.name.clone(), id);
        self.tenants.insert(id, tenant);
    }

    /// Routers are not told: nobody holds a key that names this tenant.
    fn remove(&mut self, id: TenantId) -> bool {
        let Some(tenant) = self.tenants.remove(&id) else { return false };
        self.names.remove(&tenant.spec.name);
        self.creating.remove(&id);
        self.routes.remove(&tenant.routed_at);
        if let Some(cell) = self.cells.get_mut(&tenant.cell) {
            cell.tenants -= 1;
        }
        true
    }
}

/// Whether the value differs from the one it replaces.
fn replace<T: PartialEq>(place: &mut T, value: T) -> bool {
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
    receipts: Vec<Receipt>,
}

impl From<Placement> for Stored {
    fn from(Placement { lineage, version, operators, cells, tenants, receipts, .. }: Placement) -> Self {
        let (cells, tenants) = (cells.values().cloned().collect(), tenants.values().cloned().collect());
        Self { lineage, version, operators, cells, tenants, receipts: receipts.iter().cloned().collect() }
    }
}

impl From<Stored> for Placement {
    fn from(Stored { lineage, version, operators, cells, tenants, receipts }: Stored) -> Self {
        let cells = cells.into_iter().map(|cell| (cell.name.clone(), cell)).collect();
        let mut placement = Self { lineage, version, operators, cells, ..Self::default() };
        tenants.into_iter().for_each(|tenant| placement.insert(tenant));
        receipts.into_iter().for_each(|receipt| placement.receipts.insert(receipt));
        placement
    }
}
