//! A memory's context: the turns around it, who said it, and when it happened.
//!
//! An answer often shares few words with the question that the turn before it asked.

use std::collections::{BTreeSet, HashMap};

use super::{
    Card, Query, Search, Spot,
    rank::{Best, CANDIDATES},
    search::View,
};
use crate::Blind;

/// The share of its score that a turn gives to the one and two after it, and to the one and two before it.
const FROM_EARLIER: [f32; 2] = [0.15, 0.1];
const FROM_LATER: [f32; 2] = [0.2, 0.1];
/// What a question gives its answer besides.
const FROM_QUESTION: f32 = 0.3;
const FROM_BEST_TURN: f32 = 0.3;
/// A memory with no such neighbour is taken to have one that scores this much of its own score, so that a memory on
/// its own does not fall behind all turns.
const TYPICAL_NEIGHBOUR: f32 = 0.4;
/// For a turn whose speaker the query names.
const SPEAKER: f32 = 1.4;
/// What lying in the period that the query names multiplies a score by, less one.
const PERIOD: f32 = 1.0;

/// One part of the index, with the score of each slot.
struct Scored<'a> {
    view: &'a View<'a>,
    scores: &'a [f32],
}

impl<'a> Scored<'a> {
    /// A memory's best score and the first passage that has it.
    fn best(&self, number: u32) -> (f32, i32) {
        let passages = self.scores[self.view.index.slots_of(number)].iter().zip(0..);
        passages.fold((0.0, 0), |best, (score, passage)| if *score > best.0 { (*score, passage) } else { best })
    }

    /// The two turns before a memory and the two after it, nearest first, of those that can be hits.
    fn around(&self, card: &Card) -> [[Option<u32>; 2]; 2] {
        let index = self.view.index;
        let turns = index.threads.get(&card.traits.thread).map_or(&[][..], Vec::as_slice);
        let (earlier, rest) = turns.split_at(turns.partition_point(|(doc, _)| *doc < card.doc));
        let is_shown = |number: &u32| index.slots_of(*number).next().is_some_and(|slot| self.view.shown()[slot]);
        let mut earlier = earlier.iter().rev().map(|(_, number)| *number).filter(is_shown);
        let mut later = rest.iter().skip(1).map(|(_, number)| *number).filter(is_shown);
        [[earlier.next(), earlier.next()], [later.next(), later.next()]]
    }

    fn with_neighbours(&self, card: &Card, own: f32) -> f32 {
        let [earlier, later] = self.around(card);
        let of = |number: Option<u32>| number.map_or(TYPICAL_NEIGHBOUR * own, |number| self.best(number).0);
        let shares = earlier.into_iter().zip(FROM_EARLIER).chain(later.into_iter().zip(FROM_LATER));
        let question = earlier[0].filter(|number| self.view.index.card(*number).is_some_and(|turn| turn.traits.asks));
        own + shares.map(|(number, share)| share * of(number)).sum::<f32>()
            + question.map_or(0.0, |number| FROM_QUESTION * self.best(number).0)
    }
}

/// The best memories by their own scores, and their neighbours, weighed again in context.
pub fn weigh(search: &Search, query: &Query, scores: &[Vec<f32>]) -> Vec<(Spot, f32)> {
    let parts: Vec<_> = search.views.iter().zip(scores).map(|(view, scores)| Scored { view, scores }).collect();
    let timeliness =
        |card: &Card| query.period.map_or(1.0, |period| 1.0 + PERIOD * period.nearness(card.times.occurred_at));
    let (mut leaders, most_timely) =
        (Best::new(CANDIDATES.max(query.limit)), query.period.map_or(1.0, |_| 1.0 + PERIOD));
    for (at, part) in parts.iter().enumerate() {
        for number in 0..part.view.index.cards.len() as u32 {
            let own = part.best(number).0;
            if own > 0.0
                && own * most_timely >= leaders.floor
                && let Some(card) = part.view.index.card(number)
            {
                leaders.offer(own * timeliness(card), card.doc, (at, number, card, own));
            }
        }
    }
    let (mut candidates, mut best_turns) = (BTreeSet::new(), HashMap::<_, f32>::new());
    for (.., (at, number, card, own)) in leaders.sorted() {
        candidates.insert((at, number));
        if card.traits.thread != Blind::NONE {
            candidates.extend(parts[at].around(card).into_iter().flatten().flatten().map(|turn| (at, turn)));
            best_turns.entry(card.traits.thread).and_modify(|best| *best = best.max(own)).or_insert(own);
        }
    }
    let mut ranked = Best::new(query.limit);
    for (at, number) in candidates {
        let (part, (own, passage)) = (&parts[at], parts[at].best(number));
        let Some(card) = part.view.index.card(number).filter(|_| own > 0.0) else { continue };
        let best_turn = best_turns.get(&card.traits.thread).map_or(own, |best| best.max(own));
        let speaker = if query.terms.contains(&card.traits.speaker) { SPEAKER } else { 1.0 };
        let score = (part.with_neighbours(card, own) + FROM_BEST_TURN * best_turn) * speaker * timeliness(card);
        ranked.offer(score, card.doc, passage);
    }
    // One that is just being moved can be in two parts.
    let mut seen = BTreeSet::new();
    ranked
        .sorted()
        .into_iter()
        .filter(|(_, doc, _)| seen.insert(*doc))
        .map(|(score, doc, passage)| (Spot { doc, passage }, score))
        .collect()
}
