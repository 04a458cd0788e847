//! What the control plane asks of this site as a whole: its roll, checkpoints for the witness, and failover.

use futures::{StreamExt, TryStreamExt, stream};
use oml_api::{
    authority::Signed,
    internal::{Attestation, Challenge, RollEntry, Site, SiteAct, SiteOrder},
};
use oml_domain::{Refusal, SignerId, TenantId, limits};

use crate::{Cell, Result, cases::tree, ports::SiteState};

const ATTESTATIONS_AT_ONCE: usize = 2;

impl Cell {
    pub async fn site(&self) -> Result<Site> {
        let SiteState { standby, generation, lost } = self.store.site().await?;
        Ok(Site { signer: self.signing_key.signer().clone(), standby, generation, lost })
    }

    pub async fn roll(&self, after: Option<TenantId>) -> Result<Vec<RollEntry>> {
        self.store.roll(after).await
    }

    pub async fn attest(&self, challenges: Vec<Challenge>) -> Result<Vec<Attestation>> {
        limits::BATCH.check("challenges", challenges.len())?;
        let attestations = stream::iter(challenges).map(|challenge| self.attest_one(challenge));
        attestations.buffered(ATTESTATIONS_AT_ONCE).try_filter_map(|found| async { Ok(found) }).try_collect().await
    }

    async fn attest_one(&self, Challenge { tenant, since }: Challenge) -> Result<Option<Attestation>> {
        let connection = self.store.connect(tenant).await?;
        let Some(head) = connection.head().await?.filter(|head| head.tenure.is_home() && head.seq > 0) else {
            return Ok(None);
        };
        let checkpoint = tree::checkpoint(&*connection, tenant, head.seq.unsigned_abs(), &self.signing_key).await?;
        let proof = tree::prove_extension(&*connection, since, checkpoint.size).await?;
        Ok(Some(Attestation { checkpoint, head: head.hash, proof }))
    }

    pub async fn obey_as_site(&self, order: &Signed<SiteOrder>) -> Result<Site> {
        let SiteOrder { cell, generation, act } = self.control_key.open(order)?;
        self.check_addressee(cell)?;
        let site = self.store.site().await?;
        match act {
            SiteAct::Promote if site.lost => {
                return Err(Refusal::wrong_state("This site lost an earlier failover. Build a new standby.").into());
            }
            SiteAct::Promote if site.standby && site.generation < generation => self.store.promote().await?,
            SiteAct::Promote | SiteAct::Lose => {}
        }
        // A lost site may have been made a standby of its successor, and then serves nobody as it is.
        if !self.store.site().await?.standby {
            self.store.set_generation(generation, act == SiteAct::Lose).await?;
        }
        self.site().await
    }

    pub(crate) fn check_addressee(&self, cell: SignerId) -> Result<(), Refusal> {
        if cell == self.signing_key.signer().id {
            Ok(())
        } else {
            Err(Refusal::forbidden("The order is for a cell with another signing key."))
        }
    }
}
