//! Failing a cell over: what it would cost, promoting the standby, and fencing the site that was lost.

use std::{collections::HashMap, time::Duration};

use oml_api::{
    control::{Failover, Loss, Surplus},
    internal::{Challenge, SiteAct},
    merkle::extends,
};
use oml_domain::{
    KeyId, Name, Refusal, limits,
    placement::{Cell, Change, Placement},
};
use tokio::time::sleep;

use super::witness::ROLL_WITHIN;
use crate::{
    Service,
    cells::{Fault, call},
};

const TELL_EVERY: Duration = Duration::from_secs(1);

impl Service {
    /// Compares the standby with the witness. With an operator, it then commits the failover.
    pub async fn fail_over(
        &self,
        state: &Placement,
        name: &Name,
        operator: Option<KeyId>,
    ) -> Result<Failover, Refusal> {
        let cell = state.cell(name)?;
        let to = cell.successor()?.clone();
        self.probe_standby(name, &cell.signer, &to.internal_url).await?;
        let roll = call(name, ROLL_WITHIN, self.cells.at(&to.internal_url).roll()).await?;
        let kept: HashMap<_, _> = roll
            .iter()
            .filter(|entry| entry.tenure.is_home())
            .map(|entry| (entry.tenant, entry.head.seq.unsigned_abs()))
            .collect();
        let (mut short, mut absent, mut losses) = (Vec::new(), Vec::new(), Vec::new());
        for tenant in state.residents(name) {
            let (witnessed, kept) = (tenant.witnessed_size(), kept.get(&tenant.spec.id).copied().unwrap_or(0));
            absent.extend((kept == 0).then_some(tenant.spec.id));
            if kept < witnessed {
                short.push(tenant.spec.id);
                losses.push(Loss { tenant: tenant.spec.name.clone(), witnessed, kept });
            }
        }
        if operator.is_some() {
            self.node
                .change(Change::FailOver {
                    cell: name.clone(),
                    generation: cell.generation + 1,
                    short,
                    absent,
                    operator,
                })
                .await?;
        }
        Ok(Failover { to, tenants: cell.tenants, losses })
    }

    pub(super) async fn promote(&self, name: &Name) -> Result<(), Fault> {
        let cell = self.cell(name)?;
        // A restored state may not know that the standby has taken over.
        if let Some(standby) = cell.standby.as_ref().filter(|_| cell.unheard)
            && let Ok(site) = self.probe_standby(name, &cell.signer, &standby.internal_url).await
            && !site.standby
            && site.generation > cell.generation
        {
            let (short, absent, operator) = Default::default();
            self.node
                .record(Change::FailOver { cell: name.clone(), generation: site.generation, short, absent, operator })
                .await?;
        }
        if cell.promoting {
            self.order_site(&cell, &cell.site.internal_url, SiteAct::Promote).await?;
            self.node.record(Change::Promoted { cell: cell.name, generation: cell.generation }).await?;
        }
        Ok(())
    }

    /// Tells a site that was restored from before its last failover which generation it is.
    pub(super) async fn remind(&self, cell: &Cell) -> bool {
        self.order_site(cell, &cell.site.internal_url, SiteAct::Promote).await.is_ok()
    }

    pub(super) async fn watch_lost_sites(&self, name: &Name) {
        // A site can be lost more than once.
        self.notes.cell(name, |note| note.surplus.clear());
        loop {
            // Not before the promotion: a standby that still streams would take the word for itself.
            if let Some(cell) = self.cell(name).ok().filter(|cell| !cell.promoting) {
                for url in cell.lost.iter().map(|site| &site.internal_url) {
                    if self.order_site(&cell, url, SiteAct::Lose).await.is_ok()
                        && !self.notes.cell(name, |note| note.surplus.contains_key(url))
                        && let Ok(surplus) = self.surplus(name, url).await
                    {
                        tracing::warn!(cell = %name, url, tenants = surplus.len(), "fenced a lost site, and counted the journals that went on there");
                        self.notes.cell(name, |note| note.surplus.insert(url.clone(), surplus));
                    }
                }
            }
            sleep(TELL_EVERY).await;
        }
    }

    /// The journals at a lost site that those of the tenants' owners do not extend.
    async fn surplus(&self, name: &Name, url: &str) -> Result<Vec<Surplus>, Fault> {
        let (lost, state, mut surplus) = (self.cells.at(url), self.node.local(), Vec::new());
        let roll = call(name, ROLL_WITHIN, lost.roll()).await?;
        for entries in roll.chunks(limits::BATCH.most) {
            let challenges: Vec<_> = entries.iter().map(|entry| Challenge { tenant: entry.tenant, since: 0 }).collect();
            for old in call(name, ROLL_WITHIN, lost.attest(&challenges)).await?.into_iter().map(|old| old.checkpoint) {
                let Some(tenant) = state.tenant(old.tenant) else { continue };
                let (owner, challenge) =
                    (self.client(state.cell(&tenant.cell)?), [Challenge { tenant: old.tenant, since: old.size }]);
                let new = call(&tenant.cell, ROLL_WITHIN, owner.attest(&challenge)).await?.pop();
                if !new.is_some_and(|new| {
                    extends((old.size, old.root), (new.checkpoint.size, new.checkpoint.root), &new.proof)
                }) {
                    surplus.push(Surplus { tenant: tenant.spec.name.clone(), entries: old.size });
                }
            }
        }
        Ok(surplus)
    }
}
