//! `oml memory demote`.

use anyhow::{Result, bail};
use oml_api::retirement::{Demote, DemoteAuthor, Demoted};
use oml_domain::{KeyId, MemoryId, Timestamp};

use super::plan::{NEEDS_YES, memories, print_ids};
use crate::{app::App, connect::Role};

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
