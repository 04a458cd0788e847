//! What the leader has observed. None of it is replicated, and a new leader finds it out again.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use oml_api::{
    control::{self, Move, MoveStep, Surplus},
    internal::Progress,
};
use oml_domain::{
    Epoch, Name, TenantId, Timestamp,
    placement::{Placement, Task, Tenant},
};

#[derive(Default)]
pub struct Notes {
    duties: Mutex<HashMap<(TenantId, Epoch), DutyNote>>,
    cells: Mutex<HashMap<Name, CellNote>>,
}

#[derive(Clone, Default)]
pub struct DutyNote {
    pub step: MoveStep,
    pub progress: Option<Progress>,
    pub fault: Option<String>,
}

#[derive(Clone, Default)]
pub struct CellNote {
    pub fault: Option<String>,
    pub witnessed_at: Option<Timestamp>,
    pub unknown: Vec<TenantId>,
    /// By the internal URL of a lost site.
    pub surplus: HashMap<String, Vec<Surplus>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Notes {
    pub fn duty<T>(&self, tenant: &Tenant, visit: impl FnOnce(&mut DutyNote) -> T) -> T {
        visit(lock(&self.duties).entry((tenant.spec.id, tenant.epoch)).or_default())
    }

    pub fn cell<T>(&self, name: &Name, visit: impl FnOnce(&mut CellNote) -> T) -> T {
        visit(lock(&self.cells).entry(name.clone()).or_default())
    }

    /// A cell that has not been tried yet counts as up.
    pub fn is_up(&self, name: &Name) -> bool {
        self.cell(name, |note| note.fault.is_none())
    }

    pub(super) fn clear(&self) {
        self.keep_only(&Placement::default());
    }

    pub(super) fn keep_only(&self, state: &Placement) {
        lock(&self.duties)
            .retain(|(id, epoch), _| state.tenant(*id).is_some_and(|now| now.epoch == *epoch && now.duty.is_some()));
        lock(&self.cells).retain(|name, _| state.cell(name).is_ok());
    }

    /// A tenant as operators are shown it.
    pub fn show(&self, tenant: &Tenant) -> control::Tenant {
        let note = lock(&self.duties).get(&(tenant.spec.id, tenant.epoch)).filter(|_| tenant.duty.is_some()).cloned();
        let DutyNote { step, progress, fault } = note.unwrap_or_default();
        let moving = tenant.journey().zip(tenant.duty.as_ref()).map(|((from, to), duty)| {
            let step = match duty.task {
                Task::Activate { .. } => MoveStep::Frozen,
                Task::Purge { .. } => MoveStep::Purging,
                Task::Thaw { .. } => MoveStep::Aborting,
                _ => step,
            };
            Move { from: from.clone(), cell: to.clone(), step, since: duty.since, progress }
        });
        let (state, witnessed, pending) = (tenant.state(), tenant.witnessed_size(), tenant.duty.is_some());
        let Tenant { spec, cell, epoch, created_at, last_move, .. } = tenant.clone();
        let (id, name, regions) = (spec.id, spec.name, spec.regions);
        control::Tenant {
            id,
            name,
            cell,
            epoch,
            regions,
            state,
            created_at,
            moving,
            last_move,
            witnessed,
            pending,
            fault,
        }
    }
}
