//! The verbs, a module to each noun.

mod attachment;
mod audit;
mod brief;
mod cell;
mod conflict;
mod context;
mod control;
mod demote;
mod doctor;
mod episode;
mod erase;
mod export;
mod graph;
mod import;
mod init;
mod key;
mod mcp;
mod memory;
mod models;
mod plan;
mod policy;
mod proposal;
mod recall;
mod remember;
mod review;
mod simulation;
mod status;
mod tenant;
mod webhook;
mod wiki;
mod workarea;

use std::path::PathBuf;

use anyhow::Result;
use clap::CommandFactory;

use crate::{Cli, app::App, dev, out};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Run the whole service on this machine
    Dev(Box<dev::Args>),
    /// Set up a repository's agents: a workarea, a key, and their clients' settings
    Init(init::Args),
    /// Write a claim, to be recalled once it is reviewed
    Remember(remember::Remember),
    /// Write a standing instruction, which leads every recall once it is reviewed
    Learn(remember::Draft),
    /// Search the promoted memories
    Recall(recall::Args),
    /// Show the steering and a line for each memory, to start a task with
    Brief(brief::Args),
    /// Show one memory, with its history
    Get(memory::Get),
    /// List, trace, settle, consolidate, dispute, demote, move or erase memories
    #[command(subcommand)]
    Memory(memory::Verb),
    /// Hold documents, tables, or another store's export, for review
    Import(import::Args),
    /// Write a workarea's promoted memories, files and evidence to an archive
    Export(export::Args),
    /// Keep a workarea as Markdown pages, and submit people's edits
    #[command(subcommand)]
    Wiki(wiki::Verb),
    /// Approve or reject held claims; with no command, one by one at the terminal
    Review(review::Args),
    /// Decide on acts that wait for a second identity
    #[command(subcommand)]
    Proposal(proposal::Verb),
    /// Open and end simulations
    #[command(subcommand)]
    Simulation(simulation::Verb),
    /// Manage the tree of workareas
    #[command(subcommand)]
    Workarea(workarea::Verb),
    /// Manage API keys
    #[command(subcommand)]
    Key(key::Verb),
    /// Export and verify evidence, and trace what a memory has touched
    #[command(subcommand)]
    Audit(audit::Verb),
    /// Have the journal sent to a URL as it grows
    #[command(subcommand)]
    Webhook(webhook::Verb),
    /// Manage tenants
    #[command(subcommand)]
    Tenant(tenant::Verb),
    /// Manage cells
    #[command(subcommand)]
    Cell(cell::Verb),
    /// Manage the control plane's nodes
    #[command(subcommand)]
    Control(control::Verb),
    /// Show the tenant's journal position and backlogs
    Status,
    /// Find what is wrong, and say how to fix it
    Doctor,
    /// Show the server and the key in use
    Whoami,
    /// Save servers and their keys, and switch between them
    #[command(subcommand)]
    Context(context::Verb),
    /// Serve MCP on standard input and output, for clients that cannot use HTTP
    Mcp,
    /// Put the embedder and the reranker in a folder, for servers to load
    Models { folder: PathBuf },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// The child process in which `oml dev` parses a file
    #[command(hide = true)]
    Extract(oml_cell::ExtractArgs),
}

impl Verb {
    pub async fn run(self, app: &App) -> Result<()> {
        match self {
            Self::Dev(args) => dev::run(*args).await,
            Self::Init(args) => init::run(app, args).await,
            Self::Remember(args) => remember::remember(app, args).await,
            Self::Learn(draft) => remember::learn(app, draft).await,
            Self::Recall(args) => recall::run(app, args).await,
            Self::Brief(args) => brief::run(app, args).await,
            Self::Import(args) => import::run(app, args).await,
            Self::Export(args) => export::run(app, args).await,
            Self::Wiki(verb) => wiki::run(app, verb).await,
            Self::Get(args) => memory::get(app, args).await,
            Self::Memory(verb) => memory::run(app, verb).await,
            Self::Review(args) => review::run(app, args).await,
            Self::Proposal(verb) => proposal::run(app, verb).await,
            Self::Simulation(verb) => simulation::run(app, verb).await,
            Self::Workarea(verb) => workarea::run(app, verb).await,
            Self::Key(verb) => key::run(app, verb).await,
            Self::Audit(verb) => audit::run(app, verb).await,
            Self::Webhook(verb) => webhook::run(app, verb).await,
            Self::Tenant(verb) => tenant::run(app, verb).await,
            Self::Cell(verb) => cell::run(app, verb).await,
            Self::Control(verb) => control::run(app, verb).await,
            Self::Status => status::status(app).await,
            Self::Doctor => doctor::run(app).await,
            Self::Models { folder } => models::run(&folder).await,
            Self::Whoami => status::whoami(app).await,
            Self::Context(verb) => context::run(app, verb),
            Self::Mcp => mcp::run(app).await,
            Self::Completions { shell } => completions(shell),
            Self::Extract(_) => unreachable!("it runs before there is a runtime"),
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if a write fails, so it does not get stdout.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "oml", &mut script);
    String::from_utf8(script)?.lines().try_for_each(|line| out::line(line.replace('\t', " ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_options_clash() {
        Cli::command().debug_assert();
    }
}
