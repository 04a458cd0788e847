//! A move under load.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::ensure;
use futures::future::join_all;
use oml_api::Client;
use oml_domain::recall::Mode;
use tokio::time::sleep;

use crate::{
    corpus::Corpus,
    tenant::Tenant,
    timing::{figure, report, timed},
};

const WRITERS: u64 = 4;
const PAUSE: Duration = Duration::from_millis(20);
const LONGEST: Duration = Duration::from_secs(3600);

/// Repeats a call until `is_over`. Gives the time of each, with `None` for one that failed.
async fn keep<T, E: std::fmt::Debug>(
    is_over: &Cell<bool>,
    pause: Duration,
    mut call: impl AsyncFnMut() -> Result<T, E>,
) -> Vec<Option<Duration>> {
    let mut times = Vec::new();
    while !is_over.get() {
        times.push(timed(call()).await.inspect_err(|error| eprintln!("{error:?}")).ok());
        sleep(pause).await;
    }
    times
}

/// The slowest write bounds the pause, since some writer sends one every few milliseconds.
pub async fn run(operator: &Client, tenant: &Tenant, seed: u64) -> anyhow::Result<()> {
    let (started, is_over, target) = (Instant::now(), Cell::new(false), "cell-2".parse()?);
    let moved = async {
        let outcome = async {
            sleep(Duration::from_millis(500)).await;
            operator.move_tenant(&tenant.name, &target).await?;
            while operator.tenant(&tenant.name).await?.moving.is_some() {
                ensure!(started.elapsed() < LONGEST, "the move does not end");
                sleep(Duration::from_millis(100)).await;
            }
            let placed = operator.tenant(&tenant.name).await?;
            ensure!(placed.cell == target, "the move was aborted: {placed:?}");
            Ok(started.elapsed())
        };
        (outcome.await, is_over.set(true)).0
    };
    let writer = async |number| {
        let mut corpus = Corpus::new(seed + 1 + number);
        keep(&is_over, PAUSE, async || tenant.remember(corpus.claim()).await).await
    };
    let mut queries = Corpus::new(seed);
    let recalls = keep(&is_over, PAUSE, async || tenant.recall(queries.query(), Mode::Lexical).await);
    let reviews = keep(&is_over, PAUSE * 10, async || tenant.review(2).await);
    let (took, writes, recalls, reviews) = tokio::join!(moved, join_all((0..WRITERS).map(writer)), recalls, reviews);

    let (took, mut failed) = (took?, 0);
    for (what, times) in [("write", writes.concat()), ("lexical recall", recalls), ("review", reviews)] {
        failed += times.iter().filter(|time| time.is_none()).count();
        report(&format!("{what} meanwhile"), times.into_iter().flatten().collect(), took);
    }
    figure("the move, with its purge", took.as_secs_f64(), "s");
    ensure!(failed == 0, "{failed} requests failed");
    Ok(())
}
