//! What is measured.

use std::{cell::Cell, time::Instant};

use anyhow::ensure;
use futures::{StreamExt, TryFutureExt, TryStreamExt, future::try_join_all, stream};
use oml_api::{erasures::NewErasure, reviews::NextReviews};
use oml_domain::{limits, recall::Mode, review::Decision};

use crate::{
    corpus::Corpus,
    tenant::Tenant,
    timing::{figure, measure, open_loop, report, timed},
};

/// What the loaded memories are about.
pub const SUBJECT: &str = "loaded";
const CALLS: usize = 1000;

pub async fn latency(tenant: &Tenant, corpus: &mut Corpus) -> anyhow::Result<()> {
    for clients in [1, 16] {
        for (what, mode) in [("hybrid recall", Mode::Hybrid), ("lexical recall", Mode::Lexical)] {
            measure(what, clients, (0..CALLS).map(|_| tenant.recall(corpus.query(), mode))).await?;
        }
    }
    for clients in [1, 16] {
        measure("write", clients, (0..CALLS * clients.min(4)).map(|_| tenant.remember(corpus.claim()))).await?;
    }
    Ok(())
}

pub async fn erasure(tenant: &Tenant, corpus: &mut Corpus, memories: u64) -> anyhow::Result<()> {
    let (started, is_done) = (Instant::now(), Cell::new(false));
    let erase = async {
        let request = NewErasure {
            subject: Some(SUBJECT.to_owned()),
            reason: "A benchmark.".to_owned(),
            ..NewErasure::default()
        };
        let erased = tenant.admin.erase_all(&request).await;
        is_done.set(true);
        anyhow::Ok((erased?.count, started.elapsed()))
    };
    let meanwhile = async {
        let (mut writes, mut recalls) = (Vec::new(), Vec::new());
        while !is_done.get() {
            writes.push(timed(tenant.remember(corpus.claim())).await?);
            recalls.push(timed(tenant.recall(corpus.query(), Mode::Hybrid)).await?);
        }
        anyhow::Ok((writes, recalls))
    };
    let ((count, took), (writes, recalls)) = tokio::try_join!(erase, meanwhile)?;
    ensure!(count == memories, "{count} memories were erased, not {memories}");
    figure(&format!("{count} memories erased in"), took.as_secs_f64(), "s");
    report("write meanwhile", writes, took);
    report("hybrid recall meanwhile", recalls, took);
    Ok(())
}

/// How long a serve takes with a short queue and a long one, and how fast the long one is decided.
pub async fn review(tenant: &Tenant, corpus: &mut Corpus, held: usize) -> anyhow::Result<()> {
    let mut written = 0;
    for size in [100, held.max(100)] {
        written += tenant.write(corpus.claims(size - written)).await?.len();
        let (started, mut times) = (Instant::now(), Vec::new());
        for _ in 0..400 {
            let asked = Instant::now();
            let serves = tenant.dreamer.next_reviews(&NextReviews::default()).await?;
            times.push(asked.elapsed());
            try_join_all(serves.iter().map(|serve| tenant.dreamer.release(serve.serve_id))).await?;
        }
        // The first half warms up.
        report(&format!("reviews/next with {size} held"), times.split_off(200), started.elapsed() / 2);
    }
    let mut batches = Vec::new();
    while batches.len() * limits::SERVES.most < held / 4 {
        let serves =
            tenant.dreamer.next_reviews(&NextReviews { workarea: None, limit: Some(limits::SERVES.most) }).await?;
        batches.push(Vec::from_iter(serves.iter().map(|serve| serve.verdict(Decision::Approve, None))));
    }
    let (started, verdicts) = (Instant::now(), batches.concat());
    let mut answers =
        stream::iter(verdicts.chunks(limits::BATCH.most)).map(|batch| tenant.dreamer.verdicts(batch)).buffered(2);
    while let Some(answer) = answers.try_next().await? {
        answer.results.into_iter().try_for_each(|result| result.into_result().map(drop))?;
    }
    figure("verdicts, in batches", verdicts.len() as f64 / started.elapsed().as_secs_f64(), "a second");
    let started = Instant::now();
    let reviewed = tenant.review_all().await?;
    figure("served and approved, in batches", reviewed as f64 / started.elapsed().as_secs_f64(), "a second");
    Ok(())
}

/// Recalls, writes and reviews at steady rates.
pub async fn mixed(tenant: &Tenant, seed: u64, seconds: usize) -> anyhow::Result<()> {
    let (mut queries, mut claims) = (Corpus::new(seed + 1), Corpus::new(seed + 2));
    tokio::try_join!(
        open_loop("recall", 50, (0..50 * seconds).map(|_| tenant.recall(queries.query(), Mode::Hybrid).err_into())),
        open_loop("write", 25, (0..25 * seconds).map(|_| tenant.remember(claims.claim()).err_into())),
        open_loop("review", 1, (0..seconds).map(|_| tenant.review(limits::SERVES.most))),
    )
    .map(drop)
}
