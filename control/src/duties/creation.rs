//! Creating a tenant: begin in the log, provision in the cell, activate in the log.
//!
//! The admin key's secret exists only in the memory of the task that runs these steps. A creation that loses its task
//! or its caller would leave a tenant that nobody can enter, so it is undone and never finished by someone else.

use std::{collections::HashSet, sync::Arc, time::Duration};

use oml_api::{
    ApiKey,
    control::{CreatedTenant, NewTenant},
    internal::{Act, Order},
};
use oml_domain::{
    Code, KeyId, Name, Refusal, TenantId,
    placement::{Applied, Change, Request, Subject, Tenant, TenantSpec, TenantState},
};
use tokio::sync::{oneshot, watch};

use crate::{Service, cells::Fault};

const PROVISION_WITHIN: Duration = Duration::from_secs(20);
/// The pauses before asking again a cell that was down or busy.
const PROVISION_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

type Reply = oneshot::Sender<Result<CreatedTenant, Refusal>>;

impl Service {
    pub async fn create_tenant(
        self: Arc<Self>,
        new: NewTenant,
        operator: KeyId,
        request: Option<Request>,
    ) -> Result<CreatedTenant, Refusal> {
        // A retry waits here for the attempt before it, and so finds that one finished or undone.
        let claim = self.names.claim(&new.name).await;
        let (reply, answer) = oneshot::channel();
        // In a task of its own, since a caller that hangs up drops this future.
        let service = self.clone();
        self.tasks.spawn(async move {
            service.create_or_undo(new, operator, request, reply).await;
            drop(claim);
        });
        answer.await.unwrap_or_else(|_| Err(Refusal::new(Code::Internal, "The creation failed. Try again.")))
    }

    async fn create_or_undo(&self, new: NewTenant, operator: KeyId, request: Option<Request>, mut reply: Reply) {
        let NewTenant { name, cell, mut regions } = new;
        regions.sort();
        regions.dedup();
        let id = TenantId::from(uuid::Uuid::new_v4());
        let key = ApiKey::generate(Some(id));
        let spec = TenantSpec { id, name, regions, admin_key: Some(key.id()) };
        let unsent = match self.create(spec, (&key, operator), cell, request, &mut reply).await {
            Ok(Tenant { spec, cell, .. }) => {
                let admin_key = (spec.id == id).then(|| key.expose().to_owned());
                let created =
                    CreatedTenant { id: spec.id, name: spec.name, cell, admin_key_id: spec.admin_key, admin_key };
                if reply.send(Ok(created)).is_ok() {
                    return;
                }
                None
            }
            Err(refusal) => Some((reply, refusal)),
        };
        if let Err(refusal) = self.node.change(Change::WithdrawTenant { tenant: id }).await {
            tracing::warn!(tenant = %id, code = refusal.code.as_str(), "cannot undo a creation yet");
        }
        if let Some((reply, refusal)) = unsent {
            reply.send(Err(refusal)).ok();
        }
    }

    /// The tenant that this request made, now or when it was first sent.
    async fn create(
        &self,
        spec: TenantSpec,
        (key, operator): (&ApiKey, KeyId),
        wanted: Option<Name>,
        request: Option<Request>,
        reply: &mut Reply,
    ) -> Result<Tenant, Refusal> {
        let id = spec.id;
        self.abandon(&spec.name).await?;
        let begun = self.node.write(request, |state| {
            let cell = state.propose_among(&spec, wanted.as_ref(), |cell| self.notes.is_up(cell))?.name.clone();
            Ok(Change::BeginTenant { spec, cell })
        });
        if let Applied::Replayed(Subject::Tenant(earlier)) = begun.await? {
            return self.find(earlier);
        }
        let tenant = self.find(id)?;
        tokio::select! {
            provisioned = self.provision(&tenant, key, operator) => provisioned?,
            () = reply.closed() => return Err(interrupted()),
            () = self.stopping.cancelled() => return Err(interrupted()),
        }
        self.node.change(Change::ActivateTenant { tenant: id }).await?;
        tracing::info!(tenant = %id, cell = %tenant.cell, "created a tenant");
        Ok(tenant)
    }

    fn find(&self, id: TenantId) -> Result<Tenant, Refusal> {
        self.node.local().tenant(id).cloned().ok_or_else(interrupted)
    }

    async fn provision(&self, tenant: &Tenant, key: &ApiKey, operator: KeyId) -> Result<(), Refusal> {
        let (TenantSpec { id, name, .. }, cell) = (tenant.spec.clone(), self.cell(&tenant.cell)?);
        let act = Act::Provision { name, admin_key: key.id(), admin_key_hash: key.hash() };
        let order = Order { cell: cell.signer.id, tenant: id, epoch: tenant.epoch, operator: Some(operator), act };
        let attempts = async {
            for pause in PROVISION_PAUSES {
                match self.send(&cell, order.clone()).await {
                    Err(Fault { is_final: false, .. }) => tokio::time::sleep(pause).await,
                    outcome => return outcome,
                }
            }
            self.send(&cell, order.clone()).await
        };
        let fault = match tokio::time::timeout(PROVISION_WITHIN, attempts).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(fault)) => fault.detail,
            Err(_) => format!("Cell `{}` did not answer in time.", cell.name),
        };
        tracing::warn!(tenant = %id, fault, "cannot provision a tenant");
        Err(Refusal::unavailable(format!("{fault} The tenant was not created. Try again.")))
    }

    /// Undoes the unfinished creation of `name`, if there is one. The caller has claimed the name.
    async fn abandon(&self, name: &Name) -> Result<(), Refusal> {
        let state = self.node.read().await?;
        if let Some(tenant) = state.tenant_named(name).ok().filter(|tenant| tenant.state() == TenantState::Creating) {
            self.node.change(Change::AbandonTenant { tenant: tenant.spec.id }).await?;
            tracing::info!(tenant = %tenant.spec.id, cell = %tenant.cell, "undid an unfinished creation");
        }
        Ok(())
    }

    /// Undoes every creation that no task is running.
    pub async fn sweep(&self) -> Result<(), Refusal> {
        let state = self.node.local();
        let unfinished = state.busy().filter(|tenant| tenant.state() == TenantState::Creating);
        let claims: Vec<_> = unfinished.filter_map(|tenant| self.names.try_claim(&tenant.spec.name)).collect();
        for claim in claims {
            self.abandon(&claim.name).await?;
        }
        Ok(())
    }
}

fn interrupted() -> Refusal {
    Refusal::unavailable("The creation was interrupted and undone. Try again.")
}

/// The names that tasks of this process are working on.
#[derive(Default)]
pub struct Names(watch::Sender<HashSet<Name>>);

struct Claim {
    names: watch::Sender<HashSet<Name>>,
    name: Name,
}

impl Names {
    fn try_claim(&self, name: &Name) -> Option<Claim> {
        let free = self.0.send_if_modified(|names| names.insert(name.clone()));
        free.then(|| Claim { names: self.0.clone(), name: name.clone() })
    }

    async fn claim(&self, name: &Name) -> Claim {
        let mut names = self.0.subscribe();
        loop {
            if let Some(claim) = self.try_claim(name) {
                return claim;
            }
            names.changed().await.ok();
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.names.send_if_modified(|names| names.remove(&self.name));
    }
}
