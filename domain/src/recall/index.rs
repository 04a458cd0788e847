//! One part of a tenant's search index, as a server holds it in memory.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use super::{Card, Terms, vectors::Vectors};
use crate::{Blind, Fence, Name, Seq, conflict::Outline};

/// What is loaded as one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// A workarea's memories that have no subject.
    Common(Name),
    /// Those that have one.
    Personal(Name),
    /// One subject's memories in all workareas, so that a pinned search costs no more in a large tenant.
    Subject(Blind),
}

#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub slot: u32,
    pub count: u16,
}

/// Memories go by number and passages by slot, both in the order of their arrival.
#[derive(Default)]
pub struct Index {
    /// `None` where one has left.
    pub(super) cards: Vec<Option<Card>>,
    numbers: HashMap<Seq, u32>,
    pub(super) slots: Vec<Range<u32>>,
    /// The memories that are not [`Card::is_ordinary`].
    pub(super) unusual: BTreeSet<u32>,
    /// For each slot, whether its memory is here and is ordinary.
    pub(super) ordinary: Vec<bool>,
    /// For each slot, in terms.
    pub(super) lengths: Vec<u16>,
    /// Each in the order of its slots.
    pub(super) postings: HashMap<Blind, Vec<Posting>>,
    pub(super) vectors: Vectors,
    /// Each in the order of writing.
    pub(super) threads: HashMap<Blind, Vec<(Seq, u32)>>,
    /// By anchor, fence and subject.
    pub(super) statements: HashMap<(u32, Fence, Blind), Vec<(Outline, u32)>>,
    /// Of what lies behind pointers, besides the vectors.
    held_bytes: usize,
}

impl Index {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let lists = self.postings.len() + self.threads.len() + self.statements.len();
        self.held_bytes + self.vectors.bytes() + 96 * lists + (size_of::<Card>() + 96) * self.cards.len()
    }

    pub fn passages(&self) -> usize {
        self.lengths.len()
    }

    /// Whether most of it is the room of memories that have left, so that it should be built again.
    pub fn is_mostly_empty(&self) -> bool {
        self.cards.len() > 2 * self.numbers.len() + 64
    }

    pub(super) fn slots_of(&self, number: u32) -> Range<usize> {
        let Range { start, end } = self.slots[number as usize];
        start as usize..end as usize
    }

    pub(super) fn card(&self, number: u32) -> Option<&Card> {
        self.cards[number as usize].as_ref()
    }

    pub(super) fn find(&self, doc: Seq) -> Option<&Card> {
        self.card(*self.numbers.get(&doc)?)
    }

    /// Adds a memory with the terms and the vector of each passage. Of one that is here, the words stay as they are.
    pub fn put(&mut self, card: Card, passages: &[(Terms, Option<Vec<f32>>)]) {
        let number = self.numbers.get(&card.doc).copied().unwrap_or_else(|| self.add(&card, passages));
        for (slot, (_, vector)) in self.slots_of(number).zip(passages) {
            self.vectors.put(slot, vector.as_deref());
            self.ordinary[slot] = card.is_ordinary();
        }
        if card.is_ordinary() {
            self.unusual.remove(&number);
        } else {
            self.unusual.insert(number);
        }
        self.cards[number as usize] = Some(card);
    }

    fn add(&mut self, Card { doc, fence, traits, .. }: &Card, passages: &[(Terms, Option<Vec<f32>>)]) -> u32 {
        let (number, first) = (self.cards.len() as u32, self.lengths.len() as u32);
        self.cards.push(None);
        self.numbers.insert(*doc, number);
        self.slots.push(first..first + passages.len() as u32);
        for (slot, (terms, _)) in (first..).zip(passages) {
            self.lengths.push(terms.iter().fold(0, |length, (_, count)| count.saturating_add(length)));
            self.ordinary.push(false);
            for &(term, count) in terms {
                self.postings.entry(term).or_default().push(Posting { slot, count });
            }
            self.held_bytes += 12 * terms.len();
        }
        if traits.thread != Blind::NONE {
            let turns = self.threads.entry(traits.thread).or_default();
            turns.insert(turns.partition_point(|(earlier, _)| earlier < doc), (*doc, number));
        }
        if let Some(statement) = &traits.statement {
            for anchor in statement.anchors() {
                self.statements
                    .entry((anchor, *fence, traits.subject))
                    .or_default()
                    .push((statement.outline(), number));
            }
            self.held_bytes += 36 + size_of_val(&*statement.words);
        }
        self.held_bytes += size_of_val(&*traits.facets);
        number
    }

    /// Takes memories out, and leaves nothing of their terms or vectors.
    pub fn remove(&mut self, docs: &[Seq]) {
        let gone: Vec<_> = docs.iter().filter_map(|doc| self.numbers.remove(doc)).collect();
        if gone.is_empty() {
            return;
        }
        let mut is_gone = vec![false; self.lengths.len()];
        for number in gone {
            self.cards[number as usize] = None;
            self.unusual.remove(&number);
            for slot in self.slots_of(number) {
                (is_gone[slot], self.ordinary[slot], self.lengths[slot]) = (true, false, 0);
                self.vectors.put(slot, None);
            }
        }
        let is_here = |number: &u32| self.cards[*number as usize].is_some();
        retain(&mut self.postings, |posting| !is_gone[posting.slot as usize]);
        retain(&mut self.threads, |(_, number)| is_here(number));
        retain(&mut self.statements, |(_, number)| is_here(number));
    }
}

fn retain<K, T>(lists: &mut HashMap<K, Vec<T>>, keeps: impl Fn(&T) -> bool) {
    lists.retain(|_, list| {
        list.retain(&keeps);
        !list.is_empty()
    });
}
