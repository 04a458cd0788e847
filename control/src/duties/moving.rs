//! The orders of a move. A new leader gives those of a stage again from its first.

use std::time::Duration;

use oml_api::{
    control::MoveStep,
    internal::{Act, Mark},
};
use oml_domain::{
    Digest, Epoch, Name, Seq,
    placement::{Step, Tenant},
    tenure::Tenure,
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::orders::back_off;
use crate::{
    Service,
    cells::{BRIEF, Fault, call},
};

/// How long the source may decline a freeze because the tail is long.
const PATIENCE: Duration = Duration::from_secs(20);
const STALLED: Duration = Duration::from_secs(150);
/// With the thaw, this must end well before routers give up on the requests that they hold.
const STALLED_FROZEN: Duration = Duration::from_secs(8);
/// Lets the reads that began before the freeze finish.
const PURGE_AFTER: Duration = Duration::from_secs(2);
/// After this the witness purges the copy, when its cell is back.
const PURGE_WITHIN: Duration = Duration::from_secs(300);

impl Service {
    /// Everything before the commit.
    pub(super) async fn bring_over(&self, tenant: &Tenant, to: &Name) -> Step {
        let progressed = watch::Sender::new(Instant::now());
        let outcome = tokio::select! {
            outcome = self.copy_and_freeze(tenant, to, &progressed) => outcome.map_err(|fault| fault.detail),
            () = self.stalled(tenant, &progressed) => {
                Err(format!("It stalled. {}", self.notes.duty(tenant, |note| note.fault.take()).unwrap_or_default()))
            }
        };
        match outcome {
            Ok(Mark { seq, hash }) => Step::Verified { head: (seq, hash) },
            Err(reason) => Step::Failed { reason: reason.trim_end().to_owned() },
        }
    }

    async fn copy_and_freeze(
        &self,
        tenant: &Tenant,
        to: &Name,
        progressed: &watch::Sender<Instant>,
    ) -> Result<Mark, Fault> {
        let from = || self.cell(&tenant.cell).map(|cell| cell.site.internal_url);
        let copy = async || {
            let progress = self.deliver(to, tenant, Act::Copy { from: from()? }).await?.progress;
            let before = self.notes.duty(tenant, |note| std::mem::replace(&mut note.progress, progress));
            Ok::<_, Fault>((progress.is_some_and(|progress| progress.ready), progress != before))
        };
        let reach = |step| {
            progressed.send_replace(Instant::now());
            self.notes.duty(tenant, |note| note.step = step);
        };
        self.deliver(&tenant.cell, tenant, Act::Send { to: self.cell(to)?.signer }).await?;
        while let (false, has_moved) = copy().await? {
            if has_moved {
                reach(MoveStep::Copying);
            } else {
                sleep(Duration::from_millis(20)).await;
            }
        }
        reach(MoveStep::Freezing);
        let since = Instant::now();
        let head = loop {
            match self.try_order(&tenant.cell, tenant, Act::Freeze { patient: since.elapsed() < PATIENCE }).await {
                Err(Fault { is_final: false, .. }) => sleep(Duration::from_millis(20)).await,
                outcome => break outcome?.head,
            }
            copy().await?;
        };
        reach(MoveStep::Frozen);
        self.deliver(to, tenant, Act::Verify { from: from()?, head }).await.map(|_| head)
    }

    /// Asks the source whether it is frozen, since the answer to a freeze can be lost.
    async fn stalled(&self, tenant: &Tenant, progressed: &watch::Sender<Instant>) {
        let idle = || progressed.borrow().elapsed();
        loop {
            sleep(Duration::from_millis(500)).await;
            let is_frozen =
                idle() > STALLED_FROZEN && matches!(self.tenure(&tenant.cell, tenant).await, Ok((Tenure::Frozen, _)));
            if idle() > if is_frozen { STALLED_FROZEN } else { STALLED } {
                return;
            }
        }
    }

    pub(super) async fn tenure(&self, cell: &Name, tenant: &Tenant) -> Result<(Tenure, Epoch), Fault> {
        let entry = call(cell, BRIEF, self.client(&self.cell(cell)?).roll_entry(tenant.spec.id)).await?;
        Ok(entry.map_or((Tenure::Gone, 0), |entry| (entry.tenure, entry.epoch)))
    }

    pub(super) async fn activate(&self, tenant: &Tenant, (seq, hash): (Seq, Digest)) -> Step {
        let since = Instant::now();
        while let Err(Fault { detail, .. }) =
            self.deliver(&tenant.cell, tenant, Act::Activate { head: Mark { seq, hash } }).await
        {
            match self.tenure(&tenant.cell, tenant).await {
                // At an earlier epoch, it is a restored copy from an earlier stay.
                Ok((tenure, epoch)) if tenure.is_home() && epoch >= tenant.epoch => break,
                Ok(_) => return Step::Returned { reason: detail },
                Err(_) => back_off(since).await,
            }
        }
        Step::Activated
    }

    pub(super) async fn purge_source(&self, tenant: &Tenant, from: &Name) -> Step {
        sleep(PURGE_AFTER).await;
        timeout(PURGE_WITHIN, self.deliver(from, tenant, Act::Purge)).await.ok();
        Step::Done
    }

    /// The target is purged only once the source serves again. If it is down, that is left to the witness.
    pub(super) async fn thaw(&self, tenant: &Tenant, to: Option<&Name>) -> Step {
        let done = self.insist(tenant, [Act::Thaw]).await;
        if let Some(to) = to.filter(|to| done == Step::Done && self.cell(to).is_ok_and(|cell| cell.is_steady())) {
            self.order(to, tenant, Act::Purge).await.ok();
        }
        done
    }
}
