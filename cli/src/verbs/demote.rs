//! `oml memory demote`.

use anyhow::{Result, bail};
use oml_api::retirement::{Demote, DemoteAuthor, Demoted};
use oml_domain::{KeyId, MemoryId, Timestamp};

use crate::{app::App, connect::Role, out};

/// How every sweeping act ends when it has only shown its plan.
pub const NEEDS_YES: &str = "Nothing was changed. To go ahead, add --yes.";

#[derive(clap::Args)]
#[group(id = "demotion")]
pub struct Args {
    /// The memory's id
    #[arg(required_unless_present = "author", conflicts_with_all = ["author", "since"])]
    id: Option<MemoryId>,
    /// Instead, all that this key and its rotations wrote; its id is in `oml key list --all`
    #[arg(long, value_name = "KEY_ID")]
    author: Option<KeyId>,
    /// Only what that key wrote from this time on
    #[arg(long, value_name = "TIME", requires = "author")]
    since: Option<Timestamp>,
    /// Also all that derives from it
    #[arg(long)]
    cascade: bool,
    /// Why, for the history of each memory
    #[arg(long)]
    reason: String,
    /// Go ahead with --author or --cascade, rather than show what would be done
    #[arg(long)]
    yes: bool,
}

pub async fn run(app: &App, Args { id, author, since, cascade, reason, yes }: Args) -> Result<()> {
    let (client, dry_run) = (app.client(Role::Admin)?, !yes && (cascade || author.is_some()));
    let outcome = match (id, author) {
        (Some(id), _) => client.demote(id, &Demote { reason, cascade, dry_run }).await?,
        (None, Some(author)) => client.demote_author(&DemoteAuthor { author, since, reason, cascade, dry_run }).await?,
        (None, None) => bail!("Give a memory's id, or --author."),
    };
    app.show(&outcome, |Demoted { demoted, rejected, .. }| {
        let [demote, reject] = if dry_run { ["Would demote", "Would reject"] } else { ["Demoted", "Rejected"] };
        print_ids(format_args!("{demote} {}.", memories(demoted.len() as u64)), demoted)?;
        if rejected.is_empty() {
            return Ok(());
        }
        print_ids(format_args!("{reject} {} still held.", memories(rejected.len() as u64)), rejected)
    })?;
    if dry_run { bail!(NEEDS_YES) } else { Ok(()) }
}

pub fn memories(count: u64) -> String {
    format!("{count} {}", if count == 1 { "memory" } else { "memories" })
}

/// A line, and under it the first of the ids that it speaks of.
pub fn print_ids(line: impl std::fmt::Display, ids: &[MemoryId]) -> Result<()> {
    const SHOWN: usize = 20;
    out::line(line)?;
    ids.iter().take(SHOWN).try_for_each(|id| out::line(format_args!("  {id}")))?;
    match ids.len().saturating_sub(SHOWN) {
        0 => Ok(()),
        more => out::line(format_args!("  and {more} more; --json lists all")),
    }
}
