//! Parts of the index, seen through a lens. What the lens hides is in no count, so it moves no score.

use std::borrow::Cow;

use super::{Card, Index, Lens, Part, index::Posting};
use crate::Blind;

const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.5;

pub(super) struct View<'a> {
    pub index: &'a Index,
    /// For each slot, whether it is in scope and in force.
    pub counted: Cow<'a, [bool]>,
    /// Whether it also passes the filter, if there is one.
    passing: Option<Vec<bool>>,
}

impl<'a> View<'a> {
    fn new(lens: &Lens, part: &Part, index: &'a Index) -> Self {
        let mark = |marks: &mut [bool], number: u32, holds: &dyn Fn(&Card) -> bool| {
            marks[index.slots_of(number)].fill(index.card(number).is_some_and(holds));
        };
        let (all, mut counted) = (0..index.cards.len() as u32, Cow::Borrowed(&index.ordinary[..]));
        if lens.counts_ordinary(part) {
            index.unusual.iter().for_each(|number| mark(counted.to_mut(), *number, &|card| lens.counts(card)));
        } else {
            all.clone().for_each(|number| mark(counted.to_mut(), number, &|card| lens.counts(card)));
        }
        let passing = lens.filters().then(|| {
            let mut passing = vec![false; counted.len()];
            all.for_each(|number| mark(&mut passing, number, &|card| lens.passes(card)));
            passing.iter_mut().zip(&*counted).for_each(|(passes, counts)| *passes &= counts);
            passing
        });
        Self { index, counted, passing }
    }

    /// For each slot, whether it can be a hit.
    pub fn shown(&self) -> &[bool] {
        self.passing.as_deref().unwrap_or(&self.counted)
    }

    pub fn postings(&self, term: Blind) -> &'a [Posting] {
        self.index.postings.get(&term).map_or(&[], Vec::as_slice)
    }
}

pub struct Search<'a> {
    pub(super) lens: &'a Lens,
    pub(super) views: Vec<View<'a>>,
    passages: usize,
    mean_length: f32,
}

impl<'a> Search<'a> {
    /// `index` gives each of the lens's parts.
    pub fn new(lens: &'a Lens, index: impl Fn(&Part) -> Option<&'a Index>) -> Self {
        let view = |part: &Part| Some(View::new(lens, part, index(part).filter(|index| !index.cards.is_empty())?));
        let views: Vec<_> = lens.parts().iter().filter_map(view).collect();
        let (mut passages, mut length) = (0, 0);
        for view in &views {
            for (counts, own) in view.counted.iter().zip(&view.index.lengths) {
                passages += usize::from(*counts);
                length += usize::from(*counts) * usize::from(*own);
            }
        }
        Self { lens, views, passages, mean_length: length.max(1) as f32 / passages.max(1) as f32 }
    }

    /// The memories that it shows, steering too, in no order.
    pub fn cards(&self) -> impl Iterator<Item = &'a Card> {
        self.views.iter().flat_map(|view| view.index.cards.iter().flatten()).filter(|card| self.lens.shows(card))
    }

    /// BM25's inverse document frequency, in the form that is never zero or below.
    pub(super) fn rarity(&self, term: Blind) -> f32 {
        let count =
            |view: &View| view.postings(term).iter().filter(|posting| view.counted[posting.slot as usize]).count();
        let frequency: usize = self.views.iter().map(count).sum();
        (((self.passages - frequency) as f32 + 0.5) / (frequency as f32 + 0.5)).ln_1p()
    }

    /// What BM25 gives a posting of a term whose rarity is 1.
    pub(super) fn weight(&self, view: &View, Posting { slot, count }: Posting) -> f32 {
        let (count, length) = (f32::from(count), f32::from(view.index.lengths[slot as usize]));
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / self.mean_length);
        count * (SATURATION + 1.0) / (count + damping)
    }
}
