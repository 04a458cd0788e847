//! Seeded choices. The generator (SplitMix64) is spelt out so that no upgrade changes what a seed plays.

use std::cell::Cell;

pub struct Dice(Cell<u64>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Cell::new(seed))
    }

    pub fn below(&self, bound: usize) -> usize {
        self.0.set(self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mixed = (self.0.get() ^ (self.0.get() >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    pub fn chance(&self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Copy>(&self, items: &[T]) -> Option<T> {
        (!items.is_empty()).then(|| items[self.below(items.len())])
    }

    /// A number below the bound that fits, if there is one.
    pub fn among(&self, bound: usize, fits: impl Fn(usize) -> bool) -> Option<usize> {
        self.pick(&(0..bound).filter(|n| fits(*n)).collect::<Vec<_>>())
    }

    /// Mostly one that fits, so that runs get somewhere, and otherwise any, so that guards are tried.
    pub fn mostly(&self, bound: usize, fits: impl Fn(usize) -> bool) -> Option<usize> {
        self.among(bound, fits).filter(|_| self.chance(80)).or_else(|| self.among(bound, |_| true))
    }
}
