//! The store: whether this site serves, whom, and what must outlast a restore.

use async_trait::async_trait;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use oml_api::internal::RollEntry;
use oml_domain::{Seq, TenantId, Timestamp};

use super::{Head, JournalRow};
use crate::Result;

pub struct SiteState {
    pub standby: bool,
    pub generation: i64,
    pub lost: bool,
}

#[async_trait]
pub trait Sites: Send + Sync {
    async fn site(&self) -> Result<SiteState>;
    /// A page of tenants, in the order of their ids.
    async fn roll(&self, after: Option<TenantId>) -> Result<Vec<RollEntry>>;
    /// Makes a standby take writes.
    async fn promote(&self) -> Result<()>;
    /// Does nothing unless the generation is higher than the stored one. It waits for no standby.
    async fn set_generation(&self, generation: i64, lost: bool) -> Result<()>;
}

/// Every tenant of a site, read a page at a time.
pub fn whole_roll(site: &dyn Sites) -> BoxStream<'_, Result<RollEntry>> {
    let next = move |after| async move {
        let page = site.roll(after).await?;
        Result::<_>::Ok(page.last().map(|last| last.tenant).map(|last| (stream::iter(page).map(Ok), Some(last))))
    };
    stream::try_unfold(None, next).try_flatten().boxed()
}

/// Under the head's lock.
#[async_trait]
pub trait Tenures: Send + Sync {
    /// Lifts the time limits that suit a request.
    async fn take_time(&self) -> Result<()>;
    /// Stores all of a head but the end of its journal, once the writes of side state that are under way have ended.
    async fn put_tenure(&self, head: &Head) -> Result<()>;
    /// Whether the target lacks this many changes or any file, or an upload that began since then is unfinished.
    async fn is_busy(&self, most_changes: usize, uploads_since: Timestamp) -> Result<bool>;
    /// Ends the leases of requests that a freeze cut short.
    async fn drop_unsent_serves(&self) -> Result<()>;
    /// Deletes every row of a tenant that is gone, but for an empty head.
    async fn discard_all(&self) -> Result<()>;
}

#[async_trait]
pub trait Markers: Send + Sync {
    /// The oldest entries that need a marker and may have none.
    async fn unmarked(&self, limit: usize) -> Result<Vec<JournalRow>>;
    async fn marked(&self, seqs: &[Seq]) -> Result<()>;
}
