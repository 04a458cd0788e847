//! `oml import`. Whatever it reads is held for review like any other claim.

mod archive;
mod documents;
mod records;
mod report;
mod turned_down;

use std::path::PathBuf;

use anyhow::{Context, Result};
use oml_api::workareas::Workarea;
use oml_domain::{Envelope, Name, Signer, ontology};
pub use report::Report;

use crate::{app::App, connect::Role, evidence};

#[derive(clap::Args)]
pub struct Args {
    /// Documents (Markdown, text, HTML, PDF, DOCX) or folders of them; CSV with a `text` column; JSON or JSON lines of our own, of mem0, of the MCP memory server or of LangGraph; archives from `oml export`
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Where to put them [default: the key's one grant]
    #[arg(short, long)]
    workarea: Option<Name>,
    /// Take only archives whose journal this key began, as `oml export` prints it
    #[arg(long, value_name = "PUBLIC_KEY", value_parser = evidence::signer)]
    signer: Option<Signer>,
    /// How to read a date such as 03/04/2026, if no other date in the file tells
    #[arg(long, value_name = "ORDER")]
    dates: Option<records::DateOrder>,
}

pub async fn run(app: &App, Args { paths, workarea, signer, dates }: Args) -> Result<()> {
    let client = app.client(Role::Writer)?;
    let (mut report, mut documents) = (Report::new(&client).await?, Vec::new());
    let workarea = match workarea {
        Some(name) => name,
        None => client.me().await?.home.context("Say where to import to, with --workarea.")?,
    };
    let workarea = client.workarea(&workarea).await?;
    for path in &paths {
        path.metadata().with_context(|| format!("Cannot open {}", path.display()))?;
    }
    for path in paths {
        if path.is_dir() {
            documents.extend(documents::find(&path, &mut report));
        } else if documents::is_document(&path) {
            documents.push(path);
        } else if let Some(format) = records::Format::of(&path) {
            if let Err(error) = records::import(&client, &workarea.name, &path, format, dates, &mut report).await {
                report.refuse(path.display(), error)?;
            }
        } else if let Err(error) = archive::import(&client, &workarea, &path, signer.as_ref(), &mut report).await {
            report.refuse(path.display(), error)?;
        }
    }
    documents::import(&client, &workarea.name, documents, &mut report).await?;
    report.finish(app)
}

/// A memory's own kind, or the nearest above it that a workarea knows.
pub fn known_kind(workarea: &Workarea, envelope: &Envelope) -> Option<Name> {
    envelope.kinds().find(|kind| workarea.kinds.contains_key(kind) || ontology::CORE.contains(&kind.as_str())).cloned()
}
