//! What the control plane asks of one site of a cell as a whole: who it is, what it holds, and to take over or stop.

use oml_domain::{Digest, Epoch, Signer, SignerId, TenantId, placement::Holding, tenure::Tenure};
use serde::{Deserialize, Serialize};

use super::Mark;
use crate::{
    Client, ClientError,
    authority::{Signable, Signed},
    checkpoint::Checkpoint,
};

pub const SITE_PATH: &str = "/internal/v1/site";
pub const ROLL_PATH: &str = "/internal/v1/roll";
pub const ATTEST_PATH: &str = "/internal/v1/attestations";

/// A database and its servers. A cell has one that serves, and may have a standby with the same keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub signer: Signer,
    /// Whether its database is a streaming replica.
    pub standby: bool,
    /// How many failovers of its cell it knows of.
    pub generation: i64,
    /// Whether it has heard that another site took its place. It then serves nobody.
    pub lost: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SiteOrder {
    pub cell: SignerId,
    /// The number of the failover, from 1.
    pub generation: i64,
    pub act: SiteAct,
}

impl Signable for SiteOrder {
    const PURPOSE: &str = "oml site order 1";
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SiteAct {
    /// Promotes the database, unless that is done.
    Promote,
    /// Stops a site of an earlier generation for good. Its roll can still be read.
    Lose,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RollQuery {
    pub after: Option<TenantId>,
}

/// A tenant that a site holds, or once held.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RollEntry {
    pub tenant: TenantId,
    pub epoch: Epoch,
    pub tenure: Tenure,
    pub head: Mark,
}

impl From<RollEntry> for Holding {
    fn from(RollEntry { tenant, epoch, tenure, head }: RollEntry) -> Self {
        Self { tenant, epoch, tenure, head: (head.seq, head.hash) }
    }
}

/// Asks for a tenant's checkpoint, with proof that it extends the first `since` entries.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Challenge {
    pub tenant: TenantId,
    pub since: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attestation {
    pub checkpoint: Checkpoint,
    /// The hash of the checkpoint's last entry, as the roll gives it.
    pub head: Digest,
    /// RFC 9162's consistency proof. It is empty if the journal is shorter than was asked.
    pub proof: Vec<Digest>,
}

impl Client {
    pub async fn site(&self) -> Result<Site, ClientError> {
        self.get(SITE_PATH, &()).await
    }

    pub async fn order_site(&self, order: &Signed<SiteOrder>) -> Result<Site, ClientError> {
        self.post(SITE_PATH, order).await
    }

    /// Every tenant of the site, in the order of their ids.
    pub async fn roll(&self) -> Result<Vec<RollEntry>, ClientError> {
        let mut roll = Vec::<RollEntry>::new();
        loop {
            let page: Vec<RollEntry> =
                self.get(ROLL_PATH, &RollQuery { after: roll.last().map(|last| last.tenant) }).await?;
            if page.is_empty() {
                return Ok(roll);
            }
            roll.extend(page);
        }
    }

    /// One tenant's line of the roll.
    pub async fn roll_entry(&self, tenant: TenantId) -> Result<Option<RollEntry>, ClientError> {
        let after = tenant.uuid().as_u128().checked_sub(1).map(|id| uuid::Uuid::from_u128(id).into());
        let page: Vec<RollEntry> = self.get(ROLL_PATH, &RollQuery { after }).await?;
        Ok(page.into_iter().next().filter(|entry| entry.tenant == tenant))
    }

    /// For up to 500 tenants. One whose journal the site does not sign is left out.
    pub async fn attest(&self, challenges: &[Challenge]) -> Result<Vec<Attestation>, ClientError> {
        self.post(ATTEST_PATH, &challenges).await
    }
}
