//! Carrying out one duty. Its task is dropped as soon as the duty changes, so it may retry without end.

use std::{sync::Arc, time::Duration};

use oml_api::internal::{Act, Report};
use oml_domain::{
    Name,
    placement::{Change, Step, Task, Tenant},
};
use tokio::time::{Instant, sleep};

use crate::{Service, cells::Fault};

/// Pauses between tries that grow with the time spent failing: short while requests may be held, long for a dead cell.
pub(super) async fn back_off(since: Instant) {
    sleep((since.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_secs(5))).await;
}

impl Service {
    pub(super) async fn carry_out(self: Arc<Self>, tenant: Tenant) {
        let suspension = Act::SetSuspended { suspended: tenant.suspended };
        let step = match tenant.task() {
            Some(Task::Move { to }) => self.bring_over(&tenant, to).await,
            Some(&Task::Activate { head, .. }) => self.activate(&tenant, head).await,
            Some(Task::Purge { from }) => self.purge_source(&tenant, from).await,
            Some(Task::Thaw { to }) => self.thaw(&tenant, to.as_ref()).await,
            Some(Task::Suspend) => self.insist(&tenant, [suspension]).await,
            Some(Task::Fence) => self.insist(&tenant, [Act::Fence]).await,
            // It may have taken the place of a suspension. It never ends one, which a restored state may not know of.
            Some(&Task::Acknowledge { witnessed }) => {
                self.insist(
                    &tenant,
                    [Act::Acknowledge { witnessed }].into_iter().chain(tenant.suspended.then_some(suspension)),
                )
                .await
            }
            Some(Task::Delete) => self.insist(&tenant, [Act::Purge]).await,
            Some(Task::Create) | None => return,
        };
        let since = Instant::now();
        while self.report(&tenant, step.clone()).await.is_err() {
            back_off(since).await;
        }
    }

    pub(super) async fn report(&self, tenant: &Tenant, step: Step) -> Result<(), Fault> {
        let Tenant { spec, cell, epoch, .. } = tenant;
        tracing::info!(tenant = %spec.id, %cell, epoch, ?step, "a tenant's placement goes on");
        Ok(self.node.record(Change::Report { tenant: spec.id, cell: cell.clone(), epoch: *epoch, step }).await?)
    }

    /// Gives an order once, and keeps how it went for operators to see.
    pub(super) async fn try_order(&self, cell: &Name, tenant: &Tenant, act: Act) -> Result<Report, Fault> {
        let outcome = self.order(cell, tenant, act).await;
        let fault = outcome.as_ref().err().map(|fault| fault.detail.clone());
        if self.notes.duty(tenant, |note| std::mem::replace(&mut note.fault, fault.clone())) != fault
            && let Some(fault) = fault
        {
            tracing::info!(tenant = %tenant.spec.id, fault, "an order was not carried out");
        }
        outcome
    }

    /// Repeats an order until it is carried out or refused.
    pub(super) async fn deliver(&self, cell: &Name, tenant: &Tenant, act: Act) -> Result<Report, Fault> {
        let since = Instant::now();
        loop {
            match self.try_order(cell, tenant, act.clone()).await {
                Err(Fault { is_final: false, .. }) => back_off(since).await,
                outcome => return outcome,
            }
        }
    }

    /// Repeats orders to the tenant's cell until they are carried out. It gives up only if the cell does not have the tenant.
    pub(super) async fn insist(&self, tenant: &Tenant, acts: impl IntoIterator<Item = Act>) -> Step {
        let since = Instant::now();
        for act in acts {
            while self.deliver(&tenant.cell, tenant, act.clone()).await.is_err() {
                if act != Act::Purge
                    && self.tenure(&tenant.cell, tenant).await.is_ok_and(|(tenure, _)| !tenure.is_home())
                {
                    return Step::Missing;
                }
                back_off(since).await;
            }
        }
        Step::Done
    }
}
