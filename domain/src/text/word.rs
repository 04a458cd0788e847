//! The terms of one word: its stem, and for an identifier the whole and each part.

use super::english;
use super::fold::push_folded;
use super::stem::stem;

/// From the loosest joint to the tightest, so that `docs/read_me.md` also yields `read_me.md` and `read_me`.
const JOINTS: [&[char]; 3] = [&['/', '\\', ':', '@'], &['.'], &['-', '_', '\'']];

/// The most bytes in a term.
pub const LONGEST_TERM: usize = 96;

/// A word that changes case or turns to digits more often than this is a hash or a key, whose parts mean nothing.
const MOST_HUMPS: usize = 8;

/// Appends the terms of a word that is not itself a stop word.
pub fn push_terms(word: &str, out: &mut Vec<String>) {
    let bare = word.trim_end_matches(['+', '#']);
    if bare.len() < word.len() {
        out.push(bounded(joined(bare) + &word[bare.len()..]));
    }
    push_whole_and_parts(bare, &JOINTS, out);
}

fn push_whole_and_parts(word: &str, joints: &[&[char]], out: &mut Vec<String>) {
    let whole = joined(word);
    match joints.iter().position(|level| word.contains(*level)) {
        Some(level) => {
            // Even when it spells a stop word, as "U.S." does.
            out.push(term(whole));
            for part in word.split(joints[level]).filter(|part| part.contains(char::is_alphanumeric)) {
                push_whole_and_parts(part, &joints[level + 1..], out);
            }
        }
        None if english::is_stop_word(&whole) => {}
        None => {
            out.push(term(whole));
            let humps = humps(word).into_iter().map(joined);
            let telling = |hump: &String| hump.len() > 1 || hump.starts_with(|c: char| c.is_ascii_digit());
            out.extend(humps.filter(|hump| telling(hump) && !english::is_stop_word(hump)).map(term));
        }
    }
}

/// The word folded and without its joints, so that `get_user`, `getUser` and `get-user` are one term. A dot stays
/// between digits, where it keeps 1.23 from 12.3.
pub fn joined(word: &str) -> String {
    let mut whole = String::with_capacity(word.len());
    for piece in word.split(|c: char| c.is_ascii_punctuation() && c != ',') {
        let digit = |c: char| c.is_ascii_digit();
        if whole.ends_with(digit) && piece.starts_with(digit) {
            whole.push('.');
        }
        piece.split(',').for_each(|group| push_folded(group, &mut whole));
    }
    whole
}

/// The parts of `parseHTTPHeader2` or `10km`. A plain word has none.
fn humps(word: &str) -> Vec<&str> {
    let (mut humps, mut start) = (Vec::new(), 0);
    let mut chars = word.char_indices();
    let Some((_, mut before)) = chars.next() else { return humps };
    for (at, c) in chars {
        // The last capital of "HTTPHeader" opens a word, and that of "URLs" does not.
        let opens_word = || word[at..].chars().skip(1).take(2).filter(|c| c.is_lowercase()).count() == 2;
        let by_case = c.is_uppercase() && (before.is_lowercase() || (before.is_uppercase() && opens_word()));
        let by_digit = (c.is_ascii_digit() && before.is_alphabetic()) || (before.is_ascii_digit() && c.is_alphabetic());
        if by_case || by_digit {
            humps.push(&word[start..at]);
            start = at;
        }
        if humps.len() == MOST_HUMPS {
            return Vec::new();
        }
        before = c;
    }
    if start > 0 {
        humps.push(&word[start..]);
    }
    humps
}

pub fn term(folded: String) -> String {
    if folded.len() > LONGEST_TERM {
        return bounded(folded);
    }
    match stem(&folded) {
        stem if stem.is_empty() || stem == folded => folded,
        stem => bounded(stem.into_owned()),
    }
}

/// Replaces the end of an overlong term with a hash of all of it (FNV-1a), so that it still matches only itself.
pub fn bounded(mut term: String) -> String {
    if term.len() > LONGEST_TERM {
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = format!("~{:016x}", term.bytes().fold(0xcbf2_9ce4_8422_2325, step));
        term = term[..term.floor_char_boundary(LONGEST_TERM - hash.len())].to_owned() + &hash;
    }
    term
}
