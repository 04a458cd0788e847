//! Transactions that change a tenant's tenure. They share the head's lock with no command.

use std::sync::Arc;

use oml_domain::{Epoch, Refusal, TenantId, tenure::Tenure};

use super::Work;
use crate::{Cell, Result, ports::Transit};

impl Work {
    /// Locks a tenant of which the cell holds anything, whether or not it serves it.
    pub async fn lock(cell: Arc<Cell>, tenant: TenantId) -> Result<Self> {
        let (transaction, head) = cell.store.begin(tenant).await?;
        let head = head.filter(|head| head.tenure != Tenure::Gone);
        let head = head.ok_or_else(|| Refusal::wrong_state("The tenant is not in this cell."))?;
        let loaded = cell.load(tenant, head, &*transaction).await?;
        Ok(Self::new(cell, tenant, transaction, loaded))
    }

    /// The caller has applied the markers, or the tenant is only arriving.
    pub async fn enter(&mut self, tenure: Tenure, epoch: Epoch, transit: Option<Transit>) -> Result<()> {
        (self.head.tenure, self.head.epoch, self.head.transit, self.head.is_vouched) = (tenure, epoch, transit, true);
        self.transaction.put_tenure(&self.head).await
    }
}
