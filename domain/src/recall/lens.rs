//! Which memories one search may count and return.

use super::{Card, Part, Times};
use crate::{Blind, ReadScope, Timestamp};

/// What a memory must satisfy, beyond being in scope.
#[derive(Clone, Default)]
pub struct Conditions {
    pub valid_at: Timestamp,
    /// `None` for what is promoted now.
    pub as_of: Option<Timestamp>,
    pub subject: Option<Blind>,
    pub facets: Vec<Blind>,
    pub occurred_after: Option<Timestamp>,
    pub occurred_before: Option<Timestamp>,
}

impl Conditions {
    /// What is promoted, and true at this time.
    pub fn at(valid_at: Timestamp) -> Self {
        Self { valid_at, ..Self::default() }
    }

    pub fn is_in_force(&self, times: &Times) -> bool {
        let is_served = match self.as_of {
            Some(then) => times.served_from <= then && times.served_until.is_none_or(|until| then < until),
            None => times.served_until.is_none(),
        };
        is_served
            && times.valid_from.is_none_or(|from| from <= self.valid_at)
            && times.valid_until.is_none_or(|until| self.valid_at < until)
    }
}

#[derive(Clone)]
pub struct Lens {
    pub scope: ReadScope,
    pub conditions: Conditions,
}

impl Lens {
    /// The parts of the index that hold all that it can show. No memory is in two of them.
    pub fn parts(&self) -> Vec<Part> {
        let Self { scope, conditions } = self;
        let subject = conditions.subject.or(scope.pin);
        let is_open = |name: &&_| subject.is_none() && scope.subjectless.binary_search(name).is_err();
        let common = scope.workareas.iter().filter(|_| conditions.subject.is_none()).cloned().map(Part::Common);
        let personal = scope.workareas.iter().filter(is_open).cloned().map(Part::Personal);
        common.chain(personal).chain(subject.filter(|subject| *subject != Blind::NONE).map(Part::Subject)).collect()
    }

    /// Whether it is in scope and in force. Only such memories have any effect on a score.
    pub(super) fn counts(&self, card: &Card) -> bool {
        self.conditions.is_in_force(&card.times)
            && self.scope.covers(&card.workarea, card.fence, card.traits.subject, card.doc)
    }

    pub(super) fn passes(&self, Card { times, traits, .. }: &Card) -> bool {
        let Conditions { facets, occurred_after, occurred_before, .. } = &self.conditions;
        occurred_after.is_none_or(|after| after <= times.occurred_at)
            && occurred_before.is_none_or(|before| times.occurred_at < before)
            && facets.iter().all(|facet| traits.facets.contains(facet))
    }

    pub(super) fn shows(&self, card: &Card) -> bool {
        self.counts(card) && self.passes(card)
    }

    /// Whether every ordinary memory of one of its parts counts, so that only the others need a look.
    pub(super) fn counts_ordinary(&self, part: &Part) -> bool {
        !matches!(part, Part::Subject(_)) && self.conditions.as_of.is_none() && self.scope.shadows.is_empty()
    }

    pub(super) fn filters(&self) -> bool {
        let Conditions { facets, occurred_after, occurred_before, .. } = &self.conditions;
        !facets.is_empty() || occurred_after.or(*occurred_before).is_some()
    }
}
