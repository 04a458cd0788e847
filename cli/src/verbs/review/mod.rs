//! `oml review`.

mod sitting;

use anyhow::{Result, ensure};
use oml_api::reviews::{NextReviews, Serve, ServeVerdict, Standing};
use oml_domain::{Digest, MemoryState, Name, ServeId, review::Decision};

use super::memory;
use crate::{app::App, connect::Role, input, out};

const NOTHING: &str = "Nothing awaits your review.";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// Review this workarea and those below it [default: all that the key reviews]
    #[arg(short, long)]
    workarea: Option<Name>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Lease the oldest held claims, and show each with the commands that judge it
    Next {
        /// This workarea and those below it [default: all that the key reviews]
        #[arg(short, long)]
        workarea: Option<Name>,
        /// How many, up to 200
        #[arg(short = 'n', long, default_value_t = 1)]
        limit: usize,
    },
    /// Approve a claim that was served to you
    Approve {
        #[command(flatten)]
        served: Served,
        /// A remark for its history
        #[arg(long)]
        reason: Option<String>,
    },
    /// Reject a claim that was served to you
    Reject {
        #[command(flatten)]
        served: Served,
        /// Why; the author sees it
        #[arg(long)]
        reason: String,
    },
    /// Give a serve back without a verdict, so that the claim can be served again at once
    Release {
        /// The serve's id, from `oml review next`
        serve: ServeId,
    },
}

#[derive(clap::Args)]
struct Served {
    /// The serve's id, from `oml review next`
    serve: ServeId,
    /// The digest that came with it
    digest: Digest,
}

pub async fn run(app: &App, Args { verb, workarea }: Args) -> Result<()> {
    let Some(verb) = verb else {
        ensure!(
            input::is_terminal() && !app.json,
            "`oml review` asks questions, so it needs a terminal and has no --json. Use `oml review next`."
        );
        return sitting::run(&app.client(Role::Dreamer)?, workarea).await;
    };
    let client = app.client(Role::Dreamer)?;
    let judge = async |Served { serve: serve_id, digest }, decision, reason| {
        app.show(&client.verdict(ServeVerdict { serve_id, digest, decision, reason }).await?, print_standing)
    };
    match verb {
        Verb::Next { workarea: named, limit } => {
            let serves = client.next_reviews(&NextReviews { workarea: named.or(workarea), limit: Some(limit) }).await?;
            app.list(serves, NOTHING, |serves| print_with_commands(serves, &app.connection.command()))
        }
        Verb::Approve { served, reason } => judge(served, Decision::Approve, reason).await,
        Verb::Reject { served, reason } => judge(served, Decision::Reject, Some(reason)).await,
        Verb::Release { serve } => {
            app.show(&client.release(serve).await?, |_| out::line(format_args!("Released {serve}.")))
        }
    }
}

fn print_with_commands(serves: &[Serve], oml: &str) -> Result<()> {
    for (number, serve @ Serve { serve_id, digest, expires_at, .. }) in serves.iter().enumerate() {
        if number > 0 {
            out::line("")?;
        }
        print_serve(serve)?;
        out::heading(format_args!("Before {}, run one of:", out::time(*expires_at)))?;
        out::line(format_args!("  {oml} review approve {serve_id} {digest}"))?;
        out::line(format_args!("  {oml} review reject {serve_id} {digest} --reason 'WHY'"))?;
        out::line(format_args!("  {oml} review release {serve_id}"))?;
    }
    Ok(())
}

/// All that was served. The pattern names every field, so that a new one cannot be kept from reviewers by oversight.
fn print_serve(serve: &Serve) -> Result<()> {
    let Serve {
        memory,
        replaces,
        lineage,
        similar,
        approvals,
        approvals_needed,
        serve_id: _,
        digest: _,
        expires_at: _,
        ..
    } = serve;
    out::heading(format_args!("Claim to review (approvals: {approvals} of {approvals_needed})"))?;
    memory::print_full(memory)?;
    for (label, others) in [("Replaces", replaces.as_slice()), ("Derives from", lineage), ("Similar", similar)] {
        for other in others {
            out::line("")?;
            memory::print_brief(label, other)?;
        }
    }
    out::line("")
}

fn print_standing(Standing { id, state }: &Standing) -> Result<()> {
    match state {
        MemoryState::Held => out::line(format_args!("{id} has your approval, and is held until it has enough.")),
        state => out::line(format_args!("{id} is {}.", state.as_str())),
    }
}
