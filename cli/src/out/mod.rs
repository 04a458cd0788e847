//! All output. Answers go to stdout, and remarks on them to stderr.

mod file;
mod markup;
mod table;
mod visible;

use std::{
    fmt::{self, Display},
    io::{self, IsTerminal, Write},
};

use anyhow::{Context, Result};
use oml_domain::Timestamp;
use serde::Serialize;

use self::visible::Visible;
pub use self::{
    file::{draft_of, keep},
    markup::{dot, markdown, mermaid},
    table::{Table, fields, record},
    visible::is_hidden,
};

/// Whoever read stdout has gone, as `head` does. The command ends, and it is no failure.
#[derive(Debug)]
pub struct Closed;

impl Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output is closed")
    }
}

impl std::error::Error for Closed {}

fn to_stdout(text: &Visible) -> Result<()> {
    match writeln!(io::stdout().lock(), "{}", text.as_str()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        written => written.context("Cannot write to standard output"),
    }
}

fn to_stderr(text: &Visible, end: &str) {
    // There is nowhere left to report that this failed.
    let _ = write!(io::stderr().lock(), "{}{end}", text.as_str());
}

pub fn line(text: impl Display) -> Result<()> {
    to_stdout(&Visible::line(text))
}

pub fn heading(text: impl Display) -> Result<()> {
    let styled = io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let text = Visible::line(text);
    to_stdout(&if styled { text.bold() } else { text })
}

/// Stored text of any number of lines, behind a bar that shows where it begins and ends.
pub fn quote(text: &str) -> Result<()> {
    let lines = text.split('\n').map(|part| Visible::line(part.replace('\t', "    ")));
    table::wrapped(lines, "│ ".chars().count()).iter().try_for_each(|part| line(format_args!("│ {part}")))
}

/// JSON: indented on a terminal, and otherwise on one line.
pub fn json(value: &impl Serialize) -> Result<()> {
    if io::stdout().is_terminal() {
        to_stdout(&Visible::json(&serde_json::to_string_pretty(value)?))
    } else {
        json_line(value)
    }
}

pub fn json_line(value: &impl Serialize) -> Result<()> {
    to_stdout(&Visible::json(&serde_json::to_string(value)?))
}

pub fn note(text: impl Display) {
    to_stderr(&Visible::line(text), "\n");
}

pub fn json_note(value: &serde_json::Value) {
    to_stderr(&Visible::json(&value.to_string()), "\n");
}

/// One line with its hidden characters made visible, for a file that people will read.
pub fn spelled_out(text: impl Display) -> String {
    Visible::line(text).as_str().to_owned()
}

/// An instant to the second, in a form that options take back.
pub fn time(time: Timestamp) -> String {
    let full = time.to_string();
    full.split_once('.').map_or_else(|| full.clone(), |(seconds, _)| format!("{seconds}Z"))
}

/// A length of time, in the largest unit that it is a whole number of.
pub fn span(seconds: u64) -> String {
    let unit = crate::parse::UNITS.into_iter().rfind(|(_, length)| seconds.is_multiple_of(*length));
    unit.map(|(unit, length)| format!("{}{unit}", seconds / length)).unwrap_or_default()
}

/// A variant of a wire enum, as the API spells it.
pub fn word(variant: &impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}

pub fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
