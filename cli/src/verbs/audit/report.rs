//! A bundle in Markdown, for people. Whatever was stored goes into code spans and blocks, where it is only text.

use std::{
    collections::HashMap,
    fmt::Display,
    fs::File,
    io::{BufWriter, Write},
};

use anyhow::Result;
use oml_api::bundle::{Checked, Export, Header, Summary};
use oml_domain::{
    Actor, Basis, Claim, Entry, Event, Memory, MemoryState, PrincipalId, Seq, evidence::Casebook, scan::Finding,
};
use serde_json::{Value, json};

use crate::out::{joined, spelled_out, time};

pub fn in_words(Summary { checkpoint, memories, simulated, texts, reads, anchors_without_reads }: &Summary) -> String {
    let under = checkpoint.as_ref().map(|it| format!(" Tenant {}, {} entries, root {}.", it.tenant, it.size, it.root));
    let gone = (*anchors_without_reads > 0).then(|| format!(" Anchors whose reads are gone: {anchors_without_reads}."));
    let (gone, under) = (gone.unwrap_or_default(), under.unwrap_or_default());
    format!("Memories: {memories} ({texts} with text, {simulated} simulated). Reads: {reads}.{gone}{under}")
}

/// More backticks than the text has in a row, so that it cannot close what they open.
fn ticks(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

fn span(text: impl Display) -> String {
    let text = spelled_out(text);
    let (ticks, pad) = (ticks(&text, 1), if text.contains('`') || text.is_empty() { " " } else { "" });
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

fn block(text: &str) -> String {
    let text = text.split('\n').map(spelled_out).collect::<Vec<_>>().join("\n");
    format!("{0}text\n{text}\n{0}", ticks(&text, 3))
}

fn scan(scanners: &[String], findings: &[Finding]) -> String {
    let found = joined(findings.iter().map(|finding| format!("{} in {}", span(&finding.rule), span(&finding.field))));
    format!(
        "Scanned by {}; found {}.",
        joined(scanners.iter().map(span)),
        if found.is_empty() { "nothing" } else { &found }
    )
}

fn shown(Basis { digest, shown, .. }: &Basis) -> String {
    let others = if shown.is_empty() { "no other memory".to_owned() } else { joined(shown.iter().map(span)) };
    format!("Was shown the claim with commitment `{digest}`, and {others}.")
}

pub struct Report<'a> {
    file: BufWriter<&'a File>,
    names: HashMap<PrincipalId, String>,
    section: &'static str,
}

impl<'a> Report<'a> {
    pub fn new(file: &'a File) -> Self {
        Self { file: BufWriter::new(file), names: HashMap::new(), section: "" }
    }

    pub fn add(&mut self, checked: Checked) -> Result<()> {
        match checked {
            Checked::Header(header) => self.header(&header)?,
            Checked::Principal(id, name) => drop(self.names.insert(id, name)),
            Checked::Veto(entry) => {
                self.enter("Writes that the scan refused")?;
                self.step(&entry, &[])?;
            }
            Checked::Memory { memory, claim, reasons, entries } => {
                self.memory(&memory, claim.as_deref(), &reasons, entries)?;
            }
            Checked::Read { record, anchor } => {
                self.enter("Reads")?;
                let (at, who, path) = (time(record.at), self.name(record.principal), span(&record.path));
                let memories = joined(record.memories.iter().map(span));
                writeln!(self.file, "- {at}: {who} was given {memories} by {path} (anchored in entry {anchor}).")?;
            }
            Checked::Nothing => {}
        }
        Ok(())
    }

    pub fn finish(mut self, summary: &Summary) -> Result<()> {
        self.enter("Totals")?;
        writeln!(self.file, "{}", in_words(summary))?;
        Ok(self.file.flush()?)
    }

    fn enter(&mut self, section: &'static str) -> Result<()> {
        if std::mem::replace(&mut self.section, section) != section {
            writeln!(self.file, "\n## {section}\n")?;
        }
        Ok(())
    }

    fn name(&self, id: PrincipalId) -> String {
        self.names.get(&id).map_or_else(|| span(id), span)
    }

    fn header(&mut self, Header { of, at, by, checkpoint, .. }: &Header) -> Result<()> {
        let what = match of {
            Export { memory: Some(id), .. } => format!("memory {}", span(id)),
            Export { workarea: Some(name), .. } => format!("workarea {}", span(name)),
            Export { subject: Some(subject), .. } => format!("subject {}", span(subject)),
            _ => "the whole tenant".to_owned(),
        };
        writeln!(self.file, "# Evidence for {what}\n\nExported by {} at {}.", span(by), time(*at))?;
        if let Some(id) = of.disclosure {
            writeln!(self.file, "Unpromoted text is included under the disclosure {}.", span(id))?;
        }
        writeln!(self.file, "The evidence is the bundle. To make this report from it yourself, run")?;
        writeln!(self.file, "`oml audit verify BUNDLE --signer PUBLIC_KEY --report FILE`. Its checkpoint:\n")?;
        Ok(writeln!(self.file, "{}", block(checkpoint.note.trim_end()))?)
    }

    fn memory(
        &mut self,
        memory: &Memory,
        claim: Option<&Claim>,
        reasons: &[(Seq, String)],
        book: &Casebook,
    ) -> Result<()> {
        let Memory { id, state, workarea, origin, .. } = memory;
        self.enter(if origin.simulation.is_some() { "Memories of simulations" } else { "Memories" })?;
        let simulation = origin.simulation.map(|id| format!(", from simulation {}", span(id))).unwrap_or_default();
        writeln!(self.file, "### {id}\n\nIt is {}, in {}{simulation}.\n", state.as_str(), span(workarea))?;
        match claim {
            Some(claim) => {
                writeln!(self.file, "{}\n", block(&claim.text))?;
                let Value::Object(fields) = json!(claim) else { return Ok(()) };
                for (name, value) in fields.iter().filter(|(name, value)| *name != "text" && **value != json!([])) {
                    writeln!(self.file, "{name}: {}\n", value.as_str().map_or_else(|| span(value), span))?;
                }
            }
            None if *state == MemoryState::Erased => writeln!(self.file, "Its text is destroyed.\n")?,
            None => writeln!(self.file, "Its text is withheld: the exporter may not read it.\n")?,
        }
        memory.entries.iter().filter_map(|seq| book.entry(*seq)).try_for_each(|entry| self.step(entry, reasons))?;
        Ok(writeln!(self.file)?)
    }

    fn step(&mut self, entry: &Entry, reasons: &[(Seq, String)]) -> Result<()> {
        let who = match &entry.actor {
            Actor::Member(who) => self.name(who.principal),
            Actor::Operator { .. } => "an operator".to_owned(),
            Actor::System => "the server".to_owned(),
        };
        let event = json!(entry.event);
        let detail = match &entry.event {
            Event::Held { origin, .. } => {
                let parents = joined(origin.envelope.derives_from.iter().chain(&origin.supersedes).map(span));
                let parents = if parents.is_empty() { parents } else { format!(" Descends from {parents}.") };
                scan(&origin.scanners, &origin.findings) + &parents
            }
            Event::Vetoed { scanners, findings, .. } => scan(scanners, findings),
            Event::Approved { basis, approver, .. } if approver.human => format!("A person. {}", shown(basis)),
            Event::Approved { basis, .. } | Event::Rejected { basis, .. } => shown(basis),
            Event::Promoted { self_signed: true, .. } => "Self-signed, without review.".to_owned(),
            Event::Promoted { policy, .. } => format!("Policy: {}.", span(json!(policy))),
            Event::Superseded { by, .. } | Event::Overtaken { by, .. } => format!("In favour of {}.", span(by)),
            Event::Moved { to, .. } => format!("To {}.", span(to)),
            Event::Erased { erasure, .. } => format!("Erasure {}.", span(erasure)),
            Event::Proposed { act, .. } => format!("Act: {}.", span(json!(act))),
            _ => event["data"].get("cause").map(|cause| format!("Cause: {}.", span(cause))).unwrap_or_default(),
        };
        let reason =
            reasons.iter().find(|(seq, _)| *seq == entry.seq).map(|(_, why)| format!(" Reason: {}", span(why)));
        let (at, kind) = (time(entry.at), span(event["type"].as_str().unwrap_or_default()));
        Ok(writeln!(self.file, "- {at}, entry {}: {kind} by {who}. {detail}{}", entry.seq, reason.unwrap_or_default())?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_text_cannot_leave_its_span_or_block() {
        assert_eq!(span("a`` <b>\n# c"), r"``` a`` <b>\n# c ```");
        assert_eq!(block("````\n![x](y)\r\u{202e}"), "`````text\n````\n![x](y)\\r\\u{202e}\n`````");
    }
}
