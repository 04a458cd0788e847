//! The terms that BM25 stores and looks up.
//!
//! Stop words would be nearly half of all postings, so they are kept only where someone may search for them:
//!
//! - one that is written as a name, as in "the US" or "saw The Who";
//! - in stored text, a run of three or more, as pairs ("to be", "be or"), which only a query of stop words asks for;
//! - all of them, singly and as pairs, in a text or query that has nothing else.

use std::collections::HashSet;

use unicode_normalization::char::is_combining_mark;

use super::script::Script;
use super::tokens::{self, Token};
use super::{english, fold, word};

const SHORTEST_PHRASE: usize = 3;

/// The terms of a stored text, with repeats, in no promised order. None is empty or longer than 96 bytes.
pub fn terms(text: &str) -> Vec<String> {
    let Analysis { mut terms, stop_words, .. } = Analysis::of(text);
    let nothing_else = terms.is_empty();
    for run in runs(&stop_words).filter(|run| nothing_else || run.len() >= SHORTEST_PHRASE) {
        terms.extend(pairs(run));
    }
    terms.extend(stop_words.into_iter().filter(|stop| nothing_else || stop.is_name).map(|stop| stop.word));
    terms
}

/// The distinct terms of a query. There are none only if it has no letter, digit or emoji.
pub fn query_terms(query: &str) -> Vec<String> {
    let Analysis { mut terms, stop_words, has_lower_case_word } = Analysis::of(query);
    let nothing_else = terms.is_empty();
    if nothing_else {
        terms.extend(runs(&stop_words).flat_map(pairs));
    }
    // In A Question Written Like This, capitals name nothing.
    let capitals_tell = has_lower_case_word || stop_words.len() <= 2;
    let wanted = |stop: &StopWord| nothing_else || (stop.is_name && capitals_tell);
    terms.extend(stop_words.into_iter().filter(wanted).map(|stop| stop.word));

    let mut seen = HashSet::new();
    terms.retain(|term| seen.insert(term.clone()));
    terms
}

/// A text's terms, with its stop words set aside.
struct Analysis {
    terms: Vec<String>,
    stop_words: Vec<StopWord>,
    has_lower_case_word: bool,
}

struct StopWord {
    word: String,
    is_name: bool,
    /// Only white space lies between this stop word and the one before.
    continues_run: bool,
}

impl Analysis {
    fn of(text: &str) -> Self {
        let text = fold::normalize(text);
        let mut found = Self { terms: Vec::new(), stop_words: Vec::new(), has_lower_case_word: false };
        let (mut folded, mut in_run) = (String::new(), false);
        for (position, (gap, token)) in tokens::tokens(&text).enumerate() {
            let after_stop_word = std::mem::take(&mut in_run);
            match token {
                Token::Emoji(emoji) => found.terms.push(emoji.to_owned()),
                Token::Unspaced(run) => push_grams(run, &mut found.terms),
                Token::Word(written) => {
                    found.has_lower_case_word |= written.starts_with(char::is_lowercase);
                    let written = english::without_clitic(written);
                    folded.clear();
                    fold::push_folded(written, &mut folded);
                    in_run = english::is_stop_word(&folded);
                    if in_run {
                        let opens_sentence = position == 0 || gap.contains(['.', '!', '?', ':', '\n']);
                        found.stop_words.push(StopWord {
                            word: folded.clone(),
                            is_name: is_name(written, opens_sentence),
                            continues_run: after_stop_word && gap.trim().is_empty(),
                        });
                    } else {
                        word::push_terms(written, &mut found.terms);
                    }
                }
            }
        }
        found
    }
}

fn is_name(written: &str, opens_sentence: bool) -> bool {
    let acronym = written.len() > 1 && written.chars().all(char::is_uppercase);
    acronym || (!opens_sentence && written != "I" && written.starts_with(char::is_uppercase))
}

fn runs(stop_words: &[StopWord]) -> impl Iterator<Item = &[StopWord]> {
    stop_words.chunk_by(|_, next| next.continues_run)
}

fn pairs(run: &[StopWord]) -> impl Iterator<Item = String> {
    run.windows(2).map(|pair| format!("{} {}", pair[0].word, pair[1].word))
}

/// Appends each pair of neighbouring characters, and the single ones that can be a word: any Han character, and the
/// syllable that opens a Korean word, before its particles. A character includes its marks.
fn push_grams(run: &str, out: &mut Vec<String>) {
    let mut bases = run.char_indices().filter(|&(at, c)| at == 0 || !is_combining_mark(c)).peekable();
    let mut previous = None;
    while let Some((start, base)) = bases.next() {
        let end = bases.peek().map_or(run.len(), |&(next, _)| next);
        let script = Script::of(base);
        if script == Script::Han || (start == 0 && (script == Script::Hangul || end == run.len())) {
            out.push(word::bounded(run[start..end].to_owned()));
        }
        if let Some(previous) = previous.replace(start) {
            out.push(word::bounded(run[previous..end].to_owned()));
        }
    }
}
