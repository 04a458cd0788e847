//! Recall as one tenant grows.

use anyhow::ensure;
use oml_api::{Client, memories::NewMemory, recall::Recall};
use oml_domain::{
    MemoryId,
    recall::{Filter, Mode},
};

use crate::{
    corpus::Corpus,
    dev::Dev,
    tenant::Tenant,
    timing::{figure, once, open_loop},
};

const RATE: u32 = 100;
const CALLS: usize = 1000;
const COMPARED: usize = 30;
/// One memory in so many has the tag.
const RARE: usize = 100;
const EACH_SUBJECT: usize = 15;

/// Recalls about memories that are there, at a steady rate.
pub async fn recalls(
    what: &str,
    rate: u32,
    client: &Client,
    corpus: &mut Corpus,
    texts: &[String],
    like: &Recall,
) -> anyhow::Result<()> {
    let requests = (0..CALLS * rate as usize / RATE as usize).map(|_| {
        let text = corpus.pick(texts);
        Recall { query: corpus.query_about(text), ..like.clone() }
    });
    Ok(open_loop(what, rate, requests.map(async |request| client.recall(&request).await)).await?)
}

/// At a tenth of the size and at all of it: how long a recall takes, and how much of the exact top 10 it finds.
pub async fn one_scope(dev: &Dev, corpus: &mut Corpus, memories: usize, synthetic: bool) -> anyhow::Result<()> {
    let (tenant, mut texts, mut ids) = (Tenant::create(&dev.operator).await?, Vec::new(), Vec::<MemoryId>::new());
    let tags = || vec!["rare".to_owned()];
    for size in [memories / 10, memories] {
        texts.resize_with(size, || corpus.claim());
        let claim = |n: usize| NewMemory {
            text: texts[n].clone(),
            tags: if n.is_multiple_of(RARE) { tags() } else { Vec::new() },
            ..NewMemory::default()
        };
        // These first get the model's vectors in any case, so that their texts are queries whose vectors are stored.
        ids.extend(tenant.load((ids.len()..COMPARED).map(claim), None).await?);
        ids.extend(tenant.load((ids.len()..size).map(claim), synthetic.then_some(dev)).await?);
        once(&format!("{size}: first recall after the load"), tenant.recall(corpus.query(), Mode::Hybrid)).await?;
        let rare: Vec<_> = ids.iter().copied().step_by(RARE).collect();
        for (name, filter, among) in
            [("all", Filter::default(), None), ("1%", Filter { tags: tags(), ..Filter::default() }, Some(&rare[..]))]
        {
            let like = Recall { filter, ..Recall::default() };
            recalls(&format!("{size}: recall over {name}"), RATE, &tenant.writer, corpus, &texts, &like).await?;

            let mut found = 0;
            for (text, id) in texts.iter().zip(&ids).take(COMPARED) {
                let hits = tenant
                    .writer
                    .recall(&Recall { query: text.clone(), mode: Mode::Semantic, ..like.clone() })
                    .await?
                    .hits;
                let exact = dev.exactly_nearest(tenant.id, *id, among).await?;
                found += hits.iter().filter(|hit| exact.contains(&hit.memory.id)).count();
            }
            figure(
                &format!("{size}: of the exact top 10 over {name}, found"),
                10.0 * found as f64 / COMPARED as f64,
                "%",
            );
        }
    }
    Ok(())
}

/// A recall that is pinned to a subject with 15 memories, in a small tenant and in a large one.
pub async fn subjects(dev: &Dev, corpus: &mut Corpus, memories: usize) -> anyhow::Result<()> {
    for size in [(memories / 100).max(EACH_SUBJECT), memories] {
        let (tenant, subject) = (Tenant::create(&dev.operator).await?, |number: usize| format!("user-{number}"));
        let texts: Vec<_> = (0..size).map(|_| corpus.claim()).collect();
        let claim = |(n, text): (usize, &String)| NewMemory {
            text: text.clone(),
            subject: Some(subject(n / EACH_SUBJECT)),
            ..NewMemory::default()
        };
        let ids = tenant.load(texts.iter().enumerate().map(claim), Some(dev)).await?;
        let owners: Vec<_> = ids.chunks_exact(EACH_SUBJECT).enumerate().collect();
        // A server holds a subject's index for a while after a recall, so the first and the later ones are timed apart.
        let asked = corpus.some_of(&owners, CALLS);
        for (which, calls) in [("a subject's first", asked.len()), ("a later", CALLS)] {
            let calls = asked.iter().cycle().take(calls).map(|(number, own)| {
                let client = tenant.writer.with_subject(&subject(*number));
                let query = corpus.query_about(&texts[number * EACH_SUBJECT]);
                async move {
                    let hits = client
                        .recall(&Recall { query, limit: Some(EACH_SUBJECT + 1), ..Recall::default() })
                        .await?
                        .hits;
                    ensure!(
                        hits.len() == EACH_SUBJECT && hits.iter().all(|hit| own.contains(&hit.memory.id)),
                        "a pinned recall is not exact"
                    );
                    Ok(())
                }
            });
            open_loop(&format!("{size}: {which} pinned recall, exact"), RATE, calls).await?;
        }
        once(&format!("{size}: first unpinned recall"), tenant.recall(corpus.query(), Mode::Hybrid)).await?;
        recalls(&format!("{size}: unpinned recall"), RATE / 10, &tenant.writer, corpus, &texts, &Recall::default())
            .await?;
    }
    Ok(())
}
