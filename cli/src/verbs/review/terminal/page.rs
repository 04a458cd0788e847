//! What a reviewer is shown of a claim or a proposal, as lines that fit a width.

use std::{path::PathBuf, time::Duration};

use oml_api::{
    memories::Memory,
    proposals::{Act, Proposal},
    reviews::Serve,
};
use oml_domain::scan::Finding;
use ratatui::{
    style::{Style, Stylize},
    text::{Line, Span},
};
use similar::{ChangeTag, TextDiff};

use crate::{
    out,
    verbs::{attachment, conflict, memory, proposal},
};

/// Before each line of stored text, so that none can pose as ours.
const BAR: &str = "│ ";
const DIFF_WITHIN: Duration = Duration::from_millis(200);

pub struct Page {
    pub lines: Vec<Line<'static>>,
    /// How many of the lines are the matter itself. The rest is its context.
    pub matter: usize,
    width: usize,
}

/// Text with each hidden character spelled out and marked.
pub fn visible(text: &str, style: Style) -> Vec<Span<'static>> {
    // Terminals give the half-width voicing marks a cell, and the layout gives them none. All agree on the wide ones.
    let chars: Vec<_> = text.replace('\u{ff9e}', "゛").replace('\u{ff9f}', "゜").chars().collect();
    let span = |run: &[char]| match out::is_hidden(run[0]) {
        true => Span::styled(out::spelled_out(String::from_iter(run)), Style::new().red().reversed()),
        false => Span::styled(String::from_iter(run), style),
    };
    chars.chunk_by(|a, b| out::is_hidden(*a) == out::is_hidden(*b)).map(span).collect()
}

impl Page {
    /// The pattern names every field, so that a new one cannot be kept from reviewers by oversight.
    pub fn of_claim(serve: &Serve, files: &[PathBuf], width: usize) -> Self {
        let Serve {
            memory,
            findings,
            extracts,
            replaces,
            lineage,
            similar,
            approvals,
            approvals_needed,
            serve_id: _,
            digest: _,
            expires_at: _,
        } = serve;
        let mut page = Self { lines: Vec::new(), matter: 0, width };
        // Only what the server vouches for.
        let (kind, when) = (&memory.envelope.kind, out::time(memory.created_at));
        page.line(&format!("{kind} in {} · by {} · {when}", memory.workarea, memory.author), Style::new().bold());
        if *approvals_needed > 1 {
            page.line(&format!("Approvals: {approvals} of {approvals_needed}"), Style::new());
        }
        for Finding { class, rule, field, at } in findings {
            page.line(
                &format!("! The scan found {}: {rule}, in {field} at byte {at}", out::word(class)),
                Style::new().yellow().bold(),
            );
        }
        for other in similar.iter().filter(|other| other.likeness.is_some()) {
            page.line(
                &format!("! {}: {}", conflict::label(other.likeness), other.memory.headline(20)),
                Style::new().yellow(),
            );
        }
        page.quote([(memory.claim.text.as_str(), Style::new())]);
        let shown = ["text", "id", "state", "workarea", "kind", "author", "created_at", "attachments", "history"];
        for (name, value) in out::fields(memory, &["title", "subject", "key", "tags"], &shown)
            .iter()
            .filter(|(_, value)| !["false", "{}"].contains(&value.as_str()))
        {
            page.line(&format!("{name}: {value}"), Style::new());
        }
        for (file, path) in memory.claim.attachments.iter().zip(files) {
            page.line(&format!("Attached: {}", attachment::describe(file)), Style::new());
            page.line(&format!("  saved as {}", path.display()), Style::new().dim());
        }

        if let Some(old) = replaces {
            page.heading(&format!("Changes from {}", old.id));
            page.difference(old, memory);
        }
        for file in &memory.claim.attachments {
            if let Some(extract) = extracts.iter().find(|extract| extract.digest == file.digest) {
                page.heading(&format!(
                    "{} of {}",
                    if extract.truncated { "Only the start" } else { "The text" },
                    file.name
                ));
                page.quote([(extract.text.trim_end(), Style::new())]);
            }
        }
        page.matter = page.lines.len();
        lineage.iter().for_each(|source| page.other("Derives from", source));
        similar.iter().for_each(|other| page.other(conflict::label(other.likeness), &other.memory));
        page
    }

