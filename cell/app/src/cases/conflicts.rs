//! Listing, settling and reverting conflicts.

use std::collections::HashMap;

use async_trait::async_trait;
use oml_api::{
    Page,
    conflicts::{Conflict, Revert, Settle, Settled},
    memories::{AreaPage, NewMemory},
};
use oml_domain::{
    Claim, Event, MemoryId, Permit, Refusal, Seq, can,
    conflict::{self, Likeness, Resolution},
    limits,
    recall::{Conditions, Lens, Search},
};

use super::paging::{bad_cursor, page, page_size};
use crate::{
    Result, Session,
    commit::{Command, Needs, Work},
    ports::ReadPath,
};

/// The positions at which the newer and the older memory were written.
type Place = (Seq, Seq);

/// The first likenesses after a place, settled or not.
fn pairs(search: &Search, after: Place) -> Vec<(Place, [MemoryId; 2], Likeness)> {
    let mut cards: Vec<_> = search.cards().filter(|card| card.doc >= after.0).collect();
    cards.sort_unstable_by_key(|card| card.doc);
    let pairs = cards.into_iter().flat_map(|new| {
        let older = search.conflicts(new).into_iter().filter(|(old, _)| old.doc < new.doc);
        let mut pairs: Vec<_> =
            older.map(|(old, likeness)| ((new.doc, old.doc), [new.memory, old.memory], likeness)).collect();
        pairs.sort_unstable();
        pairs
    });
    pairs.filter(|(place, ..)| *place > after).take(limits::PAGE.most).collect()
}

impl Session<can::Read> {
    /// The open conflicts among the memories that are promoted and valid now, oldest first.
    pub async fn conflicts(&self, query: AreaPage) -> Result<Page<Conflict>> {
        let place = |cursor: &str| cursor.split_once('.').and_then(|(new, old)| new.parse().ok().zip(old.parse().ok()));
        let mut after: Place =
            query.cursor.map(|cursor| place(&cursor).ok_or_else(bad_cursor)).transpose()?.unwrap_or_default();
        let (size, scope) = (page_size(query.limit)?, self.permit.scope(self.directory(), query.workarea.as_ref())?);
        let mut open = Vec::new();
        loop {
            let lens = Lens { scope: scope.clone(), conditions: Conditions::at(self.permit.now()) };
            let pairs = self.search(lens, move |search| pairs(&search, after)).await?;
            let connection = self.connect().await?;
            let rows = connection.shelved(&scope, &Vec::from_iter(pairs.iter().flat_map(|(_, ids, _)| *ids))).await?;
            let memories = rows.iter().zip(self.views(&*connection, &rows).await?);
            let memories: HashMap<_, _> = memories.map(|(row, memory)| (memory.id, (&row.memory, memory))).collect();
            open.extend(pairs.iter().filter_map(|(place, [new, old], likeness)| {
                let ((record, new), (_, old)) = (memories.get(new)?, memories.get(old)?);
                record
                    .is_unsettled(old.id)
                    .then(|| (*place, Conflict { likeness: *likeness, new: new.clone(), old: old.clone() }))
            }));
            match pairs.get(limits::PAGE.most - 1).filter(|_| open.len() <= size) {
                Some((last, ..)) => after = *last,
                None => break,
            }
        }
        let Page { items, next } = page(open, size, |((new, old), _)| format!("{new}.{old}"));
        let items: Vec<_> = items.into_iter().map(|(_, conflict)| conflict).collect();
        let given: Vec<_> = items.iter().flat_map(|conflict| [conflict.new.id, conflict.old.id]).collect();
        self.log_read(&*self.connect().await?, ReadPath::List, given).await?;
        Ok(Page { items, next })
    }
}

impl Session<can::Review> {
    pub async fn settle(&self, request: Settle) -> Result<Settled> {
        let submission = self.submission("settle", &request)?;
        let Settle { between, resolution, text, reason } = request;
        let reason = reason.map(|reason| self.reason(reason)).transpose()?;
        let merged = match (resolution, text) {
            (Resolution::Merge, Some(text)) => Some(self.merge(between, text).await?),
            (Resolution::Merge, None) | (_, Some(_)) => {
                return Err(Refusal::invalid("Give `text` with `merge`, and only with that.").into());
            }
            (_, None) => None,
        };
        submission.one(Decide { between, resolution: Some(resolution), merged, reason }).await
    }

    pub async fn revert(&self, request: Revert) -> Result<Settled> {
        let submission = self.submission("revert", &request)?;
        let reason = request.reason.map(|reason| self.reason(reason)).transpose()?;
        submission.one(Decide { between: request.between, resolution: None, merged: None, reason }).await
    }

    /// Writes the claim that is to replace both. To write it again finds it as a duplicate.
    async fn merge(&self, between: [MemoryId; 2], text: String) -> Result<MemoryId> {
        let rows = self.connect().await?.contents(&between).await?;
        let order = conflict::sides(&self.state(&rows), &self.permit, between)?.map(|side| side.id);
        let sides = order.iter().flat_map(|id| rows.iter().filter(move |row| row.memory.id == *id));
        let mut sides = sides.map(|row| self.view(row)).collect::<Result<Vec<_>>>()?;
        // It carries on the key of either, and else takes after the newer.
        sides.sort_by_key(|side| side.claim.key.is_none());
        let both =
            |field: fn(&Claim) -> &Vec<String>| sides.iter().flat_map(|side| field(&side.claim)).cloned().collect();
        let (tags, entities) = (both(|claim| &claim.tags), both(|claim| &claim.entities));
        let claim = NewMemory {
            text,
            tags,
            entities,
            derives_from: between.into(),
            confidence: None,
            ..sides.remove(0).correction()
        };
        let mut writer = self.for_action::<can::Write>()?;
        writer.idempotency_key = None;
        Ok(writer.remember(claim).await?.id)
    }
}

struct Decide {
    between: [MemoryId; 2],
    /// `None` to revert.
    resolution: Option<Resolution>,
    merged: Option<MemoryId>,
    reason: Option<String>,
}

#[async_trait]
impl Command for Decide {
    type By = Permit<can::Review>;
    type Receipt = Settled;
    const WITHDRAWS: bool = true;

    fn needs(&self, needs: &mut Needs) {
        needs.wanted.lineages.extend(self.between.into_iter().chain(self.merged));
    }

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Settled> {
        let [one, other] = self.between;
        let earlier =
            [(one, other), (other, one)].map(|(side, with)| work.state().memory(side)?.settlement(with)?.merged);
        work.load_memories(earlier.into_iter().flatten()).await?;
        let events = match self.resolution {
            Some(resolution) => conflict::settle(work.state(), permit, self.between, resolution, self.merged)?,
            None => {
                work.load_chain(one, None).await?;
                work.load_chain(other, None).await?;
                conflict::revert(work.state(), permit, self.between)?
            }
        };
        let (new, old) = match events.first() {
            Some(&(Event::Settled { new, old, .. } | Event::Reverted { new, old })) => (new, old),
            _ => (one, other),
        };
        let seq = work.record(events)?;
        if let Some(reason) = self.reason {
            self.between.into_iter().for_each(|memory| work.keep_reason(memory, seq, reason.clone()));
        }
        Ok(Settled {
            new: work.standing(new)?,
            old: work.standing(old)?,
            merged: self.merged.map(|id| work.standing(id)).transpose()?,
        })
    }
}
