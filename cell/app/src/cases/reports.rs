//! How far a memory has spread, and how reviewers behave.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use oml_api::reports::{
    Exposed, ExposedReader, Exposure, ExposureQuery, MutualPair, ReviewerRecord, Reviewers, ReviewersQuery,
};
use oml_domain::{Memory, MemoryId, PrincipalId, Refusal, can, limits};

use crate::{
    Result, Session,
    ports::{Readership, Tally, Wanted},
};

/// Holds a report's lists to one limit, and notes which were longer.
struct Bound {
    limit: usize,
    cut: Vec<String>,
}

impl Bound {
    fn new(asked: Option<usize>) -> Result<Self, Refusal> {
        Ok(Self { limit: limits::PAGE.count(asked, limits::PAGE.most)?, cut: Vec::new() })
    }

    fn keep<T>(&mut self, name: &str, mut items: Vec<T>) -> Vec<T> {
        self.cut.extend((items.len() > self.limit).then(|| name.to_owned()));
        items.truncate(self.limit);
        items
    }
}

impl Session<can::Audit> {
    pub async fn exposure(&self, id: MemoryId, query: ExposureQuery) -> Result<Exposure> {
        let (mut bound, connection) = (Bound::new(query.limit)?, self.connect().await?);
        let below: Vec<_> = connection.descendants(&[id]).await?.iter().map(|memory| memory.id).collect();
        // Readers are sought for all of these, also where the list that is shown is cut.
        let tainted = [&[id][..], &below].concat();
        let listed: HashSet<_> = bound.keep("derived", below).into_iter().chain([id]).collect();

        let rows = connection.memories(&Wanted { memories: listed.clone(), ..Wanted::default() }).await?;
        let (named, mut derived): (Vec<_>, Vec<_>) = rows.iter().map(|row| &row.memory).partition(|m| m.id == id);
        let memory = self.exposed(named.first().ok_or_else(|| Refusal::no_memory(id))?);
        derived.sort_by_key(|memory| memory.written.seq);

        let readers = connection.readerships(&self.permit, &tainted, bound.limit + 1).await?;
        let readers = bound.keep("readers", readers);
        let later = connection.written_after(&self.permit, &readers, &tainted, bound.limit + 1).await?;
        let reader = |Readership { principal, keys, mut memories, reads, first_at, last_at }| {
            memories.retain(|id| listed.contains(id));
            ExposedReader { principal: self.called(principal), keys, memories, reads, first_at, last_at }
        };
        Ok(Exposure {
            memory,
            derived: derived.into_iter().map(|memory| self.exposed(memory)).collect(),
            readers: readers.into_iter().map(reader).collect(),
            written_after: bound.keep("written_after", later).iter().map(|row| self.exposed(&row.memory)).collect(),
            cut: bound.cut,
        })
    }

    pub async fn reviewers(&self, query: ReviewersQuery) -> Result<Reviewers> {
        let mut bound = Bound::new(query.limit)?;
        let (mut totals, mut approvals) = (BTreeMap::<_, (u64, u64)>::new(), BTreeMap::new());
        let tallies = self.connect().await?.tallies(&self.permit, query.since).await?;
        for Tally { reviewer, author, approved, rejected } in tallies {
            let total = totals.entry(self.called(reviewer)).or_default();
            *total = (total.0 + approved, total.1 + rejected);
            approvals.extend((approved > 0).then(|| ((self.called(reviewer), self.called(author)), approved)));
        }

        let record = |(principal, (approved, rejected))| {
            let approval_rate = approved as f64 / (approved + rejected) as f64;
            ReviewerRecord { principal, approved, rejected, approval_rate }
        };
        let mut reviewers: Vec<_> = totals.into_iter().map(record).collect();
        reviewers.sort_by_key(|record| Reverse(record.approved + record.rejected));

        let mutual = |((first, second), &first_approved): (&(String, String), &u64)| {
            let second_approved = *approvals.get(&(second.clone(), first.clone())).filter(|_| first < second)?;
            Some(MutualPair { first: first.clone(), second: second.clone(), first_approved, second_approved })
        };
        let mut pairs: Vec<_> = approvals.iter().filter_map(mutual).collect();
        pairs.sort_by_key(|pair| Reverse(pair.first_approved.min(pair.second_approved)));
        Ok(Reviewers {
            reviewers: bound.keep("reviewers", reviewers),
            pairs: bound.keep("pairs", pairs),
            cut: bound.cut,
        })
    }

    fn called(&self, principal: PrincipalId) -> String {
        self.snapshot.names.of(principal.uuid())
    }

    fn exposed(&self, Memory { id, workarea, state, origin, written, .. }: &Memory) -> Exposed {
        Exposed {
            id: *id,
            state: *state,
            workarea: workarea.clone(),
            author: self.called(origin.author.principal),
            author_key: origin.author.key,
            created_at: written.at,
            derives_from: origin.envelope.derives_from.clone(),
        }
    }
}