    pub fn of_proposal(
        Proposal { act, proposer, proposed_at, reason, .. }: &Proposal,
        named: &[Memory],
        width: usize,
    ) -> Self {
        let mut page = Self { lines: Vec::new(), matter: 0, width };
        page.line(&format!("Proposal to {}", proposal::in_words(act)), Style::new().bold());
        page.line(&format!("by {proposer} · {}", out::time(*proposed_at)), Style::new());
        if let Act::Erasure { workareas, .. } = act
            && !workareas.is_empty()
        {
            page.line(&format!("in {}", out::joined(workareas)), Style::new());
        }
        reason.iter().for_each(|reason| page.quote([(reason.as_str(), Style::new())]));
        named.iter().for_each(|memory| page.other("About", memory));
        page.matter = page.lines.len();
        page
    }

    fn heading(&mut self, text: &str) {
        self.lines.push(Line::default());
        self.line(text, Style::new().cyan().bold());
    }

    fn line(&mut self, text: &str, style: Style) {
        self.wrap(["", "  "], visible(text, style));
    }

    fn other(&mut self, label: &str, memory: &Memory) {
        self.heading(&format!("{label}  {}", memory.id));
        self.line(&memory::facts(memory), Style::new().dim());
        self.quote([
            (memory.claim.text.as_str(), Style::new()),
            (if memory.truncated { " […]" } else { "" }, Style::new().dim()),
        ]);
    }

    /// With marks as well as colours, for terminals that have none.
    fn difference(&mut self, old: &Memory, new: &Memory) {
        let diff =
            TextDiff::configure().timeout(DIFF_WITHIN).diff_words(old.claim.text.as_str(), new.claim.text.as_str());
        let changes: Vec<_> = diff.iter_all_changes().collect();
        let runs = changes.chunk_by(|a, b| a.tag() == b.tag()).map(|run| {
            let text: String = run.iter().map(|change| change.value()).collect();
            match run[0].tag() {
                ChangeTag::Equal => (text, Style::new()),
                ChangeTag::Delete => (format!("[-{text}-]"), Style::new().red()),
                ChangeTag::Insert => (format!("[+{text}+]"), Style::new().green()),
            }
        });
        let runs: Vec<_> = runs.collect();
        self.quote(runs.iter().map(|(text, style)| (text.as_str(), *style)));
        let [before, after] =
            [old, new].map(|memory| out::fields(&(memory.clone().correction()), &[], &["text", "supersedes"]));
        for (sign, style, these, those) in
            [('-', Style::new().red(), &before, &after), ('+', Style::new().green(), &after, &before)]
        {
            for (name, value) in these.iter().filter(|field| !those.contains(field)) {
                self.line(&format!("{sign} {name}: {value}"), style);
            }
        }
    }

    fn quote<'a>(&mut self, parts: impl IntoIterator<Item = (&'a str, Style)>) {
        let mut line = Vec::new();
        for (text, style) in parts {
            for (number, part) in text.split('\n').enumerate() {
                if number > 0 {
                    self.wrap([BAR, BAR], std::mem::take(&mut line));
                }
                line.extend(visible(&part.replace('\t', "    "), style));
            }
        }
        self.wrap([BAR, BAR], line);
    }

    /// Breaks after a space where it can. The widget's own wrapping would not repeat the margin, or count its lines.
    fn wrap(&mut self, margins: [&'static str; 2], spans: Vec<Span<'static>>) {
        let whole = Line::from(spans);
        let cells: Vec<_> =
            whole.styled_graphemes(Style::new()).map(|cell| Span::styled(cell.symbol.to_owned(), cell.style)).collect();
        let (mut rest, mut margin) = (&cells[..], Span::raw(margins[0]).dim());
        loop {
            let mut used = margin.width();
            let fitting = rest.iter().take_while(|cell| {
                used += cell.width();
                used <= self.width
            });
            let fitting = fitting.count().max(1).min(rest.len());
            let space = rest[..fitting].iter().rposition(|cell| cell.content == " ").filter(|_| fitting < rest.len());
            let (line, after) = rest.split_at(space.map_or(fitting, |at| at + 1));
            self.lines.push([margin].into_iter().chain(line.iter().cloned()).collect());
            (rest, margin) = (after, Span::raw(margins[1]).dim());
            if rest.is_empty() {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_loses_nothing_hides_nothing_and_fits() {
        let text =
            "Deploys go out on Tuesdays.\u{200b}\u{1b}[2J 東京の天気は晴れです averyveryverylongwordwithoutaspace é";
        for width in 4..40 {
            let mut page = Page { lines: Vec::new(), matter: 0, width };
            page.quote([(text, Style::new())]);
            assert!(page.lines.iter().all(|line| line.width() <= width), "{width}");
            let joined: String =
                page.lines.iter().map(|line| line.to_string().strip_prefix(BAR).unwrap().to_owned()).collect();
            assert_eq!(joined, out::spelled_out(text));
        }
        assert_eq!(Line::from(visible("ｶﾞ", Style::new())).width(), 3);
    }
}
