//! Keeps an answer within the tokens that its reader has room for.

use std::ops::Range;

use crate::{Refusal, limits::LEAST_BUDGET, text};

/// A cut text shorter than this tells too little to be worth sending.
const LEAST_EXCERPT: usize = 16;

/// The tokens that are left.
#[derive(Debug)]
pub struct Budget(usize);

impl Budget {
    pub fn new(max_tokens: usize) -> Result<Self, Refusal> {
        if max_tokens < LEAST_BUDGET {
            return Err(Refusal::invalid(format!("`max_tokens` must be at least {LEAST_BUDGET}.")));
        }
        Ok(Self(max_tokens))
    }

    /// Spends on something that is of no use in part, if there is room.
    pub fn take_whole(&mut self, tokens: usize) -> bool {
        self.0.checked_sub(tokens).map(|left| self.0 = left).is_some()
    }

    /// The passages to give of a text: `wanted` whatever it costs, and then as many as fit. With `around`, those are at
    /// most so many on each side, nearest first. Without it, they are all that follow.
    pub fn take_passages(
        &mut self,
        whole: &str,
        passages: &[text::Passage],
        wanted: usize,
        around: Option<usize>,
    ) -> Result<Range<usize>, Refusal> {
        if wanted >= passages.len().max(1) {
            return Err(Refusal::invalid(format!("There are {} passages, counted from 0.", passages.len())));
        }
        let mut fits = |number: usize| {
            passages
                .get(number)
                .is_some_and(|passage| self.take_whole(text::estimate_tokens(&whole[passage.span.clone()])))
        };
        let (mut taken, mut goes_on) = (wanted..wanted + 1, fits(wanted));
        let mut goes_back = goes_on && around.is_some();
        for _ in 0..around.unwrap_or(usize::MAX).min(passages.len()) {
            goes_back = goes_back && taken.start.checked_sub(1).is_some_and(&mut fits);
            goes_on = goes_on && fits(taken.end);
            taken = taken.start - usize::from(goes_back)..taken.end + usize::from(goes_on);
        }
        Ok(taken)
    }

    /// Spends on a memory whose other fields cost `overhead`, and gives as much of its text as it may have: all of it,
    /// or else the passage that matched, or else the start of that. `None` if there is no room.
    ///
    /// While more are waiting, a long text may take only a third of what is left, so that one cannot crowd out the rest.
    pub fn take<'a>(&mut self, overhead: usize, whole: &'a str, passage: &'a str, more_wait: bool) -> Option<&'a str> {
        let room = self.0.checked_sub(overhead)?;
        let fair = if more_wait { room / 3 } else { room };
        let given = if text::estimate_tokens(whole) <= fair { whole } else { text::prefix_within(passage, room) };
        let cost = text::estimate_tokens(given);
        if given.len() < passage.len() && cost < LEAST_EXCERPT {
            return None;
        }
        self.0 = room.saturating_sub(cost);
        Some(given)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_shrinks_to_its_passage_then_is_cut_then_left_out() {
        let (whole, passage) = ("word ".repeat(2000), "match ".repeat(60));
        let mut budget = Budget::new(text::estimate_tokens(&passage) + 20 + 50).unwrap();
        assert_eq!(budget.take(20, &whole, &passage, true), Some(passage.as_str()));
        let cut = budget.take(20, &whole, &passage, true).unwrap();
        assert!(passage.starts_with(cut) && (LEAST_EXCERPT..=30).contains(&text::estimate_tokens(cut)));
        assert_eq!(budget.take(20, &whole, &passage, false), None);
    }

    #[test]
    fn a_text_that_fits_is_whole() {
        assert_eq!(Budget::new(100).unwrap().take(50, "Short. Sweet.", "Sweet.", true), Some("Short. Sweet."));
    }
}
