//! Estimates what a text costs in a language model's context, without knowing the model.

use unicode_segmentation::UnicodeSegmentation;

use super::script::Script;

/// Costs are counted in twelfths of a token.
const TOKEN: usize = 12;

/// About how many tokens `text` takes: one for four English characters, for two Cyrillic ones, or for one Han.
pub fn estimate_tokens(text: &str) -> usize {
    cost(text).div_ceil(TOKEN)
}

/// The longest start of `text` that is estimated at no more than `tokens`. It never parts a letter from its accents.
pub fn prefix_within(text: &str, tokens: usize) -> &str {
    let (budget, mut spent) = (tokens.saturating_mul(TOKEN), 0);
    // Most texts fit whole, and to find graphemes is slow.
    if text.len() <= tokens.saturating_mul(4) && cost(text) <= budget {
        return text;
    }
    let over = text.grapheme_indices(true).find(|(_, grapheme)| {
        spent += cost(grapheme);
        spent > budget
    });
    over.map_or(text, |(at, _)| &text[..at])
}

fn cost(text: &str) -> usize {
    let of = |c: char| match (c, Script::of(c)) {
        ('a'..='z' | 'A'..='Z' | ' ', _) => 3,
        // Digits, punctuation, accented Latin, Greek, Cyrillic, Hebrew and Arabic.
        (..'\u{900}', _) => 6,
        (_, Script::Spaced | Script::SoutheastAsian) => 8,
        (_, Script::Han | Script::Kana | Script::Hangul | Script::None) => TOKEN,
        (_, Script::Emoji) => 2 * TOKEN,
    };
    text.chars().map(of).sum()
}
