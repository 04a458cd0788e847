//! `oml audit exposure`.

use std::{collections::HashSet, num::NonZeroUsize};

use anyhow::{Result, ensure};
use oml_api::reports::{Exposed, ExposedReader, Exposure, ExposureQuery};
use oml_domain::MemoryId;

use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
};

#[derive(clap::Args)]
pub struct Args {
    /// The memory's id
    id: MemoryId,
    /// Print a Mermaid graph
    #[arg(long)]
    mermaid: bool,
    /// The most items in each list, up to 1,000 [default: 1,000]
    #[arg(short = 'n', long)]
    limit: Option<NonZeroUsize>,
}

pub async fn run(app: &App, Args { id, mermaid, limit }: Args) -> Result<()> {
    ensure!(!(mermaid && app.json), "Choose one of --mermaid and --json.");
    let exposure = app.client(Role::Admin)?.exposure(id, &ExposureQuery { limit: limit.map(usize::from) }).await?;
    app.show(
        &exposure,
        |exposure| if mermaid { graph(exposure).iter().try_for_each(out::line) } else { print(exposure) },
    )
}

/// Heads one of a report's lists, and says so if it is cut.
pub(super) fn heading(title: &str, count: usize, is_cut: bool) -> Result<()> {
    out::heading(format_args!("{title}: {}{count}", if is_cut { "cut to the first " } else { "" }))
}

fn print(Exposure { memory, derived, readers, written_after, cut }: &Exposure) -> Result<()> {
    let section =
        |title, name, count| out::line("").and_then(|()| heading(title, count, cut.iter().any(|c| c == name)));
    print_memories(std::slice::from_ref(memory))?;
    section("Derived from it", "derived", derived.len())?;
    print_memories(derived)?;
    section("Readers of any of these", "readers", readers.len())?;
    if !readers.is_empty() {
        let mut table = Table::new(&["principal", "reads", "first", "last", "keys"]);
        for ExposedReader { principal, keys, reads, first_at, last_at, .. } in readers {
            table.row(&[principal, reads, &out::time(*first_at), &out::time(*last_at), &out::joined(keys)]);
        }
        table.print()?;
    }
    section("Written by those readers afterwards", "written_after", written_after.len())?;
    print_memories(written_after)
}

fn print_memories(memories: &[Exposed]) -> Result<()> {
    if memories.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(&["id", "state", "workarea", "written", "key", "author"]);
    for Exposed { id, state, workarea, author, author_key, created_at, .. } in memories {
        table.row(&[id, &state.as_str(), workarea, &out::time(*created_at), author_key, author]);
    }
    table.print()
}

/// Solid arrows are declared derivation. Dotted ones are reads, and what followed them.
fn graph(Exposure { memory, derived, readers, written_after, cut }: &Exposure) -> Vec<String> {
    let mut lines = vec!["flowchart LR".to_owned()];
    for Exposed { id, state, author, .. } in [memory].into_iter().chain(derived).chain(written_after) {
        lines.push(format!("  m{id}[\"{id}<br>{}, by {}\"]", state.as_str(), out::mermaid(author)));
    }
    let lineage: HashSet<_> = [memory].into_iter().chain(derived).map(|memory| memory.id).collect();
    for Exposed { id, derives_from, .. } in derived {
        let sources: Vec<_> = derives_from.iter().filter(|source| lineage.contains(source)).collect();
        lines.extend(sources.iter().map(|source| format!("  m{source} --> m{id}")));
        if sources.is_empty() {
            lines.push(format!("  m{} -->|through an erased memory| m{id}", memory.id));
        }
    }
    for (number, ExposedReader { principal, memories, .. }) in readers.iter().enumerate() {
        lines.push(format!("  r{number}([\"{}\"])", out::mermaid(principal)));
        lines.extend(memories.iter().map(|id| format!("  m{id} -.->|read by| r{number}")));
        let later = written_after.iter().filter(|later| later.author == *principal);
        lines.extend(later.map(|later| format!("  r{number} -.->|then wrote| m{}", later.id)));
    }
    lines.extend((!cut.is_empty()).then(|| format!("  cut[\"Cut at the limit: {}\"]", out::mermaid(&cut.join(", ")))));
    lines.push(format!("  style m{} stroke:#c00,stroke-width:3px", memory.id));
    lines
}
