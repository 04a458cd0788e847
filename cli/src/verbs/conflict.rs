//! `oml memory conflicts`, `settle` and `revert`.

use anyhow::Result;
use oml_api::{
    Paging,
    conflicts::{Conflict, Revert, Settle, Settled},
    memories::AreaPage,
};
use oml_domain::{
    MemoryId,
    conflict::{Likeness, Resolution},
};

use super::memory::{self, Range};
use crate::{app::App, connect::Role, out, pages, parse};

#[derive(clap::Args)]
pub struct Pair {
    /// One memory's id
    one: MemoryId,
    /// The other's
    other: MemoryId,
    /// Why, for their histories
    #[arg(long)]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pair: Pair,
    /// The new one is the one that was written later
    #[arg(value_parser = parse::variant::<Resolution>())]
    resolution: Resolution,
    /// For merge: the claim that replaces both once someone else has approved it
    #[arg(long)]
    text: Option<String>,
}

/// What to call a memory that is shown beside a claim.
pub fn label(likeness: Option<Likeness>) -> &'static str {
    match likeness {
        Some(Likeness::Contradiction) => "Seems to contradict",
        Some(Likeness::Duplicate) => "Seems to repeat",
        None => "Similar",
    }
}

pub async fn list(app: &App, Range { workarea, limit }: Range) -> Result<()> {
    let client = app.client(Role::Reader)?;
    let page = async |Paging { cursor, limit }| {
        client.conflicts(&AreaPage { workarea: workarea.clone(), cursor, limit }).await
    };
    app.list(pages::all(limit.map(usize::from), page).await?, "No open conflicts.", |conflicts| {
        for Conflict { likeness, new, old } in conflicts {
            memory::print_brief("New", new)?;
            memory::print_brief(label(Some(*likeness)), old)?;
            out::line("")?;
        }
        out::note("A reviewer settles one with: oml memory settle ID ID keep_new|keep_old|keep_both|merge");
        Ok(())
    })
}

pub async fn settle(app: &App, Args { pair: Pair { one, other, reason }, resolution, text }: Args) -> Result<()> {
    app.show(
        &app.client(Role::Dreamer)?.settle(&Settle { between: [one, other], resolution, text, reason }).await?,
        print,
    )
}

pub async fn revert(app: &App, Pair { one, other, reason }: Pair) -> Result<()> {
    app.show(&app.client(Role::Dreamer)?.revert(&Revert { between: [one, other], reason }).await?, print)
}

fn print(Settled { new, old, merged }: &Settled) -> Result<()> {
    [new, old].into_iter().chain(merged).try_for_each(memory::print_standing)
}
