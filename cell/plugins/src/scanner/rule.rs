//! A rule is a pattern and a check. One pass over a text tells which patterns occur, and most often none does.

use std::sync::OnceLock;

use oml_domain::scan::{FindingClass, Match};
use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

/// A pattern has to match within this many bytes of its start.
const CONTEXT_BYTES: usize = 1024;

pub struct Rule {
    pub class: FindingClass,
    pub name: &'static str,
    /// Matches bytes: classes, case and word boundaries are those of ASCII, which keeps the search a DFA.
    pub pattern: &'static str,
    /// Is given the first group that took part, or else the whole match. That is also where the match is said to be.
    pub check: fn(&str) -> bool,
}

pub struct Rules {
    any: RegexSet,
    each: Vec<(&'static Rule, OnceLock<Regex>)>,
}

impl Rules {
    pub fn new(groups: &[&'static [Rule]]) -> Self {
        let each: Vec<_> = groups.iter().copied().flatten().map(|rule| (rule, OnceLock::new())).collect();
        let mut any = RegexSetBuilder::new(each.iter().map(|(rule, _)| rule.pattern));
        // The cache grows only as needed. Were it to fill up, a far slower engine would take over.
        any.unicode(false).dfa_size_limit(16 << 20);
        Self { any: any.build().expect("the patterns are valid"), each }
    }

    pub fn find(&self, text: &str) -> Vec<Match> {
        let occurring = self.any.matches(text.as_bytes()).into_iter().map(|index| &self.each[index]);
        occurring
            .filter_map(|(rule, regex)| {
                let compile = || RegexBuilder::new(rule.pattern).unicode(false).build().expect("the pattern is valid");
                let at = first(regex.get_or_init(compile), rule.check, text.as_bytes())?;
                Some(Match { class: rule.class, rule: rule.name, at })
            })
            .collect()
    }
}

/// Each search sees only a window. Otherwise every refused candidate could cost a look ahead to the end of the text.
fn first(regex: &Regex, check: fn(&str) -> bool, text: &[u8]) -> Option<usize> {
    let until = |end: usize| &text[..text.len().min(end)];
    let mut from = 0;
    while from < text.len() {
        let next = from + CONTEXT_BYTES;
        let Some(candidate) = regex.find_at(until(next + CONTEXT_BYTES), from).filter(|found| found.start() < next)
        else {
            from = next;
            continue;
        };
        if let Some(groups) = regex.captures_at(until(candidate.start() + CONTEXT_BYTES), candidate.start())
            && let Some(subject) = groups.iter().skip(1).flatten().next().or(groups.get(0))
            && check(&String::from_utf8_lossy(subject.as_bytes()))
        {
            return Some(subject.start());
        }
        from = candidate.end();
    }
    None
}
