//! Removes the differences in spelling that a searcher does not mean.

use std::borrow::Cow;

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::script::is_invisible;

/// NFKC without accents and invisible characters. Case stays, since it marks names and the parts of identifiers.
pub fn normalize(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let mut visible = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if c.is_ascii() => visible.push(c),
            // These decompose into digits and letters, which would join the word before: 6½ is not 61/2.
            '¼'..='¾' | '⅐'..='⅞' | '™' | '℠' => visible.extend([' ', c]),
            '’' | '‘' | 'ʼ' | '´' => visible.push('\''),
            _ if is_invisible(c) => {}
            _ => visible.push(c),
        }
    }
    if visible.is_ascii() {
        return Cow::Owned(visible);
    }
    let mut base = ' ';
    let unaccented = visible.nfkd().filter(|&c| {
        // Й is a letter of its own, and Russian endings depend on it.
        let keep = !is_accent(c) || (c == '\u{306}' && matches!(base, 'и' | 'И'));
        base = c;
        keep
    });
    Cow::Owned(unaccented.map(plain).nfc().collect())
}

/// Appends `word` case-folded, and spells out the letters whose stroke or ligature does not decompose.
pub fn push_folded(word: &str, out: &mut String) {
    if word.is_ascii() {
        let start = out.len();
        out.push_str(word);
        return out[start..].make_ascii_lowercase();
    }
    for c in word.chars().default_case_fold() {
        match c {
            'æ' => out.push_str("ae"),
            'œ' => out.push_str("oe"),
            'þ' => out.push_str("th"),
            'ø' => out.push('o'),
            'ł' => out.push('l'),
            'đ' | 'ð' => out.push('d'),
            'ħ' => out.push('h'),
            'ı' => out.push('i'),
            'ŧ' => out.push('t'),
            _ => out.push(c),
        }
    }
}

/// Marks that writers often leave out: Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel points, and the
/// Arabic stretching stroke. The marks of Indic, Thai and Japanese scripts are letters, and stay.
fn is_accent(c: char) -> bool {
    match u32::from(c) {
        0x300..=0x36F | 0x640 | 0x1AB0..=0x1AFF | 0x1DC0..=0x1DFF | 0x20D0..=0x20FF | 0xFE20..=0xFE2F => true,
        0x483..=0x6FF => is_combining_mark(c),
        _ => false,
    }
}

/// One form for digits, hyphens, and the letters that Arabic and Persian keyboards type differently.
fn plain(c: char) -> char {
    match u32::from(c) {
        0x2010..=0x2012 | 0x2212 => '-',
        0x2044 => '/',
        0x649 | 0x6CC => 'ي',
        0x6A9 => 'ك',
        0x671 => 'ا',
        code @ (0x660..=0x669 | 0x6F0..=0x6F9 | 0xE50..=0xE59 | 0xED0..=0xED9 | 0x1040..=0x1049 | 0x17E0..=0x17E9) => {
            char::from_digit(code % 16, 10).unwrap_or(c)
        }
        // Each Indic block has its digits at the same place.
        code @ 0x900..=0xDFF if (0x66..=0x6F).contains(&(code % 0x80)) => {
            char::from_digit(code % 0x80 - 0x66, 10).unwrap_or(c)
        }
        _ => c,
    }
}
