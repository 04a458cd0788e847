//! The promoted memories that a claim is like: by its words, and as a repetition or a contradiction.

use std::collections::HashMap;

use super::{Card, Search, rank::Best};
use crate::{
    Blind, Fence, Name,
    conflict::{Likeness, Statement},
};

/// How many postings the search for one claim's neighbours reads, rarest terms first and newest first.
const POSTINGS: usize = 1024;
/// A statement with more variants than this is a series, such as one line for each order, and no contradiction.
const MOST_VARIANTS: usize = 8;
/// How many statements of nearly the same words one is compared with, for each of its anchors.
const COMPARED: usize = 32;

impl<'a> Search<'a> {
    /// The memories that share the most telling words with a claim. `rarities` saves work between claims.
    pub fn nearest(&self, terms: &[Blind], most: usize, rarities: &mut HashMap<Blind, f32>) -> Vec<&'a Card> {
        let mut terms: Vec<_> =
            terms.iter().map(|term| (*rarities.entry(*term).or_insert_with(|| self.rarity(*term)), *term)).collect();
        terms.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut found = Vec::with_capacity(POSTINGS);
        for (rarity, term) in terms {
            for (at, view) in self.views.iter().enumerate() {
                let shown = view.postings(term).iter().rev().filter(|posting| view.shown()[posting.slot as usize]);
                let shown = shown.take(POSTINGS - found.len());
                found.extend(shown.map(|posting| {
                    ((at as u64) << 32 | u64::from(posting.slot), rarity * self.weight(view, *posting))
                }));
            }
        }
        found.sort_by_key(|(place, _)| *place);
        // Several passages may be of one memory.
        let mut best = Best::new(4 * most);
        for same in found.chunk_by(|a, b| a.0 == b.0) {
            let score = same.iter().map(|(_, score)| score).sum();
            if score >= best.floor {
                best.offer(score, same[0].0.cast_signed(), ());
            }
        }
        let mut cards = Vec::<&Card>::new();
        for (_, place, ()) in best.sorted() {
            let (index, slot) = (self.views[(place >> 32) as usize].index, place as u32);
            let card = index.card(index.slots.partition_point(|slots| slots.end <= slot) as u32);
            cards.extend(card.filter(|card| cards.iter().all(|earlier| earlier.doc != card.doc)));
        }
        cards.truncate(most);
        cards
    }

    /// The reviewed memories of one workarea, fence and subject that a statement repeats or contradicts, those that
    /// it contradicts first and then the newest. A filter hides none of them.
    pub fn likenesses(&self, statement: &Statement, place: (&Name, Fence, Blind)) -> Vec<(&'a Card, Likeness)> {
        let (workarea, fence, subject) = place;
        let (outline, mut found) = (statement.outline(), Vec::<(&Card, Likeness)>::new());
        for index in self.views.iter().map(|view| view.index).filter(|_| fence != Fence::SELF_SIGNED) {
            for filed in statement.anchors().filter_map(|anchor| index.statements.get(&(anchor, fence, subject))) {
                let near = filed
                    .iter()
                    .rev()
                    .filter(|(other, _)| outline.is_near(*other))
                    .filter_map(|(_, number)| index.card(*number));
                for card in near.filter(|card| card.workarea == *workarea && self.lens.counts(card)).take(COMPARED) {
                    let likeness = card.traits.statement.as_ref().and_then(|other| statement.likeness(other));
                    found.extend(
                        likeness
                            .filter(|_| found.iter().all(|(earlier, _)| earlier.doc != card.doc))
                            .map(|likeness| (card, likeness)),
                    );
                }
            }
        }
        if found.iter().filter(|(_, likeness)| *likeness == Likeness::Contradiction).count() > MOST_VARIANTS {
            found.retain(|(_, likeness)| *likeness == Likeness::Duplicate);
        }
        found.sort_unstable_by_key(|(card, likeness)| (*likeness, std::cmp::Reverse(card.doc)));
        found
    }

    /// The other memories that one repeats or contradicts.
    pub fn conflicts(&self, card: &Card) -> Vec<(&'a Card, Likeness)> {
        let place = (&card.workarea, card.fence, card.traits.subject);
        let mut found =
            card.traits.statement.as_ref().map(|statement| self.likenesses(statement, place)).unwrap_or_default();
        found.retain(|(other, _)| other.doc != card.doc);
        found
    }

    /// One of the memories that it counts.
    pub fn card(&self, doc: crate::Seq) -> Option<&'a Card> {
        self.views.iter().find_map(|view| view.index.find(doc)).filter(|card| self.lens.counts(card))
    }
}
