//! A small tenant among many others, and beside a loud one.

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use oml_api::{memories::NewMemory, recall::Recall};
use oml_domain::{limits, recall::Mode};

use crate::{corpus::Corpus, dev::Dev, scale::recalls, tenant::Tenant, timing::open_loop};

const MEMORIES: usize = 20;
const RATE: u32 = 100;
const FLOODERS: u64 = 64;

async fn small(dev: &Dev, seed: u64) -> anyhow::Result<(Tenant, Vec<String>)> {
    let (tenant, mut corpus) = (Tenant::create(&dev.operator).await?, Corpus::new(seed));
    let texts: Vec<_> = (0..MEMORIES).map(|_| corpus.claim()).collect();
    tenant.write(texts.iter().map(|text| NewMemory { text: text.clone(), ..NewMemory::default() })).await?;
    tenant.review(MEMORIES).await?;
    Ok((tenant, texts))
}

pub async fn run(dev: &Dev, seed: u64, tenants: u64) -> anyhow::Result<()> {
    let (quiet, texts) = small(dev, seed).await?;
    quiet.settle().await?;
    let measure =
        async |what| recalls(what, RATE, &quiet.writer, &mut Corpus::new(seed), &texts, &Recall::default()).await;
    measure("one tenant alone").await?;

    let (loud, mut corpus) = (Tenant::create(&dev.operator).await?, Corpus::new(seed + 1));
    let bulk = async {
        loop {
            loud.write(corpus.claims(4 * limits::BATCH.most)).await?;
            loud.review_all().await?;
        }
    };
    // Each load lasts only as long as the measurement beside it.
    tokio::select! { done = measure("beside a bulk load") => done?, failed = bulk => return failed }
    dev.make_up_vectors(loud.id).await?;
    let flooder = async |number| -> anyhow::Result<()> {
        let mut corpus = Corpus::new(seed + number);
        loop {
            loud.recall(corpus.query(), Mode::Hybrid).await?;
        }
    };
    tokio::select! { done = measure("beside a flood of recalls") => done?, failed = try_join_all((0..FLOODERS).map(flooder)) => return failed.map(drop) }

    let all: Vec<_> =
        stream::iter(0..tenants).map(|number| small(dev, seed + number)).buffered(32).try_collect().await?;
    for (tenant, _) in &all {
        tenant.settle().await?;
    }
    let mut corpus = Corpus::new(seed);
    let calls = (0..2 * all.len().max(500)).map(|_| {
        let (tenant, texts) = corpus.pick(&all);
        let text = corpus.pick(texts);
        tenant.recall(corpus.query_about(text), Mode::Hybrid)
    });
    Ok(open_loop(&format!("any of {tenants} tenants"), RATE, calls).await?)
}
