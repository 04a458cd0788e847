//! `oml remember` and `oml learn`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use oml_api::{Client, memories::NewMemory};
use oml_domain::{MemoryId, MemoryState, Name, SimulationId, Tier, Timestamp, limits, ontology};

use super::episode;
use crate::{app::App, connect::Role, files, input, out, parse};

#[derive(clap::Args)]
pub struct Remember {
    #[command(flatten)]
    draft: Draft,
    /// What sort of claim it is, such as decision, procedure or preference [default: fact]
    #[arg(long)]
    kind: Option<Name>,
    /// Take a transcript or a summary from standard input, and write its turns as one thread
    #[arg(long, conflicts_with_all = ["text", "memory_key", "supersedes", "attachments", "idempotency_key"])]
    episode: bool,
}

#[derive(clap::Args)]
pub struct Draft {
    /// The text, or `-` to read it from standard input
    text: Vec<String>,
    /// Where to put it [default: the key's one grant]
    #[arg(short, long)]
    workarea: Option<Name>,
    /// A short heading
    #[arg(long)]
    title: Option<String>,
    /// Whom or what it is about
    #[arg(long)]
    subject: Option<String>,
    /// Your name for a chain of versions; writing to it again supersedes
    #[arg(short = 'k', long, value_name = "NAME")]
    memory_key: Option<String>,
    /// A tag; repeat for more
    #[arg(short, long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    #[command(flatten)]
    metadata: parse::Metadata,
    /// Someone or something that it mentions; repeat for more
    #[arg(long = "entity", value_name = "ENTITY")]
    entities: Vec<String>,
    /// The conversation or document that it is part of
    #[arg(long)]
    thread: Option<String>,
    /// What sort of memory it is; `working` keeps it to you, unreviewed, until it expires
    #[arg(long, value_parser = parse::variant::<Tier>())]
    tier: Option<Tier>,
    /// How sure you are, from 0 to 1
    #[arg(long, value_parser = confidence)]
    confidence: Option<f64>,
    /// When it happened, as a date or in RFC 3339
    #[arg(long, value_name = "TIME")]
    occurred_at: Option<Timestamp>,
    /// When it became true
    #[arg(long, value_name = "TIME")]
    valid_from: Option<Timestamp>,
    /// When it stops being true
    #[arg(long, value_name = "TIME")]
    valid_until: Option<Timestamp>,
    /// A memory that it was concluded from; repeat for more
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    derives_from: Vec<MemoryId>,
    /// The promoted memory that it corrects, or your own held claim that it withdraws
    #[arg(long, value_name = "ID")]
    supersedes: Option<MemoryId>,
    /// A file to attach, of up to 64 MiB; repeat for more
    #[arg(short, long = "attach", value_name = "FILE")]
    attachments: Vec<PathBuf>,
    /// A class whose lifetime the workarea's policy sets
    #[arg(long, value_name = "CLASS")]
    retention: Option<Name>,
    /// Write it into this simulation, for its audience alone
    #[arg(long, value_name = "ID")]
    simulation: Option<SimulationId>,
    /// Your id for the task that it came from
    #[arg(long, value_name = "TEXT")]
    correlation_id: Option<String>,
    /// Your id for the step that caused it
    #[arg(long, value_name = "TEXT")]
    causation_id: Option<String>,
    /// Makes the command safe to repeat for 24 hours
    #[arg(long, value_name = "TEXT")]
    idempotency_key: Option<String>,
}

/// Checked here because JSON would carry `nan` and `inf` as null.
fn confidence(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or("a confidence is a number from 0 to 1")
}

pub async fn remember(app: &App, Remember { draft, kind, episode }: Remember) -> Result<()> {
    if !episode {
        return write(app, draft, kind).await;
    }
    let client = app.client(Role::Writer)?;
    episode::capture(app, &client, draft.into_claim(&client, String::new(), kind).await?).await
}

pub async fn learn(app: &App, draft: Draft) -> Result<()> {
    write(app, draft, Some(ontology::steering())).await
}

impl Draft {
    async fn into_claim(self, client: &Client, text: String, kind: Option<Name>) -> Result<NewMemory> {
        let (metadata, attachments) = (self.metadata.into_map()?, files::upload(client, &self.attachments).await?);
        Ok(NewMemory {
            attachments,
            retention: self.retention,
            simulation: self.simulation,
            workarea: self.workarea,
            text,
            title: self.title,
            subject: self.subject,
            key: self.memory_key,
            tags: self.tags,
            metadata,
            entities: self.entities,
            thread: self.thread,
            kind,
            tier: self.tier,
            confidence: self.confidence,
            occurred_at: self.occurred_at,
            valid_from: self.valid_from,
            valid_until: self.valid_until,
            derives_from: self.derives_from,
            supersedes: self.supersedes,
            correlation_id: self.correlation_id,
            causation_id: self.causation_id,
        })
    }
}

async fn write(app: &App, mut draft: Draft, kind: Option<Name>) -> Result<()> {
    ensure!(!draft.text.is_empty(), "Give the text, or `-` to read it from standard input.");
    let (mut client, once) = (app.client(Role::Writer)?, draft.idempotency_key.take());
    let text = if draft.text == ["-"] { input::text(limits::TEXT.most)? } else { draft.text.join(" ") };
    let memory = draft.into_claim(&client, text, kind).await?;
    if let Some(key) = &once {
        client = client.with_idempotency_key(key);
    }
    app.show(&client.remember(&memory).await?, |written| {
        out::line(written.id)?;
        match (written.duplicate, written.state) {
            (true, state) => {
                out::note(format_args!("Nothing was written: this memory exists, and is {}.", state.as_str()))
            }
            _ if memory.tier == Some(Tier::Working) => out::note("Noted. Only you can read it, until it expires."),
            (false, MemoryState::Held) => {
                out::note("Held. It can be recalled once someone else approves it in `oml review`.")
            }
            (false, MemoryState::Promoted) => {
                out::note("Self-signed. It is served unreviewed, to reads of exactly its workarea.")
            }
            (false, state) => out::note(format_args!("It is {}.", state.as_str())),
        }
        Ok(())
    })
}
