//! A tenant's life as a state machine: one duty at a time, each at an epoch of its own.

use super::{Duty, MoveOutcome, Placement, Step, Task, Tenant, TenantSpec, Wish};
use crate::{Epoch, KeyId, Name, Refusal, TenantId, Timestamp};

/// A move never waits its turn, since it may be frozen. So they are limited as they are asked for.
const MOVES_PER_CELL: usize = 16;

impl Tenant {
    /// Replaces any duty with a new one. The new epoch makes cells refuse the old one's orders.
    pub(super) fn assign(&mut self, task: Task, operator: Option<KeyId>, since: Timestamp) {
        self.epoch += 1;
        self.duty = Some(Duty { task, operator, since });
    }

    /// Notes that a move which has not been activated, if there is one, has come to nothing.
    pub(super) fn note_abort(&mut self, reason: &str, at: Timestamp) {
        if let (Some((from, to)), Some(Task::Move { .. } | Task::Activate { .. })) = (self.journey(), self.task()) {
            self.last_move =
                Some(MoveOutcome { from: from.clone(), to: to.clone(), at, aborted: Some(reason.to_owned()) });
        }
    }

    pub(super) fn abort(&mut self, reason: &str, operator: Option<KeyId>, at: Timestamp) {
        let to = self.journey().map(|(_, to)| to.clone());
        self.note_abort(reason, at);
        self.assign(Task::Thaw { to }, operator, at);
    }

    /// Gives up a target that has lost the tenant, for the source that was frozen. What it wrote there is lost.
    pub(super) fn fall_back(mut self, from: Name, operator: Option<KeyId>, at: Timestamp) -> Self {
        let (to, aborted) = (std::mem::replace(&mut self.cell, from.clone()), Some("The target was lost.".to_owned()));
        let witnessed = self.witnessed.take().map_or(0, |seen| seen.size);
        self.assign(Task::Acknowledge { witnessed }, operator, at);
        Self { last_move: Some(MoveOutcome { from, to, at, aborted }), ..self }
    }

    fn go_on(&mut self, task: Task) {
        self.duty = self.duty.take().map(|duty| Duty { task, ..duty });
    }

    /// Whether it serves where it is, with nothing under way.
    pub fn check_idle(&self) -> Result<(), Refusal> {
        let why = match self.task() {
            Some(Task::Create) => "is being created",
            Some(Task::Delete) => "is being deleted",
            _ if self.fenced => "is fenced. Run `oml tenant acknowledge` first",
            Some(_) if self.journey().is_some() => "is moving. Wait, or run `oml cell move --abort`",
            Some(_) => "waits for its cell to carry out an earlier order",
            None => return Ok(()),
        };
        Err(Refusal::wrong_state(format!("Tenant `{}` {why}.", self.spec.name)))
    }
}

impl Placement {
    pub(super) fn begin(&mut self, spec: TenantSpec, cell: Name, at: Timestamp) -> Result<bool, Refusal> {
        self.propose(&spec, Some(&cell))?;
        let duty = Some(Duty { task: Task::Create, operator: None, since: at });
        self.put(Tenant { duty, ..Tenant::new(spec, cell, 1, at) });
        Ok(true)
    }

    pub(super) fn activate(&mut self, id: TenantId) -> Result<bool, Refusal> {
        let undone = || Refusal::unavailable("The creation was interrupted and undone. Try again.");
        let tenant = self.tenant(id).ok_or_else(undone)?.clone();
        let is_new = tenant.task() == Some(&Task::Create);
        if is_new {
            self.reroute(Tenant { duty: None, ..tenant });
        }
        Ok(is_new)
    }

