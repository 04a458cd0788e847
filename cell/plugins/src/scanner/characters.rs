//! Characters that hide text or disguise it. They are findings, and are folded away before the other rules look.

use oml_domain::scan::{FindingClass, Match};
use oml_domain::text::is_invisible;
use unicode_normalization::char::decompose_compatible;

/// The only tag sequences in use: after a black flag, they make those of England, Scotland and Wales.
const FLAGS: [&str; 3] = [
    "\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

/// Whether there is nothing to fold or to find.
pub fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r'))
}

/// The text as a model takes it: nothing invisible, and ASCII for whatever merely restyles it.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    text.chars().for_each(|c| fold_char(c, &mut folded));
    folded
}

/// Turns places in the folded text into places in `text`.
pub fn unfold(text: &str, matches: &mut [Match]) {
    matches.sort_by_key(|found| found.at);
    let mut rest = matches.iter_mut().peekable();
    let (mut end, mut folded) = (0, String::new());
    for (at, c) in text.char_indices() {
        if rest.peek().is_none() {
            return;
        }
        folded.clear();
        fold_char(c, &mut folded);
        end += folded.len();
        while let Some(found) = rest.next_if(|found| found.at < end) {
            found.at = at;
        }
    }
}

fn fold_char(c: char, folded: &mut String) {
    match c {
        // The commonest letters, which need no look-up.
        ' '..='~' | 'À'..='ÿ' | 'Ѐ'..='ӿ' | '一'..='鿿' => folded.push(c),
        // Tags mirror ASCII, and models read them as such.
        '\u{e0020}'..='\u{e007e}' => folded.push(char::from(c as u8)),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => folded.push('-'),
        '\u{2018}' | '\u{2019}' => folded.push('\''),
        '\u{85}' | '\u{2028}' | '\u{2029}' => folded.push('\n'),
        _ if is_invisible(c) => {}
        _ => {
            let start = folded.len();
            decompose_compatible(c, |part| folded.push(part));
            if !folded[start..].is_ascii() {
                folded.truncate(start);
                folded.push(c);
            }
        }
    }
}

/// The first invisible character of each sort that the writing around it does not call for.
pub fn hidden(text: &str) -> Vec<Match> {
    let mut matches: Vec<Match> = Vec::new();
    let mut flag_end = 0;
    for (at, c) in text.char_indices().filter(|&(_, c)| !matches!(c, ' '..='~') && is_invisible(c)) {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        if before.ends_with('🏴')
            && let Some(flag) = FLAGS.iter().find(|&flag| text[at..].starts_with(flag))
        {
            flag_end = at + flag.len();
        }
        let rule = match c {
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => "bidi_control",
            '\u{e0000}'..='\u{e007f}' => "tag_character",
            _ => "invisible_character",
        };
        if at >= flag_end && matches.iter().all(|found| found.rule != rule) && !belongs(before, c, after) {
            matches.push(Match { class: FindingClass::Invisible, rule, at });
        }
    }
    matches
}

fn belongs(before: &str, c: char, after: &str) -> bool {
    let (previous, next) = (before.chars().next_back(), after.chars().next());
    let beside = |sort: fn(char) -> bool| previous.is_some_and(sort) || next.is_some_and(sort);
    // A run can spell out a message in any script. Only emoji put two in a row.
    if previous.is_some_and(is_invisible) {
        return previous == Some('\u{fe0f}') && c == '\u{200d}' && next.is_some_and(is_emoji);
    }
    match c {
        '\u{feff}' => previous.is_none(),
        '\u{ad}' => previous.is_some_and(char::is_alphabetic),
        '\u{200b}' => beside(is_unspaced),
        '\u{200c}' => beside(is_joining),
        '\u{200d}' => beside(is_joining) || (previous.is_none_or(is_emoji) && next.is_none_or(is_emoji)),
        '\u{61c}' | '\u{200e}' | '\u{200f}' => {
            before.chars().rev().take(32).chain(after.chars().take(32)).any(is_right_to_left)
        }
        '\u{180b}'..='\u{180f}' => beside(|c| matches!(c, '\u{1820}'..='\u{18af}')),
        // Variation selectors choose a form of an emoji or an ideograph, or make a keycap.
        '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' => {
            previous.is_none_or(|c| !c.is_ascii()) || next == Some('\u{20e3}')
        }
        _ => false,
    }
}

fn is_emoji(c: char) -> bool {
    matches!(c, '\u{2190}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}')
}

/// Arabic, Syriac, N'Ko, the Indic scripts, Myanmar, Khmer and Mongolian, whose spelling needs joiners.
fn is_joining(c: char) -> bool {
    matches!(c, '\u{620}'..='\u{dff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{18af}' | '\u{fb50}'..='\u{fdff}')
}

/// Thai, Lao, Tibetan, Myanmar and Khmer, which part their words with a space of no width.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

fn is_right_to_left(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{61b}' | '\u{61d}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
}
