//! What is measured.

use std::{cell::Cell, time::Instant};

use anyhow::ensure;
use oml_api::erasures::NewErasure;
use oml_domain::recall::Mode;

use crate::{
    corpus::Corpus,
    tenant::Tenant,
    timing::{measure, report, timed},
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
    println!("{count} memories erased in {took:.2?}");
    report("write meanwhile", writes, took);
    report("hybrid recall meanwhile", recalls, took);
    Ok(())
}
