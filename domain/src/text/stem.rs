//! Stems a folded word in the language that its script suggests.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use rust_stemmers::{Algorithm, Stemmer};

use super::english;

/// The endings of nouns, adjectives and the commonest verb forms, longest first. Folding has made every sigma σ.
const GREEK_ENDINGS: &[&str] = &[
    "ονται",
    "ουμε",
    "ομαι",
    "εται",
    "ουσ",
    "ουν",
    "εισ",
    "ετε",
    "αμε",
    "οσ",
    "ου",
    "οι",
    "ων",
    "ησ",
    "ασ",
    "εσ",
    "ει",
    "αν",
    "α",
    "ε",
    "η",
    "ι",
    "ο",
    "ω",
];

/// The article with the particles that join it, and "and".
const ARABIC_PREFIXES: &[&str] = &["وال", "بال", "كال", "فال", "ال", "لل", "و"];
/// Dual, plural, feminine and possessive endings, in the order in which they come off.
const ARABIC_ENDINGS: &[&str] = &["ها", "ان", "ات", "ون", "ين", "ه", "ة", "ي"];

/// The fewest letters that removing an affix may leave.
const SHORTEST_STEM: usize = 3;

pub fn stem(word: &str) -> Cow<'_, str> {
    let all = |letters: RangeInclusive<char>| word.chars().all(|c| letters.contains(&c));
    match () {
        () if all('a'..='z') => Stemmer::create(Algorithm::English).stem(english::regular(word)),
        () if all('а'..='я') => Stemmer::create(Algorithm::Russian).stem(word),
        () if all('\u{B80}'..='\u{BFF}') => Stemmer::create(Algorithm::Tamil).stem(word),
        () if all('α'..='ω') => greek(word).into(),
        () if all('\u{621}'..='\u{64A}') => arabic(word).into(),
        () => word.into(),
    }
}

/// Not Snowball's, whose Rust port panics on words such as "αντιθετε".
fn greek(word: &str) -> &str {
    GREEK_ENDINGS.iter().find_map(|ending| word.strip_suffix(ending).filter(long_enough)).unwrap_or(word)
}

/// Not Snowball's, which leaves "and the" on the front of a noun.
fn arabic(word: &str) -> &str {
    let bare = ARABIC_PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix).filter(long_enough)).unwrap_or(word);
    ARABIC_ENDINGS.iter().fold(bare, |stem, ending| stem.strip_suffix(ending).filter(long_enough).unwrap_or(stem))
}

fn long_enough(stem: &&str) -> bool {
    stem.chars().count() >= SHORTEST_STEM
}
