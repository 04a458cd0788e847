//! How every verb prints a memory.

use anyhow::Result;
use oml_api::{memories::Memory, reviews::Standing};

use crate::{
    out::{self, Table},
    verbs::attachment,
};

const EXCERPT_TOKENS: usize = 25;

pub fn print_standing(Standing { id, state }: &Standing) -> Result<()> {
    out::line(format_args!("{id} is {}.", state.as_str()))
}

pub fn print_table(memories: &[Memory]) -> Result<()> {
    let mut table = Table::new(&["id", "workarea", "kind", "text"]);
    for memory in memories {
        table.row(&[&memory.id, &memory.workarea, &memory.envelope.kind, &excerpt(memory)]);
    }
    table.print()
}

/// The title, or else the start of the text, on one line and after the memory's marks.
pub fn excerpt(memory @ Memory { claim, .. }: &Memory) -> String {
    let files = (!claim.attachments.is_empty()).then(|| format!("files: {}", claim.attachments.len()));
    let marks: String = marks(memory).chain(files).map(|mark| format!("[{mark}] ")).collect();
    marks + &memory.headline(EXCERPT_TOKENS)
}

/// What sets a memory apart from a real, reviewed one.
fn marks(memory: &Memory) -> impl Iterator<Item = String> {
    let simulation = memory.simulation.map(|id| format!("simulation {id}"));
    simulation
        .into_iter()
        .chain(memory.self_signed.then(|| "self-signed".to_owned()))
        .chain(memory.disputed.then(|| "disputed".to_owned()))
}

/// Who wrote it, where and when, on one line.
pub fn facts(memory @ Memory { workarea, author, claim, envelope, .. }: &Memory) -> String {
    let when = out::time(envelope.occurred_at.unwrap_or(memory.created_at));
    let mut facts = vec![format!("{} in {workarea}", envelope.kind), format!("by {author}"), when];
    facts.extend(marks(memory));
    facts.extend(claim.subject.iter().map(|subject| format!("about {subject}")));
    facts.extend(claim.tags.iter().map(|tag| format!("#{tag}")));
    facts.join(" · ")
}

/// The text, under a line or two that place it.
pub fn print_brief(label: &str, memory: &Memory) -> Result<()> {
    let Memory { id, claim, .. } = memory;
    out::heading(format_args!(
        "{label}  {}",
        claim.title.as_ref().map_or_else(|| id.to_string(), |title| format!("{id}  {title}"))
    ))?;
    out::line(facts(memory))?;
    print_text(memory)?;
    claim.attachments.iter().try_for_each(|file| out::line(format_args!("Attached: {}", attachment::describe(file))))
}

/// Every field, the text and the history.
pub fn print_full(memory: &Memory) -> Result<()> {
    let first = ["id", "state", "workarea", "kind", "author", "created_at", "title", "subject", "key", "tags"];
    out::record(memory, &first, &["text", "truncated", "history", "attachments"])?;
    out::line("")?;
    print_text(memory)?;
    for file in &memory.claim.attachments {
        out::line(format_args!("Attached: {}", attachment::describe(file)))?;
        out::line(format_args!("          {}", file.digest))?;
    }
    if memory.history.is_empty() {
        return Ok(());
    }
    out::line("")?;
    let mut table = Table::new(&["seq", "at", "event", "by"]);
    for step in &memory.history {
        let reason = step.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        table.row(&[
            &step.seq,
            &out::time(step.at),
            &step.event,
            &format_args!("{}{reason}", step.by.as_deref().unwrap_or("-")),
        ]);
    }
    table.print()
}

fn print_text(memory: &Memory) -> Result<()> {
    out::quote(&memory.claim.text)?;
    if memory.truncated {
        out::line(format_args!("This is a part. For the whole: oml get {}", memory.id))?;
    }
    Ok(())
}
