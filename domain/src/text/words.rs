//! A text word by word, for what needs more than a bag of terms.

use super::{
    english, fold,
    tokens::{self, Token},
    word,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    Stop,
    Negation,
    Plain,
    /// Capitalized where any word would be.
    Opening,
    /// A number, a date or a name.
    Particular,
}

/// A word, or one character of a script that does not separate its words.
pub struct Word {
    pub written: String,
    /// The term that stands for all of it.
    pub term: String,
    pub sort: Sort,
}

#[rustfmt::skip]
fn is_negation(folded: &str) -> bool {
    matches!(
        folded,
        "not" | "no" | "never" | "cannot" | "without" | "nicht" | "kein" | "keine" | "keinen" | "nie" | "pas" | "jamais"
        | "nunca" | "nao" | "niet" | "geen" | "не" | "нет" | "不" | "没" | "沒" | "無" | "无"
    )
}

#[rustfmt::skip]
fn is_number_or_day(term: &str) -> bool {
    matches!(
        term,
        "zero" | "one" | "two" | "three" | "four" | "five" | "six" | "seven" | "eight" | "nine" | "ten" | "eleven"
        | "twelv" | "twenti" | "thirti" | "forti" | "fifti" | "hundr" | "thousand" | "million" | "twice"
        | "monday" | "tuesday" | "wednesday" | "thursday" | "friday" | "saturday" | "sunday"
    )
}

/// A text in the one case and without accents, for matching it whole.
pub fn folded(text: &str) -> String {
    let mut folded = String::new();
    fold::push_folded(fold::normalize(text).trim(), &mut folded);
    folded
}

pub fn words(text: &str) -> Vec<Word> {
    let (text, mut words) = (fold::normalize(text), Vec::new());
    for (gap, token) in tokens::tokens(&text) {
        let opens = words.is_empty() || gap.contains(['.', '!', '?', ':', '\n']);
        let mut push = |written: &str| {
            let whole = word::joined(written);
            let (is_negation, is_stop) = (is_negation(&whole), english::is_stop_word(&whole) || whole == "always");
            let (term, is_capital) = (word::term(whole), written.starts_with(char::is_uppercase));
            let sort = match () {
                () if is_negation => Sort::Negation,
                () if is_stop => Sort::Stop,
                () if written.contains(char::is_numeric) || is_number_or_day(&term) => Sort::Particular,
                () if is_capital && opens => Sort::Opening,
                () if is_capital => Sort::Particular,
                () => Sort::Plain,
            };
            words.push(Word { written: written.to_owned(), term, sort });
        };
        match token {
            Token::Word(written) => push(english::without_clitic(written)),
            Token::Emoji(emoji) => push(emoji),
            Token::Unspaced(run) => run.split_inclusive(|_| true).for_each(push),
        }
    }
    words
}

/// Who speaks a line of a transcript, as in `Ada: Good morning.`
pub fn speaker(line: &str) -> Option<&str> {
    let (at, colon) = line.char_indices().take(32).find(|(_, c)| matches!(c, ':' | '：'))?;
    let (name, said) = (&line[..at], &line[at + colon.len_utf8()..]);
    let is_name = name.starts_with(char::is_alphabetic)
        && name.split(' ').count() <= 3
        && name.chars().all(|c| c.is_alphanumeric() || " .-_'".contains(c));
    (is_name && (colon != ':' || said.starts_with(char::is_whitespace))).then_some(name)
}
