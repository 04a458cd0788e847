//! Capturing episodes, consolidating them, and offering what was learnt to a wider workarea.

mod transcript;

use anyhow::{Context, Result, ensure};
use oml_api::{
    Client, Paging,
    crypto::sha256,
    memories::{AreaPage, NewMemory},
};
use oml_domain::{MemoryId, Name, Tier, limits, ontology};

use super::{
    import::Report,
    memory::{self, Range},
};
use crate::{app::App, connect::Role, input, out, pages};

const TRANSCRIPT_BYTES: usize = 32 << 20;

#[derive(clap::Args)]
pub struct Summary {
    /// The episodes that it derives from
    #[arg(required = true)]
    episodes: Vec<MemoryId>,
    /// The summary, or `-` to read it from standard input
    #[arg(long)]
    text: String,
    /// Where to put it, such as a workarea above theirs [default: that of the first episode]
    #[arg(short, long)]
    workarea: Option<Name>,
    /// What sort of claim it is [default: fact]
    #[arg(long)]
    kind: Option<Name>,
    /// Whom or what it is about [default: the episodes' one subject]
    #[arg(long)]
    subject: Option<String>,
}

/// Writes each turn of standard input as a claim like `each`.
pub async fn capture(app: &App, client: &Client, mut each: NewMemory) -> Result<()> {
    let turns = transcript::turns(&input::text(TRANSCRIPT_BYTES)?)?;
    ensure!(!turns.is_empty(), "Standard input has nothing to remember.");
    // Named by how it opens, so that a hook that sends a growing transcript again adds only what is new.
    let opening: Vec<_> = turns.iter().take(2).map(String::as_bytes).collect();
    let thread = each.thread.get_or_insert_with(|| format!("episode-{:.16}", sha256(&opening).to_string())).clone();
    (each.kind, each.tier) = (each.kind.or_else(|| Some(ontology::episode())), each.tier.or(Some(Tier::Episodic)));
    let mut report = Report::new(client).await?;
    let claims = (1..).zip(turns).map(|(number, text): (u32, _)| {
        // The number keeps a second "yes" from being a duplicate of the first.
        let mut turn = NewMemory { text, ..each.clone() };
        turn.metadata.insert("turn".to_owned(), number.into());
        (format!("turn {number}"), turn)
    });
    report.submit(client, claims.collect()).await?;
    out::note(format_args!("Thread: {thread}"));
    report.finish(app)
}

pub async fn list(app: &App, Range { workarea, limit }: Range) -> Result<()> {
    let client = app.client(Role::Dreamer)?;
    let page =
        async |Paging { cursor, limit }| client.episodes(&AreaPage { workarea: workarea.clone(), cursor, limit }).await;
    app.list(
        pages::all(limit.map(usize::from), page).await?,
        "No episode waits to be consolidated.",
        memory::print_table,
    )
}

pub async fn consolidate(app: &App, Summary { episodes, text, workarea, kind, subject }: Summary) -> Result<()> {
    limits::SOURCES.check("episodes", episodes.len())?;
    let (client, mut sources) = (app.client(Role::Dreamer)?, Vec::new());
    for id in &episodes {
        sources.push(client.memory(*id).await?);
    }
    // A summary of one person's episodes must not become everyone's by oversight.
    let subjects: std::collections::BTreeSet<_> =
        sources.iter().filter_map(|source| source.claim.subject.as_ref()).collect();
    ensure!(
        subject.is_some() || subjects.len() < 2,
        "The episodes are about several subjects. Say whose the summary is with --subject."
    );
    let claim = NewMemory {
        text: if text == "-" { input::text(limits::TEXT.most)? } else { text },
        workarea: workarea.or_else(|| sources.first().map(|first| first.workarea.clone())),
        subject: subject.or_else(|| subjects.first().copied().cloned()),
        kind,
        tier: Some(Tier::Semantic),
        derives_from: episodes,
        ..NewMemory::default()
    };
    memory::submit(app, &client, &claim).await
}

pub async fn offer(app: &App, id: MemoryId, to: Option<Name>) -> Result<()> {
    let client = app.client(Role::Dreamer)?;
    let memory = client.memory(id).await?;
    let to = match to {
        Some(to) => to,
        None => client
            .workarea(&memory.workarea)
            .await?
            .parent
            .context("This key reaches no workarea above the memory's.")?,
    };
    let kind = super::import::known_kind(&client.workarea(&to).await?, &memory.envelope);
    // Its thread and its key have their meaning where it comes from.
    let copy = NewMemory::copy_of(memory.claim, memory.envelope);
    let copy = NewMemory { workarea: Some(to), kind, derives_from: vec![id], thread: None, key: None, ..copy };
    memory::submit(app, &client, &copy).await
}
