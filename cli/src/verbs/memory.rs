//! `oml get` and `oml memory`, and how every verb prints a memory.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use oml_api::{
    Paging,
    memories::{Memory, MemoryQuery, WorkQuery},
};
use oml_domain::{MemoryId, MemoryState, Name};

use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
    pages, parse,
};

const EXCERPT_CHARS: usize = 100;

#[derive(clap::Args)]
pub struct Get {
    /// The memory's id
    #[arg(required_unless_present = "memory_key", conflicts_with_all = ["memory_key", "workarea", "subject"])]
    id: Option<MemoryId>,
    /// Instead, the current version under this key: your own held one, or else the promoted one
    #[arg(short = 'k', long, value_name = "NAME")]
    memory_key: Option<String>,
    /// The workarea that the memory key is in [default: the API key's one grant]
    #[arg(short, long)]
    workarea: Option<Name>,
    /// The subject that the memory key belongs to
    #[arg(long)]
    subject: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List the promoted memories, by workarea and then oldest first
    List(Range),
    /// List your own held and rejected claims, newest first, with the reviewers' reasons
    Mine {
        #[command(flatten)]
        range: Range,
        /// Only those that are held, or only those that are rejected
        #[arg(long, value_parser = parse::variant::<MemoryState>(), hide_possible_values = true)]
        state: Option<MemoryState>,
    },
}

#[derive(clap::Args)]
pub struct Range {
    /// This workarea and those below it [default: all that the key reads]
    #[arg(short, long)]
    workarea: Option<Name>,
    /// Stop after this many [default: all]
    #[arg(short = 'n', long)]
    limit: Option<NonZeroUsize>,
}

pub async fn get(app: &App, Get { id, memory_key: key, workarea, subject }: Get) -> Result<()> {
    // As the writer, who also sees its own held claims.
    let client = app.client(Role::Writer)?;
    let memory = match id {
        Some(id) => client.memory(id).await?,
        None => {
            let found = client.memories(&MemoryQuery { workarea, key, subject, ..MemoryQuery::default() }).await?;
            found
                .items
                .into_iter()
                .next()
                .context("No memory has that key. If it was written with a --subject, give that too.")?
        }
    };
    app.show(&memory, print_full)
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    match verb {
        Verb::List(range) => list(app, range).await,
        Verb::Mine { range, state } => mine(app, range, state).await,
    }
}

async fn list(app: &App, Range { workarea, limit }: Range) -> Result<()> {
    let client = app.client(Role::Reader)?;
    let page = async |Paging { cursor, limit }| {
        client.memories(&MemoryQuery { workarea: workarea.clone(), cursor, limit, ..MemoryQuery::default() }).await
    };
    app.list(pages::all(limit.map(usize::from), page).await?, "No promoted memories.", |memories| {
        let mut table = Table::new(&["id", "workarea", "kind", "text"]);
        for memory in memories {
            table.row(&[&memory.id, &memory.workarea, &memory.envelope.kind, &excerpt(memory)]);
        }
        table.print()
    })
}

async fn mine(app: &App, Range { workarea, limit }: Range, state: Option<MemoryState>) -> Result<()> {
    let client = app.client(Role::Writer)?;
    let page = async |Paging { cursor, limit }| {
        client.my_work(&WorkQuery { workarea: workarea.clone(), state, cursor, limit }).await
    };
    app.list(pages::all(limit.map(usize::from), page).await?, "No such claims of yours.", |memories| {
        let mut table = Table::new(&["id", "workarea", "state", "text"]);
        for memory in memories {
            table.row(&[&memory.id, &memory.workarea, &memory.state.as_str(), &excerpt(memory)]);
            for reason in memory.history.iter().filter_map(|step| step.reason.as_ref()) {
                table.row(&[&"", &"", &"reason:", reason]);
            }
        }
        table.print()
    })
}

/// The title, or else the start of the text, on one line.
fn excerpt(Memory { claim, .. }: &Memory) -> String {
    let text = claim.title.as_ref().unwrap_or(&claim.text).split_whitespace().collect::<Vec<_>>().join(" ");
    text.char_indices().nth(EXCERPT_CHARS).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

/// The text, under a line or two that place it.
pub fn print_brief(label: &str, memory: &Memory) -> Result<()> {
    let Memory { id, workarea, author, claim, envelope, .. } = memory;
    out::heading(format_args!(
        "{label}  {}",
        claim.title.as_ref().map_or_else(|| id.to_string(), |title| format!("{id}  {title}"))
    ))?;
    let when = out::time(envelope.occurred_at.unwrap_or(memory.created_at));
    let mut facts = vec![format!("{} in {workarea}", envelope.kind), format!("by {author}"), when];
    facts.extend(claim.subject.iter().map(|subject| format!("about {subject}")));
    facts.extend(claim.tags.iter().map(|tag| format!("#{tag}")));
    out::line(facts.join(" · "))?;
    print_text(memory)
}

/// Every field, the text and the history.
pub fn print_full(memory: &Memory) -> Result<()> {
    let first = ["id", "state", "workarea", "kind", "author", "created_at", "title", "subject", "key", "tags"];
    out::record(memory, &first, &["text", "truncated", "history"])?;
    out::line("")?;
    print_text(memory)?;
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
