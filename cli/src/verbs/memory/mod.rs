//! `oml get` and `oml memory`.

mod print;

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result};
use oml_api::{
    Client, Paging,
    memories::{MemoryQuery, NewMemory, Within, WorkQuery},
    passages::{Excerpt, PassageQuery},
    proposals::{NewEdge, Reason},
    reviews::Standing,
};
use oml_domain::{ErasureId, MemoryId, MemoryState, Name, Tier, attachment::FileDigest, proposal::Relation};

use self::print::excerpt;
pub use self::print::{facts, print_brief, print_full, print_standing, print_table};
use super::{attachment, conflict, demote, episode, erase, graph, proposal};
use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
    pages, parse,
};

#[derive(clap::Args)]
pub struct Get {
    /// The memory's id
    #[arg(required_unless_present = "memory_key", conflicts_with_all = ["memory_key", "subject"])]
    id: Option<MemoryId>,
    /// Instead, the current version under this key: your own held one, or else the promoted one
    #[arg(short = 'k', long, value_name = "NAME")]
    memory_key: Option<String>,
    /// Its workarea, which a memory key or a self-signed memory needs [default: the API key's one grant]
    #[arg(short, long)]
    workarea: Option<Name>,
    /// The subject that the memory key belongs to
    #[arg(long)]
    subject: Option<String>,
    /// Read only this passage of its text or of a document, as a hit names it
    #[arg(long, value_name = "NUMBER")]
    passage: Option<usize>,
    /// With so many passages on each side
    #[arg(long, value_name = "COUNT", default_value_t = 1, requires = "passage")]
    around: usize,
    /// The file that the passage is of
    #[arg(long, value_name = "DIGEST", requires = "passage")]
    attachment: Option<FileDigest>,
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
        /// Your working memories instead
        #[arg(long)]
        working: bool,
    },
    /// Draw what a memory or an entity is linked with, as Mermaid or DOT
    Graph(graph::Args),
    /// List the promoted memories that seem to repeat or contradict each other
    Conflicts(Range),
    /// Settle a conflict between two memories that others wrote
    Settle(conflict::Args),
    /// Undo a settlement; what it demoted is held for review
    Revert(conflict::Pair),
    /// List the promoted episodes that nothing consolidates yet
    Episodes(Range),
    /// Write a summary that derives from episodes
    Consolidate(episode::Summary),
    /// Offer a copy of a memory to a workarea above its own, where someone else reviews it
    Offer {
        id: MemoryId,
        /// Where to [default: the parent of its workarea]
        #[arg(long, value_name = "WORKAREA")]
        to: Option<Name>,
    },
    /// Submit a memory in another tier, as a correction that is reviewed
    Retier {
        id: MemoryId,
        #[arg(value_parser = parse::variant::<Tier>())]
        tier: Tier,
    },
    /// Save a memory's attachments; no file is overwritten
    Download {
        #[command(flatten)]
        which: attachment::Which,
        /// The folder to save them in
        #[arg(short, long, value_name = "FOLDER", default_value = ".")]
        out: PathBuf,
    },
    /// Show the text that was extracted from a memory's attachments
    Text(attachment::Which),
    /// Propose an edge from one memory to another
    Relate {
        source: MemoryId,
        #[arg(value_parser = parse::variant::<Relation>())]
        relation: Relation,
        target: MemoryId,
    },
    /// Propose that a memory be demoted
    Dispute(Plea),
    /// Take a memory, or all that a key wrote, out of service; the bytes are kept
    Demote(demote::Args),
    /// Propose that a demoted memory be reviewed afresh
    Restore(Plea),
    /// Hold a rejected or expired claim for review again
    Reopen { id: MemoryId },
    /// Move a memory; a wider audience or a stricter policy holds it again
    Move { id: MemoryId, workarea: Name },
    /// Destroy memories, or a principal's name, for good
    Erase(erase::Args),
    /// Show what an erasure has reached, copy by copy
    Certificate {
        /// The erasure's id, from `oml memory erase`
        id: ErasureId,
    },
}

#[derive(clap::Args)]
pub struct Plea {
    /// The memory's id
    id: MemoryId,
    /// Why, for whoever decides
    #[arg(long)]
    reason: String,
}

