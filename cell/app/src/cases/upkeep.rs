//! Work that time brings, not a request. Each part is decided again under the head's lock, so any replica may do it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use oml_api::{Empty, internal::RollEntry};
use oml_domain::{
    Actor, Code, Directory, Event, MemoryId, MemoryState, Refusal, TenantId, Timestamp,
    attachment::UPLOAD_WINDOW,
    erasure::{Order, Selector},
    expiry,
    policy::Ending,
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::erasures::Aside;
use crate::{
    Cell, Error, Result,
    commit::{Command, Needs, REPLAY_WINDOW, Submission, Work},
    ports::{Selection, SiteState, whole_roll},
};

const EVERY: Duration = Duration::from_secs(15);
/// How many memories one transaction ends.
const STEP: usize = 500;
const DELETIONS_AT_ONCE: usize = 16;

impl Cell {
    pub async fn keep_up(self: Arc<Self>, shutdown: CancellationToken) {
        let rounds = async {
            loop {
                tokio::time::sleep(EVERY).await;
                if let Err(error) = self.tend_all().await {
                    tracing::warn!(%error, "cannot list the tenants");
                }
                self.library.sweep();
                self.limiter.iter().for_each(|limiter| limiter.retain_recent());
            }
        };
        shutdown.run_until_cancelled(rounds).await;
    }

    async fn tend_all(self: &Arc<Self>) -> Result<()> {
        let SiteState { standby, lost, .. } = self.store.site().await?;
        if standby || lost {
            return Ok(());
        }
        let mut roll = whole_roll(&*self.store);
        while let Some(RollEntry { tenant, tenure, .. }) = roll.try_next().await? {
            if !tenure.is_home() {
                continue;
            }
            match self.tend(tenant).await {
                Ok(()) | Err(Error::Refused(Refusal { code: Code::Misdirected, .. })) => {}
                Err(error) => tracing::warn!(%tenant, %error, "upkeep failed"),
            }
        }
        Ok(())
    }

    /// Does all that is due for one tenant. With nothing due, it takes no lock.
    pub async fn tend(self: &Arc<Self>, tenant: TenantId) -> Result<()> {
        let ((connection, head), now) = (self.vouched(tenant).await?, self.clock.now());
        let Some(head) = head.filter(|head| head.tenure.serves().is_ok()) else { return Ok(()) };
        let owned = self.owned(tenant, Some(head), &*connection).await?;
        self.export(tenant, &owned.snapshot.directory);
        connection.sweep(now.minus(REPLAY_WINDOW)).await?;
        let has_stale_uploads = connection.has_stale_uploads(now.minus(UPLOAD_WINDOW)).await?;
        let mut due = Vec::new();
        for selection in overdue(&owned.snapshot.directory, now) {
            due.extend(connection.select(&selection).await?.into_iter().map(|memory| memory.id));
        }
        drop(connection);

        let submission = || Submission::new(self.clone(), tenant, Actor::System);
        for step in due.chunks(STEP) {
            submission().one(End(step.to_vec())).await?;
        }
        if has_stale_uploads {
            submission().one(CloseUploads).await?;
        }
        let open = self.store.connect(tenant).await?.open_erasures().await?;
        for erasure in open {
            self.carry_out(tenant, erasure).await?;
        }
        if owned.snapshot.directory.tenant().is_some_and(|tenant| tenant.oldest_key < owned.head.key_generation) {
            self.finish_rotation(tenant, owned.head.key_generation).await?;
        }
        self.tend_evidence(tenant, owned.head.seq).await?;
        self.mark(tenant).await?;
        self.delete_doomed(tenant).await
    }

    /// Deletes the objects of the files that are marked for it.
    pub(super) async fn delete_doomed(&self, tenant: TenantId) -> Result<()> {
        let doomed = self.store.connect(tenant).await?.doomed().await?;
        if doomed.is_empty() {
            return Ok(());
        }
        let deletions = stream::iter(doomed.clone()).map(|file| self.objects.delete(tenant, file));
        deletions.buffer_unordered(DELETIONS_AT_ONCE).try_collect::<()>().await?;
        self.store.connect(tenant).await?.forget(&doomed).await
    }
}

/// Where to look for claims that were held too long, and for memories whose lifetime is over.
fn overdue(directory: &Directory, now: Timestamp) -> Vec<Selection> {
    let (ago, mut selections) = (|seconds| now.minus(Duration::from_secs(seconds)), Vec::new());
    let held = |workareas, ttl, working| Selection {
        workareas: Some(workareas),
        state: Some(MemoryState::Held),
        held_until: Some((ago(ttl), working)),
        ..Selection::default()
    };
    // Every workarea has a lifetime for working memories, and nearly all have the same.
    let mut working = BTreeMap::<_, Vec<_>>::new();
    for workarea in directory.workareas() {
        let (here, policy) =
            (|| Selection { workareas: Some(vec![workarea.name.clone()]), ..Selection::default() }, &workarea.policy);
        if policy.held_ttl > 0 {
            selections.push(held(vec![workarea.name.clone()], policy.held_ttl, false));
        }
        working.entry(policy.working_ttl).or_default().push(workarea.name.clone());
        for (class, lifetime) in &policy.retention {
            selections.push(Selection {
                retention: Some((class.clone(), ago(lifetime.seconds))),
                in_play: lifetime.then == Ending::Demote,
                ..here()
            });
        }
    }
    selections.extend(working.into_iter().map(|(ttl, workareas)| held(workareas, ttl, true)));
    selections
}

struct End(Vec<MemoryId>);

#[async_trait]
impl Command for End {
    type By = Actor;
    type Receipt = Empty;

    fn needs(&self, needs: &mut Needs) {
        needs.wanted.memories.extend(&self.0);
    }

    async fn run(self, work: &mut Work, _: &Actor) -> Result<Empty> {
        let (ids, now) = (Vec::from_iter(std::collections::BTreeSet::from_iter(self.0)), work.now());
        work.record(expiry::expire(work.state(), &ids, now))?;
        work.record(expiry::lapse(work.state(), &ids, now))?;
        let outlived: Vec<_> =
            expiry::outlived(work.state(), &ids, Ending::Erase, now).map(|memory| memory.id).collect();
        if !outlived.is_empty() {
            let id = Uuid::now_v7();
            work.record([Event::ErasureStarted(Order::of_the_system(id.into(), Selector::Memories(outlived)))])?;
            work.keep_aside(
                id,
                &Aside { reason: "The lifetime of their retention class ended.".to_owned(), subject: None },
            )?;
        }
        Ok(Empty {})
    }
}

/// Ends the window in which uploads may be cited, and marks those that nothing cites for deletion.
struct CloseUploads;

#[async_trait]
impl Command for CloseUploads {
    type By = Actor;
    type Receipt = Empty;

    async fn run(self, work: &mut Work, _: &Actor) -> Result<Empty> {
        let before = work.now().minus(UPLOAD_WINDOW);
        work.store().await?.close_uploads(before).await?;
        work.reload_uploads().await.map(|()| Empty {})
    }
}
