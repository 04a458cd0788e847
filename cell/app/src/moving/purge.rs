//! Dropping all of a tenant but a head that refuses earlier epochs, and a marker that keeps a restore from reviving it.

use std::sync::Arc;

use oml_api::internal::Order;
use oml_domain::{
    Epoch, Refusal, Seq, TenantId,
    tenure::{Tenure, Turn},
};

use crate::{
    Cell, Result,
    markers::Place,
    ports::{Head, Transaction},
};

impl Cell {
    /// It goes on if the caller goes away, since a large tenant would otherwise start again from nothing.
    pub(crate) async fn purge(self: &Arc<Self>, &Order { tenant, epoch, .. }: &Order) -> Result<()> {
        let cell = self.clone();
        tokio::spawn(async move { cell.purge_at(tenant, epoch).await }).await?
    }

    async fn purge_at(&self, tenant: TenantId, epoch: Epoch) -> Result<()> {
        self.store.enrol(tenant).await?;
        let (transaction, head) = self.store.begin(tenant).await?;
        let head = head.ok_or_else(Refusal::misdirected)?;
        if let Some(tenure) = head.after(Turn::Purge, epoch)? {
            transaction.put_tenure(&Head { tenure, epoch, transit: None, ..head }).await?;
        }
        transaction.commit().await?;

        let place = Place(epoch, Seq::MAX);
        self.put_marker(tenant, place, Vec::new()).await?;
        let (transaction, head) = self.store.begin(tenant).await?;
        if head.is_some_and(|head| head.tenure == Tenure::Gone) {
            self.empty(tenant, &*transaction, &place.name()).await?;
        }
        transaction.commit().await
    }

    /// Under the lock of a head that says `Gone`, so that no later arrival loses anything to it.
    pub(super) async fn empty(
        &self,
        tenant: TenantId,
        transaction: &dyn Transaction,
        markers_before: &str,
    ) -> Result<()> {
        transaction.take_time().await?;
        self.objects.clear(tenant, markers_before).await?;
        self.keyrings.forget(tenant);
        self.library.forget(tenant);
        self.snapshots.invalidate(&tenant);
        transaction.discard_all().await
    }
}
