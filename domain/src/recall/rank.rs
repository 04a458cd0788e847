//! Scores. R3: they come from words and meaning alone, never from approvals or confidence.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Seq;

/// What a recall searches by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Words and meaning.
    #[default]
    Hybrid,
    Lexical,
    Semantic,
}

/// One passage of one memory, which is named by the position at which it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spot {
    pub doc: Seq,
    pub passage: i32,
}

/// A term's occurrences in a passage.
#[derive(Clone, Copy, Debug)]
pub struct Posting {
    pub spot: Spot,
    pub count: u16,
    /// The passage's length, in terms.
    pub length: u16,
}

/// Where one term occurs.
#[derive(Debug)]
pub struct Postings {
    /// How many passages in the caller's scope have it.
    pub frequency: i64,
    /// Those of them that pass the filter.
    pub postings: Vec<Posting>,
}

/// The size of the part of the index that is in a caller's scope.
#[derive(Clone, Copy, Debug)]
pub struct Totals {
    pub passages: i64,
    /// The sum of their lengths.
    pub length: i64,
}

const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;

/// Okapi BM25, with an inverse document frequency that is never zero or below.
pub fn bm25<'a>(corpus: Totals, terms: impl IntoIterator<Item = &'a Postings>) -> HashMap<Spot, f32> {
    let mean_length = corpus.length.max(1) as f32 / corpus.passages.max(1) as f32;
    let mut scores = HashMap::new();
    for Postings { frequency, postings } in terms {
        let rarity = (((corpus.passages - frequency).max(0) as f32 + 0.5) / (*frequency as f32 + 0.5)).ln_1p();
        for Posting { spot, count, length } in postings {
            let count = f32::from(*count);
            let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * f32::from(*length) / mean_length);
            *scores.entry(*spot).or_default() += rarity * count * (SATURATION + 1.0) / (count + damping);
        }
    }
    scores
}

/// A spread of cosines below this is noise, and is not stretched to the full scale.
const LEAST_SPREAD: f32 = 0.2;

/// The best `limit` memories, each by its best passage, with scores from 0 to 1.
///
/// Word scores are divided by the best one, so that the weakest match still counts. Similarities are stretched between
/// the worst candidate and the best.
pub fn fuse(mut scores: HashMap<Spot, f32>, similar: &[(Spot, f32)], limit: usize) -> Vec<(Spot, f32)> {
    let share = if scores.is_empty() || similar.is_empty() { 1.0 } else { 0.5 };
    let best = scores.values().copied().fold(f32::MIN_POSITIVE, f32::max);
    scores.values_mut().for_each(|score| *score = share * *score / best);

    let (low, high) = similar.iter().fold((f32::MAX, f32::MIN), |(low, high), (_, at)| (low.min(*at), high.max(*at)));
    let spread = (high - low).max(LEAST_SPREAD);
    for (spot, cosine) in similar {
        *scores.entry(*spot).or_default() += share * (1.0 - (high - cosine) / spread);
    }

    let mut ranked: Vec<_> = scores.into_iter().collect();
    // Of equals, the newer memory and the earlier passage come first.
    ranked.sort_unstable_by(|(a, x), (b, y)| y.total_cmp(x).then(b.doc.cmp(&a.doc)).then(a.passage.cmp(&b.passage)));
    let mut seen = HashSet::new();
    ranked.into_iter().filter(|(spot, _)| seen.insert(spot.doc)).take(limit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spot(doc: Seq, passage: i32) -> Spot {
        Spot { doc, passage }
    }

    #[test]
    fn bm25_gives_the_textbook_score() {
        let postings = vec![Posting { spot: spot(1, 0), count: 2, length: 20 }];
        let scores = bm25(Totals { passages: 10, length: 100 }, [&Postings { frequency: 1, postings }]);
        // ln(1 + 9.5 / 1.5) * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 2))
        assert!((scores[&spot(1, 0)] - 2.138_218).abs() < 1e-4, "{scores:?}");
    }

    #[test]
    fn a_word_in_every_memory_and_the_weakest_match_still_count() {
        let postings = [(1, 3), (2, 1)].map(|(doc, count)| Posting { spot: spot(doc, 0), count, length: 5 });
        let ranked = fuse(
            bm25(Totals { passages: 2, length: 10 }, [&Postings { frequency: 2, postings: postings.into() }]),
            &[],
            10,
        );
        assert_eq!((ranked[0], ranked[1].0), ((spot(1, 0), 1.0), spot(2, 0)));
        assert!(ranked[1].1 > 0.5);
    }

    #[test]
    fn the_only_word_match_beats_a_slightly_nearer_vector() {
        let ranked = fuse(HashMap::from([(spot(1, 0), 0.4)]), &[(spot(2, 0), 0.31), (spot(1, 0), 0.30)], 10);
        assert_eq!(ranked[0].0, spot(1, 0));
    }

    #[test]
    fn a_memory_appears_once_with_its_best_passage() {
        let ranked = fuse(HashMap::new(), &[(spot(1, 4), 0.9), (spot(1, 0), 0.8), (spot(2, 0), 0.1)], 2);
        assert_eq!(ranked, [(spot(1, 4), 1.0), (spot(2, 0), 0.0)]);
    }
}