    pub(super) fn ask(
        &mut self,
        id: TenantId,
        wish: Wish,
        operator: Option<KeyId>,
        at: Timestamp,
    ) -> Result<bool, Refusal> {
        let mut tenant = self.tenant(id).ok_or_else(|| Refusal::not_found("such tenant"))?.clone();
        let name = tenant.spec.name.clone();
        match (wish, tenant.task()) {
            (Wish::Move { to }, Some(Task::Move { to: going })) if to == *going => return Ok(false),
            (Wish::Move { to }, None | Some(Task::Activate { .. } | Task::Purge { .. })) if to == tenant.cell => {
                return Ok(false);
            }
            (Wish::Move { to }, _) => {
                tenant.check_idle()?;
                self.cell(&tenant.cell)?.check_steady()?;
                self.wanted(&to)?.admit(&tenant.spec.regions)?;
                let is_leaving =
                    |other: &&Tenant| other.cell == tenant.cell && matches!(other.task(), Some(Task::Move { .. }));
                if self.busy().filter(is_leaving).count() >= MOVES_PER_CELL {
                    return Err(Refusal::unavailable(format!(
                        "{MOVES_PER_CELL} tenants are leaving its cell already."
                    )));
                }
                tenant.assign(Task::Move { to }, operator, at);
            }
            (Wish::Abort, Some(Task::Move { .. })) => tenant.abort("An operator aborted it.", operator, at),
            (Wish::Abort, Some(Task::Thaw { .. })) | (Wish::Delete, Some(Task::Delete)) => return Ok(false),
            (Wish::Abort, Some(Task::Activate { .. } | Task::Purge { .. })) => {
                return Err(Refusal::wrong_state(format!("The move of `{name}` is committed. Move it back instead.")));
            }
            (Wish::Abort, _) => return Err(Refusal::wrong_state(format!("Tenant `{name}` is not moving."))),
            (wish @ (Wish::Suspend | Wish::Resume), task) => {
                // The witness purges a source too, so a cell that is down does not hold up a suspension.
                if !matches!(task, Some(Task::Suspend | Task::Purge { .. })) {
                    tenant.check_idle()?;
                }
                tenant.suspended = wish == Wish::Suspend;
                tenant.assign(Task::Suspend, operator, at);
            }
            (Wish::Acknowledge, Some(Task::Acknowledge { .. })) => return Ok(false),
            (Wish::Acknowledge, None | Some(Task::Fence)) if tenant.fenced => {
                let witnessed = tenant.witnessed.take().map_or(0, |seen| seen.size);
                tenant.assign(Task::Acknowledge { witnessed }, operator, at);
            }
            (Wish::Acknowledge, _) => return Err(Refusal::wrong_state(format!("Tenant `{name}` is not fenced."))),
            (Wish::Delete, _) => {
                tenant.assign(Task::Delete, operator, at);
                self.reroute(tenant);
                return Ok(true);
            }
        }
        self.put(tenant);
        Ok(true)
    }

    /// The tenant, if it is still where and when the leader saw it.
    pub(super) fn still(&self, id: TenantId, (cell, epoch): (&Name, Epoch)) -> Option<Tenant> {
        self.tenant(id).filter(|tenant| tenant.cell == *cell && tenant.epoch == epoch).cloned()
    }

    pub(super) fn report(&mut self, id: TenantId, seen: (&Name, Epoch), step: Step, at: Timestamp) -> bool {
        let Some(mut tenant) = self.still(id, seen) else { return false };
        let operator = tenant.duty.as_ref().and_then(|duty| duty.operator);
        match (step, tenant.task().cloned()) {
            (Step::Verified { head }, Some(Task::Move { to })) => {
                let from = std::mem::replace(&mut tenant.cell, to);
                tenant.placed_at = tenant.epoch;
                tenant.go_on(Task::Activate { from, head });
            }
            (Step::Activated, Some(Task::Activate { from, .. })) => {
                tenant.last_move = Some(MoveOutcome { from: from.clone(), to: tenant.cell.clone(), at, aborted: None });
                tenant.go_on(Task::Purge { from });
            }
            (Step::Failed { reason }, Some(Task::Move { .. })) => tenant.abort(&reason, operator, at),
            (Step::Returned { reason }, Some(Task::Activate { from, .. })) => {
                tenant.abort(&reason, operator, at);
                tenant.cell = from;
            }
            (Step::Done, Some(Task::Delete)) => return self.bury(id),
            (Step::Done, Some(Task::Acknowledge { .. })) => (tenant.fenced, tenant.duty) = (false, None),
            (Step::Done, Some(Task::Purge { .. } | Task::Thaw { .. } | Task::Suspend | Task::Fence)) => {
                tenant.duty = None
            }
            (Step::Missing, Some(Task::Thaw { .. } | Task::Suspend | Task::Fence | Task::Acknowledge { .. })) => {
                (tenant.fenced, tenant.duty) = (true, None);
            }
            (Step::Diverged, _) if tenant.is_watched() => {
                tenant.note_abort("The tenant was fenced.", at);
                tenant.fenced = true;
                tenant.assign(Task::Fence, None, at);
            }
            (Step::Stranded, None) => tenant.assign(Task::Thaw { to: None }, None, at),
            (Step::Strayed, None) => tenant.epoch += 1,
            _ => return false,
        }
        if tenant.cell == *seen.0 {
            self.put(tenant)
        } else {
            self.reroute(tenant)
        }
        true
    }
}
