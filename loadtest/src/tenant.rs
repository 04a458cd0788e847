//! A tenant to measure, filled through the whole ceremony.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use oml_api::{
    Client, ClientError,
    control::NewTenant,
    keys::NewKey,
    memories::{NewMemory, Written},
    recall::{Recall, Recalled},
    reviews::NextReviews,
    workareas::NewWorkarea,
};
use oml_domain::{Name, Role, TenantId, limits, recall::Mode, review::Decision};

use crate::{corpus::Corpus, dev::Dev};

/// The longest that the indexer may make no progress.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Tenant {
    id: TenantId,
    pub name: Name,
    pub admin: Client,
    writer: Client,
    dreamer: Client,
}

impl Tenant {
    pub async fn create(operator: &Client) -> anyhow::Result<Self> {
        let name = format!("load-{:x}", fastrand::u64(..)).parse()?;
        let created =
            operator.create_tenant(&NewTenant { name, cell: Some("cell-1".parse()?), regions: Vec::new() }).await?;
        let (admin, main) = (operator.with_token(&created.admin_key.context("no admin key")?), "main".parse::<Name>()?);
        admin.create_workarea(&NewWorkarea::new(main.clone(), None)).await?;
        let issue = async |role: Role| {
            let issued = admin.issue_key(&NewKey::new(role.as_str(), role, main.clone())).await?;
            anyhow::Ok(admin.with_token(&issued.secret.context("no secret")?))
        };
        Ok(Self {
            id: created.id,
            name: created.name,
            writer: issue(Role::Writer).await?,
            dreamer: issue(Role::Dreamer).await?,
            admin,
        })
    }

    /// Writes, reviews and indexes memories about one subject.
    pub async fn load(
        &self,
        corpus: &mut Corpus,
        count: usize,
        subject: &str,
        synthetic: Option<&Dev>,
    ) -> anyhow::Result<()> {
        let started = Instant::now();
        for first in (0..count).step_by(limits::BATCH.most) {
            let claim =
                |_| NewMemory { text: corpus.claim(), subject: Some(subject.to_owned()), ..NewMemory::default() };
            let claims: Vec<_> = (first..count).take(limits::BATCH.most).map(claim).collect();
            self.writer
                .remember_all(&claims)
                .await?
                .results
                .into_iter()
                .try_for_each(|result| result.into_result().map(drop))?;
        }
        let written = started.elapsed();
        while self.review(limits::SERVES.most).await? > 0 {}
        let reviewed = started.elapsed();
        if let Some(dev) = synthetic {
            dev.make_up_vectors(self.id).await?;
        }
        self.settle().await?;
        println!(
            "{count} memories: written at {written:.1?}, reviewed at {reviewed:.1?}, embedded at {:.1?}",
            started.elapsed()
        );
        Ok(())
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

    async fn settle(&self) -> anyhow::Result<()> {
        let (mut least, mut since) = (u64::MAX, Instant::now());
        while least > 0 {
            let pending = self.admin.status().await?.index_pending;
            if pending < least {
                (least, since) = (pending, Instant::now());
            }
            ensure!(since.elapsed() < PATIENCE, "the indexer is stuck at {pending} passages");
            tokio::time::sleep(Duration::from_millis(200)).await;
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
