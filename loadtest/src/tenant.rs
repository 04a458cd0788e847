//! A tenant to measure, filled through the whole ceremony.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use oml_api::{
    Client, ClientError,
    control::NewTenant,
    keys::NewKey,
    memories::{NewMemory, Written},
    recall::{Recall, Recalled},
    reviews::NextReviews,
    workareas::NewWorkarea,
};
use oml_domain::{MemoryId, Name, Role, TenantId, limits, recall::Mode, review::Decision};

use crate::dev::Dev;

/// The longest that the indexer may make no progress.
const PATIENCE: Duration = Duration::from_secs(300);

/// How many batches are under way in a load.
const AT_ONCE: usize = 2;

pub struct Tenant {
    /// The admin's and the writer's.
    pub secrets: [String; 2],
    pub id: TenantId,
    pub name: Name,
    pub admin: Client,
    pub writer: Client,
    pub dreamer: Client,
}

impl Tenant {
    pub async fn create(operator: &Client) -> anyhow::Result<Self> {
        let name = format!("load-{:x}", fastrand::u64(..)).parse()?;
        let created =
            operator.create_tenant(&NewTenant { name, cell: Some("cell-1".parse()?), regions: Vec::new() }).await?;
        let admin_key = created.admin_key.context("no admin key")?;
        let (admin, main) = (operator.with_token(&admin_key), "main".parse::<Name>()?);
        admin.create_workarea(&NewWorkarea::new(main.clone(), None)).await?;
        let issue = async |role: Role| {
            let issued = admin.issue_key(&NewKey::new(role.as_str(), role, main.clone())).await?;
            issued.secret.context("no secret")
        };
        let writer_key = issue(Role::Writer).await?;
        Ok(Self {
            id: created.id,
            name: created.name,
            writer: admin.with_token(&writer_key),
            dreamer: admin.with_token(&issue(Role::Dreamer).await?),
            secrets: [admin_key, writer_key],
            admin,
        })
    }

    /// Writes claims in batches.
    pub async fn write(&self, mut claims: impl Iterator<Item = NewMemory>) -> anyhow::Result<Vec<MemoryId>> {
        let batches = std::iter::from_fn(|| {
            Some(Vec::from_iter(claims.by_ref().take(limits::BATCH.most))).filter(|batch| !batch.is_empty())
        });
        let (mut answers, mut ids) = (
            stream::iter(batches).map(async |batch| self.writer.remember_all(&batch).await).buffered(AT_ONCE),
            Vec::new(),
        );
        while let Some(answer) = answers.try_next().await? {
            for result in answer.results {
                ids.push(result.into_result()?.id);
            }
        }
        Ok(ids)
    }

    /// Approves all that is held, and says how many that was.
    pub async fn review_all(&self) -> anyhow::Result<usize> {
        self.review_counting(drop).await
    }

    /// The same, and tells `progress` the size of each batch.
    pub async fn review_counting(&self, progress: impl Fn(usize)) -> anyhow::Result<usize> {
        let reviewer = async |_| {
            let mut reviewed = 0;
            while let more @ 1.. = self.review(limits::SERVES.most).await? {
                reviewed += more;
                progress(more);
            }
            anyhow::Ok(reviewed)
        };
        Ok(try_join_all((0..AT_ONCE).map(reviewer)).await?.into_iter().sum())
    }

    /// Writes, reviews and indexes memories.
    pub async fn load(
        &self,
        claims: impl Iterator<Item = NewMemory>,
        synthetic: Option<&Dev>,
    ) -> anyhow::Result<Vec<MemoryId>> {
        let started = Instant::now();
        let ids = self.write(claims).await?;
        let written = started.elapsed();
        self.review_all().await?;
        let reviewed = started.elapsed();
        if let Some(dev) = synthetic {
            dev.make_up_vectors(self.id).await?;
        }
        self.settle().await?;
        if ids.len() >= 1000 {
            println!(
                "{} memories: written at {written:.1?}, reviewed at {reviewed:.1?}, embedded at {:.1?}",
                ids.len(),
                started.elapsed()
            );
        }
        Ok(ids)
    }

    /// Approves up to so many claims, and says how many there were.
    pub async fn review(&self, most: usize) -> anyhow::Result<usize> {
        let serves = self.dreamer.next_reviews(&NextReviews { workarea: None, limit: Some(most) }).await?;
        let verdicts: Vec<_> = serves.iter().map(|serve| serve.verdict(Decision::Approve, None)).collect();
        for result in self.dreamer.verdicts(&verdicts).await?.results {
            result.into_result()?;
        }
        Ok(serves.len())
    }

    pub async fn settle(&self) -> anyhow::Result<()> {
        let (mut least, mut since) = (u64::MAX, Instant::now());
        while let pending @ 1.. = self.admin.status().await?.index_pending {
            if pending < least {
                (least, since) = (pending, Instant::now());
            }
            ensure!(since.elapsed() < PATIENCE, "the indexer is stuck at {pending} passages");
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Ok(())
    }

    pub async fn remember(&self, text: String) -> Result<Written, ClientError> {
        self.writer.remember(&NewMemory { text, ..NewMemory::default() }).await
    }

    pub async fn recall(&self, query: String, mode: Mode) -> Result<Recalled, ClientError> {
        self.writer.recall(&Recall { query, mode, ..Recall::default() }).await
    }
}
