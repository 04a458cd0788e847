//! Recall: steering, and the best memories within the caller's scope. Only the winners are decrypted.

use std::{collections::HashMap, time::Duration};

use oml_api::{
    memories::Memory,
    recall::{Hit, Passage, Recall, Recalled},
};
use oml_domain::{
    Name, Refusal, can, limits, ontology,
    recall::{self, Budget, Conditions, Lens, Times},
    text,
};
use tokio::time::Instant;

use super::ranking::{EMBEDDED_TOKENS, Ranked, before};
use crate::{
    Result, Session,
    index::Extracts,
    ports::{Connection, Found, ReadPath, Row},
};

/// How many hits a reranker reads, if fewer are asked for.
const RERANKED: usize = 30;

impl Session<can::Read> {
    pub async fn recall(&self, request: Recall) -> Result<Recalled> {
        let Recall { query, workarea, limit, mode, filter, valid_at, as_of, max_tokens, deadline_ms, rerank } = request;
        let deadline = deadline_ms.and_then(|ms| Instant::now().checked_add(Duration::from_millis(ms)));
        limits::QUERY.check("query", query.len())?;
        let (limit, filter) = (limits::HITS.count(limit, 10)?, filter.normalized()?);
        filter.kind.iter().try_for_each(|kind| ontology::check_known(self.directory(), &self.permit, kind))?;
        let budget = max_tokens.map(Budget::new).transpose()?;
        let no_reranker = || Refusal::invalid("This server has no model to rerank with. Leave `rerank` out.");
        let reranker = rerank.then(|| self.cell.reranker.as_ref().ok_or_else(no_reranker)).transpose()?;
        let scope = self.permit.scope(self.directory(), workarea.as_ref())?.as_of(as_of);
        let conditions = Conditions {
            valid_at: valid_at.or(as_of).unwrap_or(self.permit.now()),
            as_of,
            subject: filter.subject.as_deref().map(|subject| self.keyring.subject(Some(subject))),
            facets: filter.facets().iter().map(|facet| self.keyring.facet(facet)).collect(),
            occurred_after: filter.occurred_after,
            occurred_before: filter.occurred_before,
        };

        let connection = self.connect().await?;
        let (edition, rules, own_held) = tokio::try_join!(
            connection.edition(),
            self.steering(&*connection, workarea.as_ref(), &conditions),
            async { if self.permit.writes() { connection.own_held(&scope, limits::PAGE.most).await } else { Ok(0) } },
        )?;
        drop(connection);
        let (lens, wanted) =
            (Lens { scope: scope.clone(), conditions }, if rerank { limit.max(RERANKED) } else { limit });
        let (ranked, mut degraded) = self.rank(lens, edition, (&query, mode, wanted), deadline).await?;

        let mut connection = self.connect().await?;
        let found = connection.fetch(&scope, &Vec::from_iter(ranked.iter().map(|(spot, ..)| *spot))).await?;
        let (steering, mut hits) =
            tokio::try_join!(self.views(&*connection, &rules), self.hits(&*connection, ranked, &found))?;
        if let Some(reranker) = reranker {
            drop(connection);
            let scores = reranker
                .scores(text::prefix_within(&query, EMBEDDED_TOKENS).to_owned(), hits.iter().map(meaning).collect());
            let scores = before(deadline, scores).await;
            match scores
                .and_then(|scores| scores.inspect_err(|error| tracing::warn!(%error, "the reranker failed")).ok())
            {
                Some(scores) => recall::rerank(&mut hits, &scores, |hit| &mut hit.score),
                None => degraded = true,
            }
            hits.truncate(limit);
            connection = self.connect().await?;
        }

        metrics::counter!("oml_recalls_degraded_total").increment(degraded.into());
        let mut answer = Recalled { steering, hits, own_held, degraded, omitted: 0 };
        if let Some(budget) = budget {
            fit(&mut answer, budget);
        }
        let given: Vec<_> =
            answer.steering.iter().chain(answer.hits.iter().map(|hit| &hit.memory)).map(|memory| memory.id).collect();
        self.log_read(&*connection, ReadPath::Recall, given).await?;
        Ok(answer)
    }

    /// The steering that is in force for a read that names this workarea or none.
    pub(super) async fn steering(
        &self,
        connection: &dyn Connection,
        named: Option<&Name>,
        conditions: &Conditions,
    ) -> Result<Vec<Row>> {
        let scope = self.permit.steering_scope(self.directory(), named)?.as_of(conditions.as_of);
        let mut rules = connection.steering(&scope, conditions.as_of.is_some()).await?;
        rules.retain(|rule| Times::of(&rule.memory).is_some_and(|times| conditions.is_in_force(&times)));
        Ok(rules)
    }

