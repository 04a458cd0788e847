//! Whether two short texts say the same, or the same but for a number, a date, a name or a negation.
//!
//! It compares hashed words, so the index can answer it without reading either text.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Blind,
    text::{self, Sort},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Likeness {
    Contradiction,
    Duplicate,
}

/// A longer text is more than one statement.
const MOST_WORDS: usize = 48;
const MOST_BYTES: usize = 1024;

/// A word's low bits give its role, and the rest its hash. From `FIRST_RUN` up, a role numbers a run of particulars.
const ROLE_BITS: u32 = 6;
const PLAIN: u32 = 0;
/// Capitalized at the start, which may or may not make it a name.
const OPENING: u32 = 1;
const FIRST_RUN: u32 = 2;

fn role(word: u32) -> u32 {
    word % (1 << ROLE_BITS)
}

fn hash(word: u32) -> u32 {
    word >> ROLE_BITS
}

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// Distinct, and in order.
    pub words: Box<[u32]>,
    pub negated: bool,
}

impl Statement {
    /// `None` if the text is too short or too long to compare.
    pub fn of(text: &str, blind: impl Fn(&str) -> Blind) -> Option<Self> {
        if text.len() > MOST_BYTES {
            return None;
        }
        let (mut words, mut negated, mut run) = (Vec::new(), false, FIRST_RUN);
        for word in text::words(text) {
            let role = match word.sort {
                Sort::Stop => continue,
                Sort::Negation => {
                    negated = !negated;
                    continue;
                }
                Sort::Plain => {
                    run += u32::from(words.last().is_some_and(|last| role(*last) != PLAIN));
                    PLAIN
                }
                Sort::Opening => OPENING,
                Sort::Particular => run.min((1 << ROLE_BITS) - 1),
            };
            words.push((blind(&word.term).0 as u32) << ROLE_BITS | role);
        }
        words.sort_unstable();
        words.dedup_by_key(|word| hash(*word));
        (2..=MOST_WORDS).contains(&words.len()).then(|| Self { words: words.into(), negated })
    }

    fn frame(&self) -> impl Iterator<Item = u32> {
        self.words.iter().filter(|word| role(**word) < FIRST_RUN).map(|word| hash(*word))
    }

    /// Words under which to file it. A statement that is like it has one of the same.
    pub(crate) fn anchors(&self) -> impl Iterator<Item = u32> {
        self.frame().take(3)
    }

    /// A statement that is like it differs in few of these bits.
    pub(crate) fn outline(&self) -> Outline {
        Outline(self.frame().fold(0, |bits, hash| bits | 1 << (hash % 32)))
    }

    /// The roles of the words that the other lacks.
    fn beyond(&self, other: &Self) -> Vec<u32> {
        let is_shared = |word: u32| other.words.binary_search_by_key(&hash(word), |other| hash(*other)).is_ok();
        self.words.iter().filter(|word| !is_shared(**word)).map(|word| role(*word)).collect()
    }

    pub fn likeness(&self, other: &Self) -> Option<Likeness> {
        let (mut ours, mut theirs) = (self.beyond(other), other.beyond(self));
        let (shared, differing) = (self.words.len() - ours.len(), ours.len() + theirs.len());
        ours.retain(|role| *role != PLAIN);
        theirs.retain(|role| *role != PLAIN);
        // A longer statement is still the same with one plain word more.
        if differing - ours.len() - theirs.len() > usize::from(shared >= 3) || shared == 0 {
            return None;
        }
        let is_one_particular = |roles: &[u32]| {
            let run = |role: &u32| *role.max(&FIRST_RUN);
            roles.first().is_some_and(|first| roles.iter().all(|role| run(role) == run(first)))
                && (shared >= 2 || !roles.contains(&OPENING))
        };
        match (ours.is_empty() && theirs.is_empty(), self.negated == other.negated) {
            (true, true) => Some(Likeness::Duplicate),
            (true, false) => Some(Likeness::Contradiction),
            (false, true) if is_one_particular(&ours) && is_one_particular(&theirs) => Some(Likeness::Contradiction),
            (false, _) => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Outline(u32);

impl Outline {
    /// Each may have an opening word of its own, and one of them a plain word more.
    pub fn is_near(self, other: Self) -> bool {
        (self.0 ^ other.0).count_ones() <= 3
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::{Likeness::*, *};

    #[test]
    fn statements_conflict_by_one_particular_or_a_negation() {
        let blind = |term: &str| Blind(BuildHasherDefault::<DefaultHasher>::default().hash_one(term) as i64);
        for (a, b, expected) in [
            ("The API gateway listens on port 8443.", "The API gateway listens on port 9443.", Some(Contradiction)),
            ("The launch is in June.", "The launch is in July.", Some(Contradiction)),
            ("The launch is on 3 June 2026.", "The launch is on 2026-07-04.", Some(Contradiction)),
            ("We keep three replicas.", "We keep five replicas.", Some(Contradiction)),
            ("Alice owns the billing service.", "Bob owns the billing service.", Some(Contradiction)),
            ("The office is in New York.", "The office is in Paris.", Some(Contradiction)),
            ("Deploys are allowed on Friday.", "Deploys aren't allowed on Friday.", Some(Contradiction)),
            ("Always deploy on Friday.", "Never deploy on Friday.", Some(Contradiction)),
            ("Der Dienst läuft stabil.", "Der Dienst läuft nicht stabil.", Some(Contradiction)),
            ("网关监听端口8443。", "网关监听端口9443。", Some(Contradiction)),
            ("他喜欢咖啡。", "他不喜欢咖啡。", Some(Contradiction)),
            ("Deploys go out on Tuesdays.", "On tuesdays, deploys go out!", Some(Duplicate)),
            ("The gateway listens on port 8443.", "The gateway currently listens on port 8443.", Some(Duplicate)),
            ("Alice lives in Paris.", "Bob lives in Rome.", None),
            ("Lunch is at noon.", "Standup is at noon.", None),
            ("The gateway listens on port 8443.", "The database listens on port 5432.", None),
            ("The launch is in June.", "The launch is not in July.", None),
            ("The rent is 900.", "The rent is due.", None),
        ] {
            let (x, y) = (Statement::of(a, blind).unwrap(), Statement::of(b, blind).unwrap());
            assert_eq!((x.likeness(&y), y.likeness(&x)), (expected, expected), "{a} / {b}");
            let is_found = x.outline().is_near(y.outline()) && x.anchors().any(|one| y.anchors().any(|two| one == two));
            assert!(expected.is_none() || is_found, "{a} / {b}");
        }
    }
}
