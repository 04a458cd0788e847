//! Recall: words and meaning, searched within the caller's scope and fused. Only the winners are decrypted.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use oml_api::{
    memories::Memory,
    recall::{Hit, Passage, Recall, Recalled},
};
use oml_domain::{
    ReadScope, can, limits,
    recall::{Budget, Mode, Spot, bm25, fuse},
    text,
};

use crate::{Result, Session, ports::Conditions};

/// How long the embedder may take once it has started. Waiting for a free core does not count.
const EMBEDDER_DEADLINE: Duration = Duration::from_secs(2);
/// How much of a long query is embedded. All of its words are searched.
const EMBEDDED_TOKENS: usize = 500;
/// The fewest passages that the search by meaning puts forward.
const CANDIDATES: usize = 100;

impl Session<can::Read> {
    pub async fn recall(&self, request: Recall) -> Result<Recalled> {
        let Recall { query, workarea, limit, mode, filter, valid_at, as_of, max_tokens } = request;
        limits::QUERY.check("query", query.len())?;
        let (limit, filter) = (limits::HITS.count(limit, 10)?, filter.normalized()?);
        let budget = max_tokens.map(Budget::new).transpose()?;
        let scope = self.permit.scope(self.directory(), workarea.as_ref())?;
        let steering_scope = self.permit.steering_scope(self.directory(), workarea.as_ref())?;
        let in_force =
            Conditions { valid_at: valid_at.or(as_of).unwrap_or(self.permit.now()), as_of, ..Conditions::default() };
        let conditions = Conditions {
            subject: filter.subject.as_deref().map(|subject| self.keyring.subject(Some(subject))),
            facets: self.keyring.facets(&filter.facets()),
            occurred_after: filter.occurred_after,
            occurred_before: filter.occurred_before,
            ..in_force.clone()
        };

        let (by_meaning, by_words) = tokio::join!(
            async {
                if mode == Mode::Lexical {
                    Ok(Some(Vec::new()))
                } else {
                    self.by_meaning(&scope, &conditions, &query, limit).await
                }
            },
            async {
                if mode == Mode::Semantic {
                    Ok(HashMap::new())
                } else {
                    self.by_words(&scope, &conditions, &query).await
                }
            },
        );
        let (by_meaning, mut by_words) = (by_meaning?, by_words?);
        let degraded = by_meaning.is_none();
        if degraded && mode == Mode::Semantic {
            by_words = self.by_words(&scope, &conditions, &query).await?;
        }
        let ranked = fuse(by_words, &by_meaning.unwrap_or_default(), limit);

        let (connection, spots) = (self.connect().await?, ranked.iter().map(|(spot, _)| *spot).collect::<Vec<_>>());
        let (found, steering, own_held) = tokio::try_join!(
            connection.fetch(&scope, &conditions, &spots),
            connection.steering(&steering_scope, &in_force),
            async { if self.permit.writes() { connection.own_held(&scope, limits::PAGE.most).await } else { Ok(0) } },
        )?;
        let found: HashMap<_, _> = found.iter().map(|found| (found.spot, found)).collect();
        let hits = ranked.iter().filter_map(|(spot, score)| Some((found.get(spot)?, *score))).map(|(found, score)| {
            let memory = self.view(&found.row)?;
            let passage = Passage {
                number: found.spot.passage.unsigned_abs() as usize,
                start: found.span.start,
                end: found.span.end,
            };
            let is_part = found.span.len() < memory.claim.text.trim().len();
            Ok(Hit { memory, score, passage: is_part.then_some(passage) })
        });
        let steering = steering.iter().map(|row| self.view(row)).collect::<Result<_>>()?;
        let mut answer = Recalled { steering, hits: hits.collect::<Result<_>>()?, own_held, degraded, omitted: 0 };
        if let Some(budget) = budget {
            fit(&mut answer, budget);
        }
        Ok(answer)
    }

    async fn by_words(&self, scope: &ReadScope, conditions: &Conditions, query: &str) -> Result<HashMap<Spot, f32>> {
        let terms: Vec<_> = text::query_terms(query).iter().map(|term| self.keyring.term(term)).collect();
        let connection = self.connect().await?;
        let (totals, postings) =
            tokio::try_join!(connection.totals(scope), connection.postings(scope, conditions, &terms, None))?;
        // In the query's order, so that the sums come out the same every time.
        Ok(bm25(totals, terms.iter().filter_map(|term| postings.get(term))))
    }

    /// `None` if the embedder fails or is too slow.
    async fn by_meaning(
        &self,
        scope: &ReadScope,
        conditions: &Conditions,
        query: &str,
        limit: usize,
    ) -> Result<Option<Vec<(Spot, f32)>>> {
        let Some(vector) = self.embed(text::prefix_within(query, EMBEDDED_TOKENS).to_owned()).await else {
            return Ok(None);
        };
        let (connection, mut candidates) = (self.connect().await?, CANDIDATES.max(2 * limit));
        loop {
            let nearest = connection.nearest(scope, conditions, &vector, candidates).await?;
            // The passages of a few long memories can fill the list.
            if nearest.len() < candidates
                || nearest.iter().map(|(spot, _)| spot.doc).collect::<HashSet<_>>().len() >= limit
            {
                return Ok(Some(nearest));
            }
            candidates *= 8;
        }
    }

    async fn embed(&self, query: String) -> Option<Vec<f32>> {
        let (_core, embedder) = (self.cell.embedding.acquire().await, self.cell.embedder.clone());
        let embedding = tokio::task::spawn_blocking(move || embedder.embed(&[&query]));
        match tokio::time::timeout(EMBEDDER_DEADLINE, embedding).await {
            Ok(Ok(Ok(mut vectors))) => return vectors.pop(),
            Ok(Ok(Err(error))) => tracing::warn!(%error, "the embedder failed"),
            Ok(Err(_)) => tracing::error!("the embedder panicked"),
            Err(_) => tracing::warn!("the embedder is too slow"),
        }
        None
    }
}

/// Cuts an answer down to its budget: steering first and only whole, then the hits in order.
fn fit(answer: &mut Recalled, mut budget: Budget) {
    let all = answer.steering.len() + answer.hits.len();
    let rules = answer.steering.iter().take_while(|rule| budget.take_whole(Memory::tokens(rule))).count();
    answer.steering.truncate(rules);

    let (mut waiting, mut kept) = (answer.hits.len(), 0);
    for hit in &mut answer.hits {
        waiting -= 1;
        let whole = std::mem::take(&mut hit.memory.claim.text);
        let passage = hit.passage.as_ref().and_then(|passage| whole.get(passage.start..passage.end)).unwrap_or(&whole);
        let Some(given) = budget.take(hit.memory.tokens() + HIT_TOKENS, &whole, passage, waiting > 0) else { break };
        (hit.memory.claim.text, hit.memory.truncated) = (given.to_owned(), given.len() < whole.len());
        kept += 1;
    }
    answer.hits.truncate(kept);
    answer.omitted = all - rules - kept;
}

/// What a hit's score and passage add to its memory.
const HIT_TOKENS: usize = 16;
