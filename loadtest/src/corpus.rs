//! Made-up sentences whose words are as unevenly common as those of real text.

use fastrand::Rng;
use oml_api::memories::NewMemory;

const VOCABULARY: f64 = 20_000.0;
/// The commonest words of real text are stop words, which are not indexed, so the ranks start past them.
const FIRST_RANK: f64 = 20.0;
const SYLLABLES: [&str; 16] =
    ["ba", "co", "da", "fi", "go", "ha", "ki", "lo", "ma", "no", "pa", "ra", "so", "ta", "vi", "zo"];

pub struct Corpus(Rng);

impl Corpus {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    /// A word of rank r comes up in proportion to 1/r.
    fn word(&mut self) -> String {
        let rank = (FIRST_RANK * (VOCABULARY / FIRST_RANK).powf(self.0.f64())) as usize;
        std::iter::successors(Some(rank), |rest| Some(rest / 16).filter(|rest| *rest > 0))
            .map(|rest| SYLLABLES[rest % 16])
            .collect()
    }

    fn words(&mut self, least: usize, most: usize) -> String {
        (0..self.0.usize(least..=most)).map(|_| self.word()).collect::<Vec<_>>().join(" ")
    }

    pub fn claim(&mut self) -> String {
        self.words(8, 24)
    }

    pub fn claims(&mut self, count: usize) -> impl Iterator<Item = NewMemory> {
        (0..count).map(|_| NewMemory { text: self.claim(), ..NewMemory::default() })
    }

    /// Some words of a text and one of its own, as a question about it would have.
    pub fn query_about(&mut self, text: &str) -> String {
        let count = self.0.usize(2..=5);
        self.0.choose_multiple(text.split(' '), count).join(" ") + " " + &self.word()
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.0.usize(..items.len())]
    }

    /// So many of the items, or all, in no order.
    pub fn some_of<T: Copy>(&mut self, items: &[T], most: usize) -> Vec<T> {
        let mut some = self.0.choose_multiple(items.iter().copied(), most);
        self.0.shuffle(&mut some);
        some
    }

    pub fn query(&mut self) -> String {
        self.words(3, 6)
    }
}
