//! `oml wiki`: a workarea as a folder of Markdown pages.

mod export;
mod import;
mod page;

use std::path::PathBuf;

use anyhow::Result;
use oml_domain::Name;

use crate::app::App;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Write a page for each promoted memory, and remove those that are gone. A page that was edited is left alone
    Export(Args),
    /// Submit edited pages as corrections, and new ones as claims, all held for review
    Import(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// The wiki's folder
    dir: PathBuf,
    /// This workarea and those below it, and where new pages go [default: the key's one grant]
    #[arg(short, long)]
    workarea: Option<Name>,
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    match verb {
        Verb::Export(Args { dir, workarea }) => export::run(app, &dir, workarea).await,
        Verb::Import(Args { dir, workarea }) => import::run(app, &dir, workarea).await,
    }
}
