//! Recall: words and meaning, searched within the caller's scope and fused. Only the winners are decrypted.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use oml_api::recall::{Hit, Passage, Recall, Recalled};
use oml_domain::{
    ReadScope, can, limits,
    recall::{Budget, Mode, Spot, bm25, fuse},
    text,
};

use crate::{
    Result, Session,
    index::Extracts,
    ports::{Conditions, Found, ReadPath},
};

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
        let scope = self.permit.scope(self.directory(), workarea.as_ref())?.as_of(as_of);
        let steering_scope = self.permit.steering_scope(self.directory(), workarea.as_ref())?.as_of(as_of);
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
        let in_files = found.iter().filter(|found| found.place.attachment.is_some()).map(|found| &found.row.memory);
        let extracts = Extracts::load(&*connection, in_files.collect::<Vec<_>>()).await?;
        let found: HashMap<_, _> = found.iter().map(|found| (found.spot, found)).collect();
        let hits = ranked
            .iter()
            .filter_map(|(spot, score)| Some(self.hit(found.get(spot)?, *score, &extracts)))
            .collect::<Result<_>>()?;
        let steering = steering.iter().map(|row| self.view(row)).collect::<Result<_>>()?;
        let mut answer = Recalled { steering, hits, own_held, degraded, omitted: 0 };
        if let Some(budget) = budget {
            fit(&mut answer, budget);
        }
        let given: Vec<_> =
            answer.steering.iter().chain(answer.hits.iter().map(|hit| &hit.memory)).map(|memory| memory.id).collect();
        self.log_read(&*connection, ReadPath::Recall, given).await?;
        Ok(answer)
    }

    fn hit(&self, Found { spot, place, row }: &Found, score: f32, extracts: &Extracts) -> Result<Hit> {
        let (memory, number) = (self.view(row)?, spot.passage.unsigned_abs() as usize);
        let mut passage =
            Passage { number, start: place.span.start, end: place.span.end, attachment: None, text: None };
        if let Some((file, content)) = place.attachment.zip(row.content.as_ref()) {
            let (claim, texts) = extracts.open(&self.keyring, &row.memory, content)?;
            passage.attachment = claim.attachments.get(file).map(|attachment| attachment.digest);
            passage.text = texts.get(file).and_then(|text| text.get(place.span.clone())).map(str::to_owned);
        }
        let is_part = place.attachment.is_some() || place.span.len() < memory.claim.text.trim().len();
        Ok(Hit { memory, score, passage: is_part.then_some(passage) })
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

/// Cuts an answer down to its budget: steering first and only whole, then the hits in order. What has no room is passed over.
fn fit(answer: &mut Recalled, mut budget: Budget) {
    let all = answer.steering.len() + answer.hits.len();
    answer.steering.retain_mut(|rule| {
        rule.slim(FIELD_TOKENS);
        budget.take_whole(rule.tokens())
    });
    let mut waiting = answer.hits.len();
    answer.hits.retain_mut(|Hit { memory, passage, .. }| {
        waiting -= 1;
        memory.slim(FIELD_TOKENS);
        let whole = std::mem::take(&mut memory.claim.text);
        let (part, of_file) = match passage {
            Some(Passage { text: Some(text), .. }) => (whole.as_str(), text::estimate_tokens(text)),
            Some(Passage { start, end, .. }) => (whole.get(*start..*end).unwrap_or(&whole), 0),
            None => (whole.as_str(), 0),
        };
        let Some(given) = budget.take(memory.tokens() + of_file + HIT_TOKENS, &whole, part, waiting > 0) else {
            return false;
        };
        memory.truncated |= given.len() < whole.len();
        memory.claim.text = given.to_owned();
        true
    });
    answer.omitted = all - answer.steering.len() - answer.hits.len();
}

/// What a memory's fields besides its text may cost within a budget.
const FIELD_TOKENS: usize = 500;
/// What a hit's score and passage add to its memory.
const HIT_TOKENS: usize = 16;
