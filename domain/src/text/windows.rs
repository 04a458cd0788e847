//! Cuts a long text into passages that the embedder reads whole.

use std::cmp::Reverse;
use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::script::{Script, is_invisible};

/// The embedder's 256 tokens, in the units of [`weight`].
const WINDOW: usize = 10_400;

/// Byte ranges, in order and without overlap, that cover all of `text` but the white space around them.
///
/// Each holds up to about 1,000 Latin or 230 Han characters, and they are of roughly even size. Only an empty text has
/// no passage: a blank one is its own.
pub fn windows(text: &str) -> Vec<Range<usize>> {
    let end = text.trim_end().len();
    if end == 0 {
        return Vec::from_iter((!text.is_empty()).then_some(0..text.len()));
    }
    let mut passages = Vec::new();
    let (mut start, mut remaining) = (end - text[..end].trim_start().len(), weigh(text.trim()));
    while remaining > WINDOW {
        let rest = &text[start..end];
        let (passage, after) = rest.split_at(best_cut(rest, remaining / remaining.div_ceil(WINDOW)));
        passages.push(start..start + passage.trim_end().len());
        let taken = rest.len() - after.trim_start().len();
        remaining -= weigh(&rest[..taken]);
        start += taken;
    }
    passages.push(start..end);
    passages
}

/// A character's share of the window. The vocabulary is English: it spells most other scripts letter by letter, and
/// Hangul by the parts of each syllable.
fn weight(c: char) -> usize {
    match (c, Script::of(c)) {
        _ if c.is_whitespace() || c.is_ascii_alphabetic() => 10,
        (..'\u{370}' | '\u{1E00}'..='\u{1EFF}', _) => 20,
        (_, Script::Hangul) => 100,
        _ => 45,
    }
}

fn weigh(text: &str) -> usize {
    text.chars().map(weight).sum()
}

/// Places to cut, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Boundary {
    InsideCharacter,
    Character,
    Word,
    Line,
    Sentence,
    Paragraph,
}

/// The best boundary within two fifths of the weight `target`, and of those the nearest. `text` outweighs the window.
fn best_cut(text: &str, target: usize) -> usize {
    let allowed = target * 3 / 5..=WINDOW.min(target * 7 / 5);
    let (mut best, mut so_far, mut behind) = (None, 0, Behind::default());
    for (at, c) in text.char_indices() {
        if allowed.contains(&so_far) {
            best = best.max(Some((behind.boundary(c), Reverse(so_far.abs_diff(target)), at)));
        } else if so_far > *allowed.end() {
            break;
        }
        so_far += weight(c);
        behind.pass(c);
    }
    best.map_or(text.len(), |(.., at)| at)
}

/// What the text before a place says about cutting there.
#[derive(Default)]
struct Behind {
    previous: char,
    /// The last character that is not white space or a closing quote or bracket.
    last_sign: char,
    line_breaks: usize,
}

impl Behind {
    fn pass(&mut self, c: char) {
        self.previous = c;
        if c.is_whitespace() {
            self.line_breaks += usize::from(c == '\n');
        } else {
            self.line_breaks = 0;
            if !is_closer(c) {
                self.last_sign = c;
            }
        }
    }

    fn boundary(&self, next: char) -> Boundary {
        let spaced = self.previous.is_whitespace();
        let ends_sentence = match self.last_sign {
            // Before a small letter, a full stop most likely ends an abbreviation.
            '.' | '!' | '?' | '…' => spaced && !next.is_lowercase() && !next.is_whitespace(),
            '。' | '！' | '？' | '।' | '؟' | '۔' | '။' | '។' => !is_closer(next),
            _ => false,
        };
        match () {
            () if self.line_breaks > 1 => Boundary::Paragraph,
            () if ends_sentence => Boundary::Sentence,
            () if self.line_breaks == 1 => Boundary::Line,
            () if spaced || matches!(self.previous, '，' | '、' | '；') => Boundary::Word,
            () if is_combining_mark(next) || is_invisible(next) || self.previous == '\u{200D}' => {
                Boundary::InsideCharacter
            }
            () => Boundary::Character,
        }
    }
}

fn is_closer(c: char) -> bool {
    matches!(c, '"' | '\'' | ')' | ']' | '”' | '’' | '»' | '」' | '』' | '）')
}
