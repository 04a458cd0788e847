//! Work that time brings, not a request.

use std::{sync::Arc, time::Duration};

use oml_domain::TenantId;
use tokio_util::sync::CancellationToken;

use crate::{Cell, Result, commit::REPLAY_WINDOW};

const EVERY: Duration = Duration::from_secs(60);

impl Cell {
    pub async fn keep_up(self: Arc<Self>, shutdown: CancellationToken) {
        let rounds = async {
            loop {
                tokio::time::sleep(EVERY).await;
                if let Err(error) = self.upkeep().await {
                    tracing::warn!(%error, "cannot list the tenants for upkeep");
                }
            }
        };
        shutdown.run_until_cancelled(rounds).await;
    }

    /// One round over every tenant. It is safe for several replicas to do it at once.
    pub async fn upkeep(self: &Arc<Self>) -> Result<()> {
        for tenant in self.store.tenants().await? {
            if let Err(error) = self.tend(tenant).await {
                tracing::warn!(%tenant, %error, "upkeep failed");
            }
        }
        Ok(())
    }

    async fn tend(self: &Arc<Self>, tenant: TenantId) -> Result<()> {
        self.store.connect(tenant).await?.sweep(self.clock.now().minus(REPLAY_WINDOW)).await
    }
}
