//! The witness: it reads each cell's roll, and keeps only checkpoints that extend the ones it has.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use oml_api::{
    internal::{Act, Attestation, Challenge, Order, RollEntry},
    merkle::extends,
};
use oml_domain::{
    Name, TenantId, limits,
    placement::{Cell, Change, Finding, Holding, Placement, Seen, Step, Tenant},
    tenure::Tenure,
};
use tokio::time::{Instant, sleep};

use crate::{
    Service,
    cells::{Fault, call},
};

const EVERY: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
pub(super) const ROLL_WITHIN: Duration = Duration::from_secs(60);

impl Service {
    pub(super) async fn watch(self: Arc<Self>, name: Name) {
        let rounds = async {
            loop {
                let started = Instant::now();
                let fault = self.round(&name).await.err().map(|fault| fault.detail);
                // A cell with many tenants spends at most a fifth of its time on this.
                let pause = if fault.is_some() { EVERY } else { (started.elapsed() * 4).clamp(EVERY, LONGEST_PAUSE) };
                if self.notes.cell(&name, |note| std::mem::replace(&mut note.fault, fault.clone())) != fault {
                    tracing::info!(cell = %name, fault, "a cell's health has changed");
                }
                sleep(pause).await;
            }
        };
        tokio::join!(rounds, self.watch_lost_sites(&name));
    }

    async fn round(&self, name: &Name) -> Result<(), Fault> {
        self.promote(name).await?;
        let state = self.node.read().await?;
        let cell = state.cell(name)?;
        // What another database holds says nothing about this cell's tenants.
        let site = self.probe(name, &cell.site.internal_url).await?;
        if site.signer != cell.signer || site.generation < cell.generation && !self.remind(cell).await {
            return Err(Fault { detail: format!("Cell `{name}` is not the one that was registered."), is_final: true });
        }
        let roll = call(name, ROLL_WITHIN, self.client(cell).roll()).await?;
        if cell.unheard {
            let holdings = roll.into_iter().map(Holding::from).filter(|holding| state.is_news(name, holding)).collect();
            return Ok(self.node.record(Change::Reconcile { cell: name.clone(), holdings }).await?);
        }
        let (mut challenges, mut unknown) = (Vec::new(), Vec::new());
        for (id, finding) in findings(&state, name, roll) {
            match (finding, state.tenant(id)) {
                (Finding::Changed { since }, _) => challenges.push(Challenge { tenant: id, since }),
                (Finding::Report(step), Some(tenant)) => self.report(tenant, step).await?,
                (Finding::Stray { epoch }, _) => {
                    let order = Order { cell: cell.signer.id, tenant: id, epoch, operator: None, act: Act::Purge };
                    let fault = self.send(cell, order).await.err().map(|fault| fault.detail);
                    tracing::info!(tenant = %id, cell = %name, fault, "ordered a stray copy purged");
                }
                // A tenant that was created after the state was read is no stranger.
                _ => unknown
                    .extend(Some(id).filter(|id| self.node.local().tenant(*id).is_none_or(|now| now.cell != *name))),
            }
        }
        for challenges in challenges.chunks(limits::BATCH.most) {
            self.examine(&state, cell, challenges).await?;
        }
        self.notes.cell(name, |note| (note.unknown, note.witnessed_at) = (unknown, Some(SystemTime::now().into())));
        Ok(())
    }

    async fn examine(&self, state: &Placement, cell: &Cell, challenges: &[Challenge]) -> Result<(), Fault> {
        let attestations = call(&cell.name, ROLL_WITHIN, self.client(cell).attest(challenges)).await?;
        let (mut checkpoints, at) = (Vec::new(), SystemTime::now().into());
        for attestation in attestations {
            let Some(tenant) = state.tenant(attestation.checkpoint.tenant).filter(|tenant| tenant.cell == cell.name)
            else {
                continue;
            };
            if is_sound(tenant, cell, &attestation) {
                let Attestation { checkpoint, head, .. } = attestation;
                let seen = Seen { size: checkpoint.size, root: checkpoint.root, head, note: checkpoint.note, at };
                checkpoints.push((tenant.spec.id, tenant.epoch, seen));
            } else {
                self.report(tenant, Step::Diverged).await?;
            }
        }
        Ok(self.node.record(Change::Witness { cell: cell.name.clone(), checkpoints }).await?)
    }
}

/// For each tenant that the cell lists, and each that it should.
fn findings(state: &Placement, cell: &Name, roll: Vec<RollEntry>) -> Vec<(TenantId, Finding)> {
    let mut holdings: HashMap<_, _> = roll.into_iter().map(|entry| (entry.tenant, Holding::from(entry))).collect();
    for tenant in state.residents(cell).map(|tenant| tenant.spec.id) {
        holdings.entry(tenant).or_insert(Holding { tenant, epoch: 0, tenure: Tenure::Gone, head: Default::default() });
    }
    holdings.iter().filter_map(|(id, holding)| Some((*id, state.judge(cell, holding)?))).collect()
}

fn is_sound(tenant: &Tenant, cell: &Cell, Attestation { checkpoint, proof, .. }: &Attestation) -> bool {
    let old = tenant.witnessed.as_ref().map(|seen| (seen.size, seen.root)).unwrap_or_default();
    checkpoint.is_signed_by(&cell.signer) && extends(old, (checkpoint.size, checkpoint.root), proof)
}