#[derive(clap::Args)]
pub struct Range {
    /// This workarea and those below it [default: all that the key reads]
    #[arg(short, long)]
    pub workarea: Option<Name>,
    /// Stop after this many [default: all]
    #[arg(short = 'n', long)]
    pub limit: Option<NonZeroUsize>,
}

pub async fn get(
    app: &App,
    Get { id, memory_key: key, workarea, subject, passage, around, attachment }: Get,
) -> Result<()> {
    // As the writer, who also sees its own held claims.
    let client = app.client(Role::Writer)?;
    let memory = match id {
        Some(id) => client.memory_within(id, &Within { workarea }).await?,
        None => {
            let found = client.memories(&MemoryQuery { workarea, key, subject, ..MemoryQuery::default() }).await?;
            found
                .items
                .into_iter()
                .next()
                .context("No memory has that key. If it was written with a --subject, give that too.")?
        }
    };
    if passage.is_none() {
        return app.show(&memory, print_full);
    }
    let query = PassageQuery {
        attachment,
        passage,
        around: Some(around),
        max_tokens: Some(usize::MAX),
        workarea: Some(memory.workarea),
    };
    app.show(&client.passages(memory.id, &query).await?, |Excerpt { headings, text, .. }| {
        if !headings.is_empty() {
            out::heading(headings.join(" › "))?;
        }
        out::quote(text.trim_end())
    })
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    match verb {
        Verb::List(range) => list(app, range).await,
        Verb::Mine { range, state, working } => mine(app, range, state, working.then_some(Tier::Working)).await,
        Verb::Graph(args) => graph::run(app, args).await,
        Verb::Conflicts(range) => conflict::list(app, range).await,
        Verb::Settle(args) => conflict::settle(app, args).await,
        Verb::Revert(pair) => conflict::revert(app, pair).await,
        Verb::Episodes(range) => episode::list(app, range).await,
        Verb::Consolidate(summary) => episode::consolidate(app, summary).await,
        Verb::Offer { id, to } => episode::offer(app, id, to).await,
        Verb::Retier { id, tier } => {
            let client = app.client(Role::Writer)?;
            submit(app, &client, &NewMemory { tier: Some(tier), ..client.memory(id).await?.correction() }).await
        }
        Verb::Download { which, out } => attachment::download(app, which, out).await,
        Verb::Text(which) => attachment::text(app, which).await,
        Verb::Relate { source, relation, target } => {
            proposal::made(app, &app.client(Role::Writer)?.relate(source, &NewEdge { relation, target }).await?)
        }
        Verb::Dispute(Plea { id, reason }) => {
            proposal::made(app, &app.client(Role::Writer)?.dispute(id, &Reason { reason }).await?)
        }
        Verb::Demote(args) => demote::run(app, args).await,
        Verb::Restore(Plea { id, reason }) => {
            proposal::made(app, &app.client(Role::Admin)?.propose_restore(id, &Reason { reason }).await?)
        }
        Verb::Reopen { id } => app.show(&app.client(Role::Dreamer)?.reopen(id).await?, print_standing),
        Verb::Move { id, workarea } => {
            app.show(&app.client(Role::Admin)?.move_memory(id, workarea).await?, print_standing)
        }
        Verb::Erase(args) => erase::erase(app, args).await,
        Verb::Certificate { id } => erase::certificate(app, id).await,
    }
}

/// Writes a claim that a verb has made, and says where it stands.
pub async fn submit(app: &App, client: &Client, claim: &NewMemory) -> Result<()> {
    app.show(&client.remember(claim).await?, |written| {
        print_standing(&Standing { id: written.id, state: written.state })
    })
}

async fn list(app: &App, Range { workarea, limit }: Range) -> Result<()> {
    let client = app.client(Role::Reader)?;
    let page = async |Paging { cursor, limit }| {
        client.memories(&MemoryQuery { workarea: workarea.clone(), cursor, limit, ..MemoryQuery::default() }).await
    };
    app.list(pages::all(limit.map(usize::from), page).await?, "No promoted memories.", print_table)
}

async fn mine(
    app: &App,
    Range { workarea, limit }: Range,
    state: Option<MemoryState>,
    tier: Option<Tier>,
) -> Result<()> {
    let client = app.client(Role::Writer)?;
    let page = async |Paging { cursor, limit }| {
        client.my_work(&WorkQuery { workarea: workarea.clone(), state, tier, cursor, limit }).await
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
