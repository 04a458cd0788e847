//! The built-in scanner: rules of our own for credentials, injection, hidden characters and personal data.

mod characters;
mod credentials;
mod injection;
mod personal;
mod rule;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use oml_app::ports::Scanner;
use oml_domain::scan::Match;
use rule::Rules;

static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::new(&[credentials::RULES, injection::RULES, personal::RULES]));

/// Its rules are compiled once, at the first scan.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuleScanner;

impl Scanner for RuleScanner {
    /// The number changes whenever some text would get another result.
    fn name(&self) -> &str {
        "oml-rules 2"
    }

    /// The first match of each rule, in the order of the text. Takes linear time.
    ///
    /// No match needs more than 1,024 bytes, so a long text may be scanned in pieces that overlap by as much.
    fn scan(&self, text: &str) -> Vec<Match> {
        let mut matches;
        if characters::is_plain(text) {
            matches = RULES.find(text);
        } else {
            matches = RULES.find(&characters::fold(text));
            characters::unfold(text, &mut matches);
            matches.extend(characters::hidden(text));
        }
        matches.sort_by_key(|found| (found.at, found.rule));
        matches
    }
}
