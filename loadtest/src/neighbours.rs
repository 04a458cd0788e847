//! A small tenant among many others, and beside a loud one.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Instant,
};

use futures::{StreamExt, TryStreamExt, future::select_all, stream};
use oml_api::{memories::NewMemory, recall::Recall};
use oml_domain::{limits, recall::Mode};

use crate::{
    corpus::Corpus,
    dev::Dev,
    scale::recalls,
    tenant::Tenant,
    timing::{figure, open_loop},
};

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

/// Keeps up a load for as long as a measurement lasts, on a thread of its own, so that making it delays no timed call.
/// The load counts what it gets done.
async fn beside(
    what: &str,
    load: impl AsyncFnOnce(Arc<AtomicU32>) -> anyhow::Result<Infallible> + Send + 'static,
    measurement: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let (runtime, (_going, over)) = (tokio::runtime::Handle::current(), tokio::sync::oneshot::channel::<()>());
    let (done, started) = (Arc::new(AtomicU32::new(0)), Instant::now());
    let counter = done.clone();
    let load = tokio::task::spawn_blocking(move || {
        runtime.block_on(async {
            tokio::select! { failed = load(counter) => failed.map(drop), _ = over => Ok(()) }
        })
    });
    tokio::select! { done = measurement => done?, failed = load => failed?? }
    figure(what, f64::from(done.load(Relaxed)) / started.elapsed().as_secs_f64(), "a second");
    Ok(())
}

pub async fn run(dev: &Dev, seed: u64, tenants: u64) -> anyhow::Result<()> {
    let (quiet, texts) = small(dev, seed).await?;
    quiet.settle().await?;
    let measure =
        async |what| recalls(what, RATE, &quiet.writer, &mut Corpus::new(seed), &texts, &Recall::default()).await;
    measure("warming up").await?;
    measure("one tenant alone").await?;

    let loud = Arc::new(Tenant::create(&dev.operator).await?);
    let (tenant, mut corpus) = (loud.clone(), Corpus::new(seed + 1));
    let bulk = async move |done: Arc<AtomicU32>| loop {
        tenant.write(corpus.claims(4 * limits::BATCH.most)).await?;
        tenant.review_counting(|count| _ = done.fetch_add(count as u32, Relaxed)).await?;
    };
    beside("its memories, written and reviewed", bulk, measure("beside a bulk load")).await?;
    dev.make_up_vectors(loud.id).await?;
    let flood = async move |done: Arc<AtomicU32>| {
        let flooder = async |number| -> anyhow::Result<Infallible> {
            let mut corpus = Corpus::new(seed + number);
            loop {
                loud.recall(corpus.query(), Mode::Hybrid).await?;
                done.fetch_add(1, Relaxed);
            }
        };
        select_all((0..FLOODERS).map(|number| Box::pin(flooder(number)))).await.0
    };
    beside("its recalls", flood, measure("beside a flood of recalls")).await?;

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
