//! Scores. R3: they come from words, meaning and context alone, never from approvals or confidence.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Period, Search, Spot, context,
    search::View,
    vectors::{ABSENT, Probe},
};
use crate::{Blind, Seq};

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

#[derive(Clone, Default)]
pub struct Query {
    pub terms: Vec<Blind>,
    /// The time that it asks about.
    pub period: Option<Period>,
    pub mode: Mode,
    pub limit: usize,
}

/// How many of the nearest passages share the scale of meaning, and how many memories are weighed in context.
pub(super) const CANDIDATES: usize = 100;
/// A spread of cosines below this is noise, and is not stretched to the full scale.
const LEAST_SPREAD: f32 = 0.2;
/// Keeps the passages beyond the scale in the order of their cosines, and above zero.
const TRACE: f32 = 1e-3;
/// If the best passage has less than this share of the query's weight, its words say too little of what is meant.
const LEAST_COVERAGE: f32 = 0.35;

/// A query's words, as BM25 scores them.
pub struct Matches {
    /// Of each term.
    pub rarities: Vec<f32>,
    /// For each view and slot.
    scores: Vec<Vec<f32>>,
    best: f32,
    coverage: f32,
}

impl Matches {
    /// Whether the words match so well that a sketch of the query's meaning will do.
    pub fn are_telling(&self) -> bool {
        self.coverage >= LEAST_COVERAGE
    }
}

/// The greatest of many items, found without sorting them all.
pub(super) struct Best<T> {
    items: Vec<(f32, Seq, T)>,
    most: usize,
    /// Nothing below this can be among them.
    pub floor: f32,
}

impl<T> Best<T> {
    pub fn new(most: usize) -> Self {
        Self { items: Vec::new(), most, floor: f32::MIN }
    }

    /// Of equals, the newer memory comes first.
    fn order(a: &(f32, Seq, T), b: &(f32, Seq, T)) -> std::cmp::Ordering {
        b.0.total_cmp(&a.0).then(b.1.cmp(&a.1))
    }

    pub fn offer(&mut self, score: f32, doc: Seq, item: T) {
        self.items.push((score, doc, item));
        if self.items.len() > 2 * self.most {
            self.floor = self.items.select_nth_unstable_by(self.most, Self::order).1.0;
            self.items.truncate(self.most);
        }
    }

    pub fn sorted(mut self) -> Vec<(f32, Seq, T)> {
        self.items.sort_unstable_by(Self::order);
        self.items.truncate(self.most);
        self.items
    }
}

impl Search<'_> {
    pub fn matches(&self, terms: &[Blind]) -> Matches {
        let rarities: Vec<_> = terms.iter().map(|term| self.rarity(*term)).collect();
        let (mut best, mut coverage) = (0.0_f32, 0.0_f32);
        let score = |view: &View| {
            let (shown, mut scores) = (view.shown(), vec![0.0; view.counted.len()]);
            let mut covered = scores.clone();
            for (term, rarity) in terms.iter().zip(&rarities) {
                for posting in view.postings(*term).iter().filter(|posting| shown[posting.slot as usize]) {
                    let slot = posting.slot as usize;
                    scores[slot] += rarity * self.weight(view, *posting);
                    covered[slot] += rarity;
                    (best, coverage) = (best.max(scores[slot]), coverage.max(covered[slot]));
                }
            }
            scores
        };
        let scores = self.views.iter().map(score).collect();
        let whole = rarities.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        Matches { rarities, scores, best: best.max(f32::MIN_POSITIVE), coverage: coverage / whole }
    }

    /// The best memories, each by its best passage, with scores up to 1.
    pub fn rank(&self, query: &Query, matches: Matches, meaning: Option<&[f32]>) -> Vec<(Spot, f32)> {
        let scores = self.fuse(query.mode, matches, meaning);
        let ranked = context::weigh(self, query, &scores);
        let best = ranked.first().map_or(1.0, |(_, score)| *score);
        ranked.into_iter().map(|(spot, score)| (spot, score / best)).collect()
    }

    /// Word scores are divided by the best one, so that the weakest match still counts. Cosines are stretched over
    /// the nearest passages. A passage that has no vector yet is judged by its words alone.
    fn fuse(&self, mode: Mode, Matches { mut scores, best, .. }: Matches, meaning: Option<&[f32]>) -> Vec<Vec<f32>> {
        let Some(probe) = meaning.map(Probe::new) else {
            scores.iter_mut().flatten().for_each(|score| *score /= best);
            return scores;
        };
        let cosines: Vec<_> = self.views.iter().map(|view| view.index.vectors.cosines(&probe, view.shown())).collect();
        let mut nearest = Best::new(CANDIDATES);
        for cosine in cosines.iter().flatten() {
            if *cosine > nearest.floor {
                nearest.offer(*cosine, 0, ());
            }
        }
        let nearest = nearest.sorted();
        let [high, low] = [nearest.first(), nearest.last()].map(|end| end.map_or(0.0, |(cosine, ..)| *cosine));
        let (spread, share) = ((high - low).max(LEAST_SPREAD), if mode == Mode::Semantic { 1.0 } else { 0.5 });
        for (scores, cosines) in scores.iter_mut().zip(&cosines) {
            for (score, cosine) in scores.iter_mut().zip(cosines) {
                let (words, stretched) = (*score / best, (1.0 - (high - cosine) / spread).max(0.0));
                let both = (1.0 - share) * words + share * stretched + TRACE * (2.0 + cosine);
                *score = if *cosine == ABSENT { words } else { both };
            }
        }
        scores
    }
}

/// The share of a reranked score that stays with the first ranking, which knows of threads and dates.
const FIRST_RANKING: f32 = 0.5;

/// Orders hits again by how well a cross-encoder finds that each answers.
pub fn rerank<T>(hits: &mut Vec<T>, answers: &[f32], score: impl Fn(&mut T) -> &mut f32) {
    let mut scored: Vec<_> = (hits.drain(..).zip(answers))
        .map(|(mut hit, answers)| {
            let score = score(&mut hit);
            *score = FIRST_RANKING * *score + (1.0 - FIRST_RANKING) * answers;
            (*score, hit)
        })
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    hits.extend(scored.into_iter().map(|(_, hit)| hit));
}
