//! `oml audit`.

mod bundle;
mod exposure;
mod report;
mod reviewers;
mod witness;

use anyhow::Result;
use oml_api::bundle::NewDisclosure;

use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Write a bundle of evidence, and a report of it for people
    Export(bundle::ExportArgs),
    /// Check a bundle; it needs no server, unless the witness is asked too
    Verify(bundle::VerifyArgs),
    /// Propose that a subject's unpromoted text may be exported
    Disclose {
        subject: String,
        /// Why; it is kept after the subject is dropped, so do not name the person
        #[arg(long)]
        reason: String,
    },
    /// Show the keys that sign the journal, oldest first
    Signers,
    /// Print a signed checkpoint of the journal
    Checkpoint,
    /// List what derives from a memory, who read any of it, and what they wrote afterwards
    Exposure(exposure::Args),
    /// Show each reviewer's approval rate, and the pairs who approve each other's claims
    Reviewers(reviewers::Args),
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    match verb {
        Verb::Export(args) => bundle::export(app, args).await,
        Verb::Verify(args) => bundle::verify(app, args).await,
        Verb::Exposure(args) => exposure::run(app, args).await,
        Verb::Reviewers(args) => reviewers::run(app, args).await,
        Verb::Disclose { subject, reason } => {
            let proposal = app.client(Role::Admin)?.propose_disclosure(&NewDisclosure { subject, reason }).await?;
            app.show(&proposal, |proposal| {
                out::note("Once a dreamer or another admin ratifies it, give it to `oml audit export --disclosure`.");
                out::line(proposal.id)
            })
        }
        Verb::Signers => app.list(app.client(Role::Admin)?.signers().await?, "No signers.", |signers| {
            let mut table = Table::new(&["id", "public key"]);
            signers.iter().for_each(|signer| table.row(&[&signer.id, &signer.public_key]));
            table.print()
        }),
        Verb::Checkpoint => {
            let checkpoint = app.client(Role::Admin)?.checkpoint().await?;
            app.show(&checkpoint, |checkpoint| checkpoint.note.lines().try_for_each(out::line))
        }
    }
}
