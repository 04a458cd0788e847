//! Evidence that an auditor can check without the server.

mod anchors;
mod disclosures;
mod export;
pub(crate) mod tree;

use std::sync::Arc;

use oml_domain::{Seq, TenantId};

use crate::{Cell, Result};

impl Cell {
    /// The evidence's share of upkeep, for a journal that has reached `seq`.
    pub(super) async fn tend_evidence(self: &Arc<Self>, tenant: TenantId, seq: Seq) -> Result<()> {
        self.tend_reads(tenant).await?;
        self.close_disclosures(tenant).await?;
        tree::grow(&*self.store.connect(tenant).await?, seq.unsigned_abs()).await
    }
}
