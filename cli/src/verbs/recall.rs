//! `oml recall`.

use anyhow::Result;
use oml_api::{
    memories::Memory,
    recall::{Hit, Recall, Recalled},
};
use oml_domain::{
    Name, Tier, Timestamp,
    recall::{Filter, Mode},
};

use super::memory;
use crate::{app::App, connect::Role, out, parse};

#[derive(clap::Args)]
pub struct Args {
    /// A question, or words to look for
    #[arg(required = true)]
    query: Vec<String>,
    /// Search this workarea and those below it [default: all that the key reads]
    #[arg(short, long)]
    workarea: Option<Name>,
    /// The most hits, up to 100 [default: 10]
    #[arg(short = 'n', long)]
    limit: Option<usize>,
    /// Search by words (lexical), by meaning (semantic) or by both [default: hybrid]
    #[arg(long, value_parser = parse::variant::<Mode>())]
    mode: Option<Mode>,
    /// What was true at this time, given as a date or in RFC 3339 [default: now]
    #[arg(long, value_name = "TIME")]
    valid_at: Option<Timestamp>,
    /// What was promoted and not yet superseded at this time
    #[arg(long, value_name = "TIME")]
    as_of: Option<Timestamp>,
    /// Roughly the most tokens that the answer may take
    #[arg(long, value_name = "COUNT")]
    max_tokens: Option<usize>,
    /// Answer with what there is after this many milliseconds
    #[arg(long, value_name = "MS")]
    deadline_ms: Option<u64>,
    /// Have a cross-encoder order the best hits again; more exact, and far slower
    #[arg(long)]
    rerank: bool,
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters, all of which must hold")]
struct Filters {
    /// About this subject
    #[arg(long)]
    subject: Option<String>,
    /// With this tag; repeat for more
    #[arg(short, long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Naming this entity
    #[arg(long)]
    entity: Option<String>,
    /// Of this kind, or one of its sub-kinds
    #[arg(long)]
    kind: Option<Name>,
    /// Of this tier
    #[arg(long, value_parser = parse::variant::<Tier>())]
    tier: Option<Tier>,
    /// Happened at this time or later
    #[arg(long, value_name = "TIME")]
    occurred_after: Option<Timestamp>,
    /// Happened before this time
    #[arg(long, value_name = "TIME")]
    occurred_before: Option<Timestamp>,
    #[command(flatten)]
    metadata: parse::Metadata,
}

pub async fn run(
    app: &App,
    Args { query, workarea, limit, mode, valid_at, as_of, max_tokens, deadline_ms, rerank, filters }: Args,
) -> Result<()> {
    let Filters { subject, tags, entity, kind, tier, occurred_after, occurred_before, metadata } = filters;
    let filter =
        Filter { subject, tags, entity, kind, tier, metadata: metadata.into_map()?, occurred_after, occurred_before };
    let (query, mode) = (query.join(" "), mode.unwrap_or_default());
    let request = Recall { query, workarea, limit, mode, filter, valid_at, as_of, max_tokens, deadline_ms, rerank };
    // As the writer, so that the answer can tell of a claim that was just remembered and is still held.
    app.show(&app.client(Role::Writer)?.recall(&request).await?, print)
}

fn print(Recalled { steering, hits, own_held, degraded, omitted }: &Recalled) -> Result<()> {
    let rules = steering.iter().map(|rule| ("Steering".to_owned(), rule.clone(), None::<&Hit>));
    let ranked =
        hits.iter().zip(1..).map(|(hit, rank)| (format!("{rank}. ({:.2})", hit.score), matched(hit), Some(hit)));
    for (number, (label, found, hit)) in rules.chain(ranked).enumerate() {
        if number > 0 {
            out::line("")?;
        }
        memory::print_brief(&label, &found)?;
        hit.into_iter().try_for_each(print_details)?;
    }
    if hits.is_empty() {
        out::note("No hits.");
    }
    match own_held {
        0 => {}
        1 => out::note("1 claim of yours awaits review, and cannot be recalled yet."),
        many => out::note(format_args!("{many} claims of yours await review, and cannot be recalled yet.")),
    }
    if *degraded {
        out::note("A part of the search was left out: a model failed, or the deadline passed.");
    }
    if *omitted > 0 {
        out::note(format_args!("{omitted} more did not fit in the answer."));
    }
    Ok(())
}

/// Which passage matched, and what contradicts the hit.
fn print_details(Hit { memory, passage, conflicts, .. }: &Hit) -> Result<()> {
    if let Some(passage) = passage {
        let file = memory.claim.attachments.iter().find(|file| Some(file.digest) == passage.attachment);
        let under: String = passage.headings.iter().map(|heading| format!(" › {heading}")).collect();
        out::line(format_args!(
            "Found in {}{under}, passage {}",
            file.map_or("its text", |file| &file.name),
            passage.number
        ))?;
        passage.text.iter().try_for_each(|text| out::quote(text.trim_end()))?;
    }
    conflicts.iter().try_for_each(|other| out::line(format_args!("In an open conflict with {other}")))
}

/// A long memory, cut to the passage that matched unless the server has cut it already.
fn matched(Hit { memory, passage, .. }: &Hit) -> Memory {
    let mut shown = memory.clone();
    let passage = passage.as_ref().filter(|passage| passage.attachment.is_none() && !memory.truncated);
    if let Some(part) = passage.and_then(|passage| memory.claim.text.get(passage.start..passage.end)) {
        (shown.claim.text, shown.truncated) = (part.to_owned(), true);
    }
    shown
}
