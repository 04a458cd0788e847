//! The command line of Open Memory Lab: an HTTP client, and `oml dev`, which runs the services that it calls.

// Whatever a server sends reaches the terminal through `out` alone.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod app;
mod connect;
pub mod dev;
mod evidence;
mod examples;
mod failure;
mod files;
mod input;
mod out;
mod pages;
mod parse;
mod private;
mod verbs;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use tokio::runtime::Builder;

use crate::{app::App, verbs::Verb};

/// Reviewed memory for agents: one remembers, another reviews, all recall.
#[derive(Parser)]
#[command(name = "oml", version, max_term_width = 110, after_help = "To begin, run `oml dev` in another terminal.")]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    app: App,
}

/// Carries out this process's command line.
pub fn run() -> ExitCode {
    let Cli { verb, app } =
        Cli::from_arg_matches(&examples::shown_in(Cli::command()).get_matches()).unwrap_or_else(|error| error.exit());
    if let Verb::Extract(args) = verb {
        return oml_cell::extract(args);
    }
    // Starting worker threads would be a good part of a short command's time.
    let mut builder =
        if matches!(verb, Verb::Dev(_)) { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    let runtime = builder.enable_all().build().map_err(anyhow::Error::from);
    match runtime.and_then(|runtime| runtime.block_on(verb.run(&app))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => failure::report(&app, &error),
    }
}
