//! Creating a tenant: begin in the log, provision in the cell, activate in the log.
//!
//! The admin key's secret exists only in the memory of the task that runs these steps. A creation that loses its task
//! or its caller would leave a tenant that nobody can enter, so it is undone and never finished by someone else.

use std::{collections::HashSet, sync::Arc, time::Duration};

use oml_api::{
    ApiKey, Client, ClientError,
    control::{CreatedTenant, NewTenant},
    internal::Provision,
};
use oml_domain::{
    Code, KeyId, Name, Refusal, TenantId,
    placement::{Applied, Change, Request, Subject, Tenant, TenantSpec, TenantState},
};
use tokio::sync::{oneshot, watch};

use crate::Service;

const PROVISION_WITHIN: Duration = Duration::from_secs(20);
/// The pauses before asking again a cell that was down or busy.
const PROVISION_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
const SWEEP_EVERY: Duration = Duration::from_secs(5);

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
        let spec = TenantSpec { id, name, regions, operator, admin_key: key.id(), admin_key_hash: key.hash() };
        let unsent = match self.create(spec, cell, request, &mut reply).await {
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
        wanted: Option<Name>,
        request: Option<Request>,
        reply: &mut Reply,
    ) -> Result<Tenant, Refusal> {
        let id = spec.id;
        self.abandon(&spec.name).await?;
        let begun = self.node.write(request, |state| {
            let cell = state.propose(&spec, wanted.as_ref())?.name.clone();
            Ok(Change::BeginTenant { spec, cell })
        });
        if let Applied::Replayed(Subject::Tenant(earlier)) = begun.await? {
            return Ok(self.find(earlier).await?.0);
        }
        let (tenant, url) = self.find(id).await?;
        tokio::select! {
            provisioned = self.provision(&tenant, &url) => provisioned?,
            () = reply.closed() => return Err(interrupted()),
            () = self.stopping.cancelled() => return Err(interrupted()),
        }
        self.node.change(Change::ActivateTenant { tenant: id }).await?;
        tracing::info!(tenant = %id, cell = %tenant.cell, "created a tenant");
        Ok(tenant)
    }

    /// A tenant, and its cell's internal URL.
    async fn find(&self, id: TenantId) -> Result<(Tenant, String), Refusal> {
        let state = self.node.read().await?;
        let tenant = state.tenant(id).ok_or_else(interrupted)?;
        Ok((tenant.clone(), state.cell(&tenant.cell).ok_or_else(interrupted)?.internal_url.clone()))
    }

    async fn provision(&self, tenant: &Tenant, url: &str) -> Result<(), Refusal> {
        let TenantSpec { id, name, operator, admin_key, admin_key_hash, .. } = tenant.spec.clone();
        let order = Provision { tenant: id, name, epoch: tenant.epoch, operator, admin_key, admin_key_hash };
        let attempts = async {
            let client = Client::new(url, &self.cluster_token)?;
            for pause in PROVISION_PAUSES {
                match client.provision(&order).await {
                    Err(ClientError::Refused(problem)) if problem.status < 500 => return Err(problem.into()),
                    Err(_) => tokio::time::sleep(pause).await,
                    Ok(()) => return Ok(()),
                }
            }
            client.provision(&order).await
        };
        let fault = match tokio::time::timeout(PROVISION_WITHIN, attempts).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(ClientError::Refused(problem))) if problem.code == Code::BadKey => {
                "refused the cluster token".into()
            }
            Ok(Err(ClientError::Refused(problem))) => format!("answered `{}`", problem.code.as_str()),
            Ok(Err(ClientError::Foreign(status))) => format!("answered with status {status}"),
            Ok(Err(ClientError::Transport(_))) => "cannot be reached".into(),
            Err(_) => "did not answer in time".into(),
        };
        let cell = &tenant.cell;
        tracing::warn!(tenant = %id, %cell, url, fault, "cannot provision a tenant");
        Err(Refusal::unavailable(format!("Cell `{cell}` {fault}, so the tenant was not created. Try again.")))
    }

    /// Undoes the unfinished creation of `name`, if there is one. The caller has claimed the name.
    async fn abandon(&self, name: &Name) -> Result<(), Refusal> {
        let state = self.node.read().await?;
        if let Some(tenant) = state.tenant_named(name).filter(|tenant| tenant.state == TenantState::Creating) {
            self.node.change(Change::AbandonTenant { tenant: tenant.spec.id }).await?;
            tracing::info!(tenant = %tenant.spec.id, cell = %tenant.cell, "undid an unfinished creation");
        }
        Ok(())
    }

    /// Undoes every creation that no task is running.
    pub async fn sweep(&self) -> Result<(), Refusal> {
        let state = self.node.read().await?;
        let unfinished = state.creating().filter_map(|id| state.tenant(id));
        let claims: Vec<_> = unfinished.filter_map(|tenant| self.names.try_claim(&tenant.spec.name)).collect();
        for claim in claims {
            self.abandon(&claim.name).await?;
        }
        Ok(())
    }

    pub async fn keep_sweeping(self: Arc<Self>) {
        while self.stopping.run_until_cancelled(tokio::time::sleep(SWEEP_EVERY)).await.is_some() {
            if let Err(refusal) = self.sweep().await {
                tracing::warn!(code = refusal.code.as_str(), "cannot undo unfinished creations yet");
            }
        }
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