    async fn hits(&self, connection: &dyn Connection, ranked: Vec<Ranked>, found: &[Found]) -> Result<Vec<Hit>> {
        let in_files =
            found.iter().filter(|found| found.place.as_ref().is_some_and(|place| place.attachment.is_some()));
        let (in_files, rows): (Vec<_>, Vec<_>) =
            (in_files.map(|found| &found.row.memory).collect(), found.iter().map(|found| &found.row).collect());
        let (extracts, memories) =
            tokio::try_join!(Extracts::load(connection, in_files), self.views(connection, rows))?;
        let mut found: HashMap<_, _> =
            found.iter().zip(memories).map(|(found, memory)| (found.spot, (found, memory))).collect();
        let hit = |(spot, score, mut conflicts): Ranked| {
            let (found, memory) = found.remove(&spot)?;
            conflicts.retain(|other| found.row.memory.is_unsettled(*other));
            Some(self.passage(found, &memory, &extracts).map(|passage| Hit { memory, score, passage, conflicts }))
        };
        ranked.into_iter().filter_map(hit).collect()
    }

    /// The part that matched, unless it is all of the memory's own text.
    fn passage(
        &self,
        Found { place, row, .. }: &Found,
        memory: &Memory,
        extracts: &Extracts,
    ) -> Result<Option<Passage>> {
        let Some((place, content)) = place.as_ref().zip(row.content.as_ref()) else { return Ok(None) };
        let span = &place.passage.span;
        let within = |whole: &str| Passage {
            number: place.number,
            start: span.start,
            end: span.end,
            headings: place.passage.headings_in(whole).into_iter().map(str::to_owned).collect(),
            attachment: None,
            text: None,
        };
        let Some(file) = place.attachment else {
            return Ok((span.len() < memory.claim.text.trim().len()).then(|| within(&memory.claim.text)));
        };
        let (claim, texts) = extracts.open(&self.keyring, &row.memory, content)?;
        Ok(texts.get(file).zip(claim.attachments.get(file)).map(|(whole, attachment)| Passage {
            attachment: Some(attachment.digest),
            text: whole.get(span.clone()).map(str::to_owned),
            ..within(whole)
        }))
    }
}

/// What a reranker reads of a hit.
fn meaning(Hit { memory: Memory { claim, .. }, passage, .. }: &Hit) -> String {
    let part =
        passage.as_ref().and_then(|passage| passage.text.as_deref().or(claim.text.get(passage.start..passage.end)));
    claim.title.as_deref().into_iter().chain([part.unwrap_or(&claim.text)]).collect::<Vec<_>>().join("\n")
}

/// Keeps the rules that have room, and only whole.
pub(super) fn fit_steering(steering: &mut Vec<Memory>, budget: &mut Budget) {
    steering.retain_mut(|rule| {
        rule.slim(FIELD_TOKENS);
        budget.take_whole(rule.tokens())
    });
}

/// Cuts an answer down to its budget: steering first and only whole, then the hits in order. What has no room is passed over.
fn fit(answer: &mut Recalled, mut budget: Budget) {
    let all = answer.steering.len() + answer.hits.len();
    fit_steering(&mut answer.steering, &mut budget);
    let mut waiting = answer.hits.len();
    answer.hits.retain_mut(|Hit { memory, passage, conflicts, .. }| {
        waiting -= 1;
        let marks = MARK_TOKENS * conflicts.len()
            + passage
                .iter()
                .flat_map(|passage| &passage.headings)
                .map(|heading| text::estimate_tokens(heading) + 2)
                .sum::<usize>();
        memory.slim(FIELD_TOKENS);
        let whole = std::mem::take(&mut memory.claim.text);
        let (part, of_file) = match passage {
            Some(Passage { text: Some(text), .. }) => (whole.as_str(), text::estimate_tokens(text)),
            Some(Passage { start, end, .. }) => (whole.get(*start..*end).unwrap_or(&whole), 0),
            None => (whole.as_str(), 0),
        };
        let Some(given) = budget.take(memory.tokens() + of_file + marks + HIT_TOKENS, &whole, part, waiting > 0) else {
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
/// What the id of a conflicting memory adds.
const MARK_TOKENS: usize = 20;
