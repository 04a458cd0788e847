//! Cuts normalized text into tokens.

use super::script::{Script, is_regional_indicator};

/// What may stand inside an identifier, an address or a path.
const CONNECTORS: &[u8] = b"_-./\\:@'";

#[derive(Debug, Clone, Copy)]
pub enum Token<'a> {
    /// A word, or several that are joined as in `v1.2.3` and `src/main.rs`.
    Word(&'a str),
    /// A run of a script that does not separate its words.
    Unspaced(&'a str),
    Emoji(&'a str),
}

/// Each token, after the text that lies between it and the one before.
pub fn tokens(text: &str) -> impl Iterator<Item = (&str, Token<'_>)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let (start, first) = rest.char_indices().find(|&(_, c)| Script::of(c) != Script::None)?;
        let (gap, from) = rest.split_at(start);
        let (length, token): (usize, fn(_) -> _) = match Script::of(first) {
            Script::Spaced => (word_length(from), Token::Word),
            Script::Emoji => (emoji_length(first, from), Token::Emoji),
            _ => (run_length(from, Script::is_unspaced), Token::Unspaced),
        };
        let (found, after) = from.split_at(length);
        rest = after;
        Some((gap, token(found)))
    })
}

fn run_length(text: &str, belongs: impl Fn(Script) -> bool) -> usize {
    text.find(|c| !belongs(Script::of(c))).unwrap_or(text.len())
}

fn emoji_length(first: char, text: &str) -> usize {
    let flag = is_regional_indicator(first) && text[first.len_utf8()..].starts_with(is_regional_indicator);
    first.len_utf8() * if flag { 2 } else { 1 }
}

fn word_length(text: &str) -> usize {
    let mut end = 0;
    loop {
        end += run_length(&text[end..], |script| script == Script::Spaced);
        match joint_length(text.as_bytes(), end) {
            joint @ 1.. if starts_word(&text[end + joint..]) => end += joint,
            _ => return end + sign_length(text, end),
        }
    }
}

fn starts_word(text: &str) -> bool {
    text.starts_with(|c| Script::of(c) == Script::Spaced)
}

/// The length of the connector at `at`, or zero. An ellipsis and a double dash are prose, and connect nothing.
fn joint_length(text: &[u8], at: usize) -> usize {
    let digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
    match text[at..] {
        [b':', b'/', b'/', ..] => 3,
        [b':', b':' | b'\\', ..] | [b'_', b'_', ..] | [b'/', b'.' | b'_', ..] => 2,
        // A comma only groups thousands.
        [b',', ..] => usize::from(digit(at - 1) && (1..=3).all(|n| digit(at + n)) && !digit(at + 4)),
        [c, ..] => usize::from(CONNECTORS.contains(&c)),
        [] => 0,
    }
}

/// The length of the sign that ends a name like `C++` or `F#`, or zero.
fn sign_length(text: &str, at: usize) -> usize {
    let is_sign = |sign: &&str| text[at..].strip_prefix(*sign).is_some_and(|after| !starts_word(after));
    ["++", "#"].into_iter().find(is_sign).map_or(0, str::len)
}
