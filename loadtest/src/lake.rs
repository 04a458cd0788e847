//! The lakewriter: how fast it drains a backlog, in how much memory, and how far it lags in steady use.

use std::{
    cell::Cell,
    path::Path,
    time::{Duration, Instant},
};

use futures::future::try_join_all;
use oml_domain::limits;
use tokio::time::sleep;

use crate::{
    corpus::Corpus,
    dev::Dev,
    process::{report_peak_memory, start},
    tenant::Tenant,
    timing::{figure, report},
};

const STEADY_FOR: Duration = Duration::from_secs(20);
const WRITERS: u64 = 4;
const LONGEST: Duration = Duration::from_secs(1800);

async fn caught_up(tenant: &Tenant) -> anyhow::Result<()> {
    let started = Instant::now();
    while tenant.admin.status().await?.lake_pending > 0 {
        anyhow::ensure!(started.elapsed() < LONGEST, "the lake does not catch up");
        sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

/// `oml dev` runs with `--no-lakewriter`, and `program` takes its place.
pub async fn run(dev: &Dev, tenant: &Tenant, program: &Path, seed: u64) -> anyhow::Result<()> {
    let status = tenant.admin.status().await?;
    let (backlog, started) = (status.lake_pending, Instant::now());
    anyhow::ensure!(backlog == status.journal_seq.unsigned_abs(), "start `oml dev` with --no-lakewriter");
    let writer = start(program, &["--database-url", &dev.lakewriter_url, "--lake", &dev.lake])?;
    caught_up(tenant).await?;
    figure(
        &format!("a backlog of {backlog} entries drained"),
        backlog as f64 / started.elapsed().as_secs_f64(),
        "a second",
    );
    report_peak_memory("memory of the lakewriter, at its peak", &writer)?;
    steady(tenant, seed).await
}

async fn steady(tenant: &Tenant, seed: u64) -> anyhow::Result<()> {
    let (started, first, lags) = (Instant::now(), tenant.admin.status().await?.journal_seq, Cell::new(Vec::new()));
    let work = async |number| {
        let mut corpus = Corpus::new(seed + number);
        while started.elapsed() < STEADY_FOR {
            if number > 0 {
                tenant.remember(corpus.claim()).await?;
            } else {
                tenant.review(limits::SERVES.most).await?;
                lags.set(
                    [lags.take(), vec![Duration::from_secs_f64(tenant.admin.status().await?.lake_lag_seconds)]]
                        .concat(),
                );
            }
            sleep(Duration::from_millis(20)).await;
        }
        anyhow::Ok(())
    };
    try_join_all((0..=WRITERS).map(work)).await?;
    let entries = tenant.admin.status().await?.journal_seq - first;
    figure("steady entries", entries as f64 / STEADY_FOR.as_secs_f64(), "a second");
    report("lag meanwhile", lags.take(), STEADY_FOR);
    Ok(())
}
