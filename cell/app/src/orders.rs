//! Carrying out the control plane's orders about one tenant. Each can be repeated, and cut short anywhere.

use std::sync::Arc;

use oml_api::{
    Empty,
    authority::Signed,
    internal::{Act, Order, Report},
};
use oml_domain::{
    Actor, Digest, Event, KeyId, Name, TenantId,
    lake::Differences,
    recovery,
    tenure::{Tenure, Turn},
};

use crate::{Cell, Error, Result, commit::Work, keys::Generation, ports::Transit};

/// The principal of the keys that operators issue.
const ADMIN: &str = "admin";

impl Cell {
    pub async fn obey(self: &Arc<Self>, order: &Signed<Order>) -> Result<Report> {
        let order = self.control_key.open(order)?;
        self.check_addressee(order.cell)?;
        let mut progress = None;
        match &order.act {
            Act::Provision { name, admin_key, admin_key_hash } => {
                self.provision(&order, name, (*admin_key, *admin_key_hash)).await?
            }
            Act::IssueAdminKey { key, hash } => self.issue_admin_key(&order, *key, *hash).await?,
            Act::SetSuspended { suspended } => self.set_suspended(&order, *suspended).await?,
            Act::Send { to } => self.start_sending(&order, to).await?,
            Act::Copy { from } => progress = Some(self.copy(&order, from).await?),
            Act::Freeze { patient } => self.freeze(&order, *patient).await?,
            Act::Verify { from, head } => self.verify(&order, from, *head).await?,
            Act::Activate { head } => self.activate(&order, *head).await?,
            Act::Thaw => self.resume(&order, Turn::Thaw, None).await?,
            Act::Fence => self.resume(&order, Turn::Fence, None).await?,
            Act::Acknowledge { witnessed } => {
                self.resume(&order, Turn::Acknowledge, Some(Event::Recovered { witnessed: *witnessed })).await?;
            }
            Act::Purge => self.purge(&order).await?,
        }
        let head = self.store.connect(order.tenant).await?.head().await?;
        Ok(Report { head: head.map(|head| head.mark()).unwrap_or_default(), progress })
    }

    /// Makes a tenant's projections and indexes again, in one transaction. Its writes wait meanwhile; its reads do not.
    pub async fn rebuild(self: &Arc<Self>, tenant: TenantId) -> Result<Empty> {
        drop(self.vouched(tenant).await?);
        Work::rebuild_alone(self.clone(), tenant).await.map(|()| Empty {})
    }

    /// Journals that a tenant's lake was found wrong. The lakewriter builds it again when it comes to that entry.
    pub async fn repair_lake(self: &Arc<Self>, tenant: TenantId, differences: Differences) -> Result<Empty> {
        drop(self.vouched(tenant).await?);
        let mut work = Work::lock(self.clone(), tenant).await?;
        work.head().tenure.serves()?;
        work.record([Event::LakeRepaired(differences)])?;
        work.commit().await.map(|()| Empty {})
    }

    /// Begins an order's transaction with its change of tenure, and gives the tenure before that too.
    /// `None` if the order was carried out before.
    pub(crate) async fn turn(
        self: &Arc<Self>,
        order: &Order,
        turn: Turn,
        transit: Option<Transit>,
    ) -> Result<Option<(Work, Tenure)>> {
        // First, since a higher epoch would hide the markers that the journal lacks.
        drop(self.vouched(order.tenant).await?);
        let mut work = Work::lock(self.clone(), order.tenant).await?;
        let before = work.head().tenure;
        if before.is_home() && !work.head().is_vouched && !work.head().is_lost {
            return Err(Error::Unavailable("the database has restarted since the order came".to_owned()));
        }
        let Some(tenure) = work.head().after(turn, order.epoch)? else { return work.commit().await.map(|()| None) };
        let transit = transit.or_else(|| work.head().transit.clone().filter(|_| tenure == Tenure::Frozen));
        work.enter(tenure, order.epoch, transit).await?;
        work.act_as(order.operator.map_or(Actor::System, |key| Actor::Operator { key }));
        Ok(Some((work, before)))
    }

    async fn provision(self: &Arc<Self>, order: &Order, name: &Name, (key, hash): (KeyId, Digest)) -> Result<()> {
        let keys = Generation::generate(&*self.keyrings.kms, order.tenant).await?.first(order.tenant);
        self.store.found(order.tenant, order.epoch, &keys).await?;
        let Some((mut work, _)) = self.turn(order, Turn::Amend, None).await? else { return Ok(()) };
        if work.directory().tenant().is_none() {
            let (admin, signer) = (work.principal(ADMIN), self.signing_key.signer().clone());
            work.record(Event::founding(name.clone(), signer, (key, hash, admin), work.now()))?;
            work.keep_principal(admin, ADMIN);
        }
        work.commit().await
    }

    async fn issue_admin_key(self: &Arc<Self>, order: &Order, key: KeyId, hash: Digest) -> Result<()> {
        let Some((mut work, _)) = self.turn(order, Turn::Amend, None).await? else { return Ok(()) };
        if work.directory().key(key).is_none() {
            let admin = work.principal(ADMIN);
            work.record([Event::operators_admin((key, hash, admin), work.now())])?;
            work.keep_principal(admin, ADMIN);
        }
        work.commit().await
    }

    async fn set_suspended(self: &Arc<Self>, order: &Order, suspended: bool) -> Result<()> {
        if let Some((mut work, _)) = self.turn(order, Turn::Amend, None).await? {
            work.record(recovery::set_suspended(work.directory(), suspended))?;
            work.commit().await?;
        }
        self.mark(order.tenant).await
    }

    /// Takes the journal up again where it stands, so any hand-over at its end is void.
    async fn resume(self: &Arc<Self>, order: &Order, turn: Turn, event: Option<Event>) -> Result<()> {
        let Some((mut work, before)) = self.turn(order, turn, None).await? else { return Ok(()) };
        work.record(recovery::void_hand_over(work.directory()).into_iter().chain(event))?;
        if before == Tenure::Frozen {
            work.store().await?.drop_unsent_serves().await?;
        }
        work.commit().await
    }
}
