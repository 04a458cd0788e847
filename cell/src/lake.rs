//! The lakewriter and the reconciler. Neither is given a key.

use std::{
    collections::BTreeSet,
    io::{BufWriter, Write},
    mem::ManuallyDrop,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use futures::TryStreamExt;
use oml_api::{Client, Empty, internal::REPAIR_PATH};
use oml_app::{
    lake::{Fold, Lakewriter, Reconciler, Report},
    ports::{Lake, LakeSource, whole_roll},
};
use oml_domain::TenantId;
use oml_lake::DeltaLake;
use oml_objects::Place;
use oml_postgres::PostgresStore;
use tokio_util::sync::CancellationToken;

const CONNECTIONS: usize = 8;
/// The Delta kernel would start one for each file of a log, and each thread keeps memory of its own.
const BLOCKING_THREADS: usize = 6;
const REPAIR_WITHIN: Duration = Duration::from_secs(300);

#[derive(Clone, clap::Args)]
pub struct LakeSettings {
    /// The cell's database, with a login that is a member of this process's role
    #[arg(long, env = "OML_DATABASE_URL", hide_env_values = true)]
    pub database_url: String,
    /// Where the tables bronze, silver and gold are: s3://BUCKET/PREFIX, or a folder
    #[arg(long, env = "OML_LAKE", hide_env_values = true, value_parser = crate::QuietPlace)]
    pub lake: Place,
}

impl LakeSettings {
    /// Checks the database.
    pub async fn open(&self) -> anyhow::Result<(Arc<dyn LakeSource>, Box<dyn Lake>)> {
        Ok((
            Arc::new(PostgresStore::open(&self.database_url, CONNECTIONS).await?),
            Box::new(DeltaLake::open(&self.lake)?),
        ))
    }

    pub async fn writer(&self) -> anyhow::Result<Lakewriter> {
        self.open().await.map(|(source, lake)| Lakewriter::new(source, lake))
    }
}

/// Runs a lakewriter on threads of its own, which give way to any server in this process.
pub async fn feed_lake(writer: Lakewriter, shutdown: CancellationToken) -> anyhow::Result<()> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.enable_all().worker_threads(2).max_blocking_threads(BLOCKING_THREADS).on_thread_start(oml_app::give_way);
    // The Delta kernel panics if its runtime ends under a read that was given up.
    let runtime = ManuallyDrop::new(builder.build()?);
    Ok(runtime.spawn(writer.run(shutdown)).await?)
}

#[derive(Clone, clap::Args)]
pub struct Reconciling {
    #[command(flatten)]
    pub lake: LakeSettings,
    /// A folder in which to keep each tenant's fold, so that the next run reads only what is new
    #[arg(long, env = "OML_RECONCILER_STATE_DIR")]
    pub state_dir: Option<PathBuf>,
    /// Only the tenant with this id
    #[arg(long, value_name = "ID")]
    pub tenant: Option<TenantId>,
    /// Have the server at this internal URL journal a repair of what is wrong, and wait for the lakewriter to make it
    #[arg(long, env = "OML_REPAIR_URL", value_name = "URL", requires = "cluster_token")]
    pub repair: Option<String>,
    /// The token that the server's internal listener takes
    #[arg(long, env = "OML_CLUSTER_TOKEN", hide_env_values = true)]
    pub cluster_token: Option<String>,
}

/// How many tenants ended in each way.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub right: usize,
    pub repaired: usize,
    pub wrong: usize,
    /// Arriving, fenced or being built again.
    pub skipped: usize,
    pub failed: usize,
}

impl Reconciling {
    /// Gives `say` the report of each tenant whose lake is wrong, or has rows set aside.
    pub async fn run(&self, mut say: impl FnMut(&Report)) -> anyhow::Result<Outcome> {
        let ((source, mut lake), mut outcome) = (self.lake.open().await?, Outcome::default());
        lake.refresh().await?;
        let mut unknown = BTreeSet::from_iter(lake.tenants());
        let (mut reconciler, mut tenants, mut roll) =
            (Reconciler::new(source.clone(), lake), Vec::new(), whole_roll(&*source));
        while let Some(entry) = roll.try_next().await? {
            unknown.remove(&entry.tenant);
            tenants.extend(entry.tenure.is_home().then_some(entry.tenant));
        }
        for tenant in unknown.into_iter().filter(|_| self.tenant.is_none()) {
            tracing::error!(%tenant, "the lake has a tenant that the database does not. If a restore lost it, delete the tenant");
            outcome.wrong += 1;
        }
        tenants.retain(|tenant| self.tenant.is_none_or(|only| only == *tenant));
        anyhow::ensure!(self.tenant.is_none() || !tenants.is_empty(), "this cell has no such tenant");
        for tenant in tenants {
            match self.reconcile(&mut reconciler, tenant, &mut say, &mut outcome).await {
                Ok(count) => *count += 1,
                Err(error) => {
                    tracing::error!(%tenant, "cannot reconcile: {error:#}");
                    outcome.failed += 1;
                }
            }
        }
        Ok(outcome)
    }

    /// Gives the count that the tenant belongs to.
    async fn reconcile<'a>(
        &self,
        reconciler: &mut Reconciler,
        tenant: TenantId,
        say: &mut impl FnMut(&Report),
        outcome: &'a mut Outcome,
    ) -> anyhow::Result<&'a mut usize> {
        // The number is the format's version. A fold that cannot be read is made again.
        let file = self.state_dir.as_ref().map(|dir| dir.join(format!("fold-1-{tenant}.json")));
        let mut fold: Fold =
            file.as_ref().and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok()).unwrap_or_default();
        let Some(report) = reconciler.check(tenant, &mut fold).await? else { return Ok(&mut outcome.skipped) };
        if let Some((dir, file)) = self.state_dir.as_ref().zip(file) {
            std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
            let mut draft = BufWriter::new(tempfile::NamedTempFile::new_in(dir)?);
            serde_json::to_writer(&mut draft, &fold)?;
            draft.flush()?;
            draft.into_inner()?.persist(file)?;
        }
        if !report.is_clean() || report.set_aside > 0 {
            say(&report);
        }
        let url = match &self.repair {
            _ if report.is_clean() => return Ok(&mut outcome.right),
            None => return Ok(&mut outcome.wrong),
            Some(url) => url,
        };
        let server = Client::between_parts(self.cluster_token.as_deref().unwrap_or_default())?.at(url);
        server
            .post::<Empty>(&REPAIR_PATH.replace("{id}", &tenant.to_string()), &report.differences)
            .await
            .context("the server did not take the repair")?;
        let repaired = async {
            let asked = reconciler.source.head(tenant).await?.map_or(0, |head| head.seq);
            while reconciler.source.drained(tenant).await? < asked {
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
            reconciler.check(tenant, &mut fold).await
        };
        let report = tokio::time::timeout(REPAIR_WITHIN, repaired).await.unwrap_or(Ok(None))?;
        Ok(if report.is_some_and(|report| report.is_clean()) { &mut outcome.repaired } else { &mut outcome.wrong })
    }
}
