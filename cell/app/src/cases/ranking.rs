//! From a query to the passages that answer it, as far as the models and the deadline allow.

use std::{sync::Arc, time::Duration};

use oml_domain::{
    MemoryId, Seq, can,
    conflict::Likeness,
    recall::{Lens, Matches, Mode, Period, Query, Search, Spot},
    text,
};
use tokio::time::Instant;

use crate::{
    Result, Session,
    ports::{Edition, Embedder},
};

/// How long the embedder may take once it has started. Waiting for a free core does not count.
const EMBEDDER_DEADLINE: Duration = Duration::from_secs(2);
/// How much of a long query is embedded. All of its words are searched.
pub const EMBEDDED_TOKENS: usize = 500;

/// A passage, its score, and the memories that contradict its own.
pub type Ranked = (Spot, f32, Vec<MemoryId>);

struct Asked {
    lens: Lens,
    text: String,
    terms: Vec<String>,
    query: Query,
}

impl Asked {
    /// The query's meaning from its words alone, each weighted by how rare it is in the caller's scope.
    fn sketch(&self, embedder: &dyn Embedder, matches: &Matches) -> Option<Vec<f32>> {
        let words = text::words(text::prefix_within(&self.text, EMBEDDED_TOKENS));
        let rarity = |term: &String| self.terms.iter().position(|asked| asked == term).map(|at| matches.rarities[at]);
        embedder
            .sketch(&Vec::from_iter(words.iter().filter_map(|word| Some((word.written.as_str(), rarity(&word.term)?)))))
    }

    fn rank(&self, search: &Search, matches: Matches, meaning: Option<&[f32]>) -> Vec<Ranked> {
        let contradicting = |doc: Seq| {
            let conflicts = search.card(doc).map(|card| search.conflicts(card)).unwrap_or_default().into_iter();
            conflicts
                .filter(|(_, likeness)| *likeness == Likeness::Contradiction)
                .map(|(other, _)| other.memory)
                .collect()
        };
        search
            .rank(&self.query, matches, meaning)
            .into_iter()
            .map(|(spot, score)| (spot, score, contradicting(spot.doc)))
            .collect()
    }
}

/// The outcome, unless the deadline comes first.
pub async fn before<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline, work).await.ok(),
        None => Some(work.await),
    }
}

impl Session<can::Read> {
    /// Also says whether a part of the search was left out.
    pub(super) async fn rank(
        &self,
        lens: Lens,
        edition: Edition,
        (text, mode, limit): (&str, Mode, usize),
        deadline: Option<Instant>,
    ) -> Result<(Vec<Ranked>, bool)> {
        let terms = text::query_terms(text);
        let query = Query {
            terms: terms.iter().map(|term| self.keyring.term(term)).collect(),
            period: Period::named_in(text),
            mode,
            limit,
        };
        let asked = Arc::new(Asked { lens, text: text.to_owned(), terms, query });
        let open = || self.open(asked.lens.parts(), Some(edition.clone()));

        let Some(index) = before(deadline, open()).await else { return Ok((Vec::new(), true)) };
        let (quickly, embedder) = (asked.clone(), self.cell.embedder.clone());
        let quick = index?.run(move |index| {
            let search = index.search(&quickly.lens);
            let matches = search.matches(&quickly.query.terms);
            let sketch =
                (mode == Mode::Hybrid && matches.are_telling()).then(|| quickly.sketch(&*embedder, &matches)).flatten();
            let is_final = mode == Mode::Lexical || sketch.is_some();
            // With a deadline, the words' own ranking is kept in case the model's comes too late.
            (
                is_final,
                if is_final || deadline.is_some() {
                    quickly.rank(&search, matches, sketch.as_deref())
                } else {
                    Vec::new()
                },
            )
        });
        let (is_final, so_far) = quick.await?;
        if is_final {
            return Ok((so_far, false));
        }

        // The index is let go meanwhile, so that a slow model holds up no one else's search.
        let meaning =
            before(deadline, self.embed(text::prefix_within(text, EMBEDDED_TOKENS).to_owned())).await.flatten();
        let (degraded, slowly) = (meaning.is_none(), asked.clone());
        let Some(index) = before(deadline, open()).await else { return Ok((so_far, true)) };
        let full = index?.run(move |index| {
            let search = index.search(&slowly.lens);
            slowly.rank(&search, search.matches(&slowly.query.terms), meaning.as_deref())
        });
        Ok((full.await?, degraded))
    }

    async fn embed(&self, query: String) -> Option<Vec<f32>> {
        let (turn, embedder) = (self.cell.embedding.clone().acquire_owned().await, self.cell.embedder.clone());
        // A request that stops waiting does not stop the model, so the turn is held by a task of its own.
        let embedding = tokio::spawn(async move {
            let _turn = turn;
            tokio::time::timeout(EMBEDDER_DEADLINE, tokio::task::spawn_blocking(move || embedder.embed(&[&query])))
                .await
        });
        match embedding.await.ok()? {
            Ok(Ok(Ok(mut vectors))) => return vectors.pop(),
            Ok(Ok(Err(error))) => tracing::warn!(%error, "the embedder failed"),
            Ok(Err(_)) => tracing::error!("the embedder panicked"),
            Err(_) => tracing::warn!("the embedder is too slow"),
        }
        None
    }
}
