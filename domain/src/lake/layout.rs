//! A tenant's files cover spans of its journal: bronze has the entries, and silver the memories that were written there.
//!
//! A file is made from the database alone, and its name says what it covers. So the table itself is the cursor, and
//! retraction and compaction are both the writing of a span again.

use std::{fmt, str::FromStr};

use crate::Seq;

/// No span crosses a multiple of this, which bounds the cost of retracting one row.
pub const BLOCK: Seq = 16_384;

/// Journal positions, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub first: Seq,
    pub last: Seq,
}

impl Span {
    pub const fn at(seq: Seq) -> Self {
        Self { first: seq, last: seq }
    }

    pub const fn size(self) -> Seq {
        self.last - self.first + 1
    }

    pub const fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

/// Where sorted spans end, if they follow each other from the first entry.
pub fn covered(spans: &[Span]) -> Option<Seq> {
    spans.iter().try_fold(0, |end, span| (span.first == end + 1 && span.first <= span.last).then_some(span.last))
}

/// Adds a last span that reaches towards `head`. It takes in the spans before it that are not twice its size, and all
/// of its block once that is full. So a block has at most 14 files, and an entry is written a few times at most.
pub fn extend(spans: &mut Vec<Span>, head: Seq) -> Option<Span> {
    let end = spans.last().map_or(0, |span| span.last);
    let block = Span { first: end / BLOCK * BLOCK + 1, last: (end / BLOCK + 1) * BLOCK };
    let mut new = (end < head).then_some(Span { first: end + 1, last: head.min(block.last) })?;
    while let Some(old) =
        spans.pop_if(|old| old.overlaps(block) && (new.last == block.last || old.size() <= 2 * new.size()))
    {
        new.first = old.first;
    }
    spans.push(new);
    Some(new)
}

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// `hash` begins the hash of the last entry. `base` is where the journal stood when the tenant's lake was begun.
    Bronze {
        span: Span,
        hash: u64,
        base: Seq,
    },
    Silver(Span),
    /// The figures of one run of days, up to an entry.
    Gold {
        run: i64,
        through: Seq,
    },
}

impl Part {
    pub fn span(self) -> Span {
        match self {
            Self::Bronze { span, .. } | Self::Silver(span) => span,
            Self::Gold { through, .. } => Span { first: 1, last: through },
        }
    }
}

/// The start of the file's name. The digit after the letter is the version of the layout.
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bronze { span: Span { first, last }, hash, base } => write!(f, "b1_{first}_{last}_{base}_{hash:x}"),
            Self::Silver(Span { first, last }) => write!(f, "s1_{first}_{last}"),
            Self::Gold { run, through } => write!(f, "g1_{run}_{through}"),
        }
    }
}

impl FromStr for Part {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        let number = |text: &str| text.parse::<Seq>().ok().filter(|number| number.unsigned_abs() < 1 << 60).ok_or(());
        let span = |first, last| Ok(Span { first: number(first)?, last: number(last)? });
        match name.split('_').collect::<Vec<_>>()[..] {
            ["b1", first, last, base, hash] => Ok(Self::Bronze {
                span: span(first, last)?,
                base: number(base)?,
                hash: u64::from_str_radix(hash, 16).map_err(drop)?,
            }),
            ["s1", first, last] => span(first, last).map(Self::Silver),
            ["g1", run, through] => Ok(Self::Gold { run: number(run)?, through: number(through)? }),
            _ => Err(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::properties::seeded(64))]

        #[test]
        fn spans_cover_the_journal_in_few_files(steps in prop::collection::vec(prop_oneof![9 => 1..40i64, 1 => 1..2 * BLOCK], 1..600)) {
            let (mut spans, mut head, mut written) = (Vec::new(), 0, 0);
            for step in steps {
                head += step;
                while let Some(span) = extend(&mut spans, head) {
                    prop_assert_eq!((span.first - 1) / BLOCK, (span.last - 1) / BLOCK);
                    written += span.size();
                    for part in [Part::Bronze { span, hash: u64::MAX, base: head }, Part::Silver(span), Part::Gold { run: -1, through: head }] {
                        prop_assert_eq!(part.to_string().parse(), Ok(part));
                    }
                }
                prop_assert_eq!(covered(&spans), Some(head));
                prop_assert!(spans.len() as i64 <= head / BLOCK + 14 && written <= 14 * head);
            }
        }
    }
}
