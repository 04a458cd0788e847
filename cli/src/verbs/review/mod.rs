//! `oml review`.

mod auto;
mod desk;
mod terminal;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use oml_api::{
    Client, ClientError,
    reviews::{NextReviews, Serve, ServeVerdict, Standing},
};
use oml_domain::{Code, Digest, MemoryState, Name, ServeId, review::Decision, scan::Finding};

use super::memory;
use crate::{
    app::App,
    connect::Role,
    failure, input,
    out::{self, Table},
};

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
    /// Have a model judge the held claims by a rubric, and leave to people what it is unsure of
    Auto(auto::Args),
    /// Lease the oldest held claims, fetch their attachments, and show each with the commands that judge it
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

/// A serve whose attachments have been fetched.
#[derive(serde::Serialize)]
struct Opened {
    #[serde(flatten)]
    serve: Serve,
    /// Where each attachment was saved, in their order.
    files: Vec<PathBuf>,
}

pub async fn run(app: &App, Args { verb, workarea }: Args) -> Result<()> {
    desk::sweep();
    let Some(verb) = verb else {
        ensure!(
            input::is_terminal() && !app.json,
            "`oml review` needs a terminal and has no --json. Use `oml review next`."
        );
        return terminal::run(&app.client(Role::Dreamer)?, workarea).await;
    };
    if let Verb::Auto(auto::Args { print_rubric: true, .. }) = verb {
        return auto::RUBRIC.lines().try_for_each(out::line);
    }
    let client = app.client(Role::Dreamer)?;
    let judge = async |Served { serve: serve_id, digest }, decision, reason| {
        let standing = client.verdict(ServeVerdict { serve_id, digest, decision, reason }).await?;
        desk::clear(serve_id);
        app.show(&standing, print_standing)
    };
    match verb {
        Verb::Auto(args) => {
            auto::run(app, &client, auto::Args { workarea: args.workarea.clone().or(workarea), ..args }).await
        }
        Verb::Next { workarea: named, limit } => {
            let serves = client.next_reviews(&NextReviews { workarea: named.or(workarea), limit: Some(limit) }).await?;
            app.list(open(&client, serves).await?, NOTHING, |serves| {
                print_with_commands(serves, &app.connection.command())
            })
        }
        Verb::Approve { served, reason } => judge(served, Decision::Approve, reason).await,
        Verb::Reject { served, reason } => judge(served, Decision::Reject, Some(reason)).await,
        Verb::Release { serve } => {
            desk::clear(serve);
            app.show(&client.release(serve).await?, |_| out::line(format_args!("Released {serve}.")))
        }
    }
}

/// Fetches the serves' attachments. If that fails, none of the serves is shown, so all are given back.
async fn open(client: &Client, serves: Vec<Serve>) -> Result<Vec<Opened>> {
    let ids: Vec<_> = serves.iter().map(|serve| serve.serve_id).collect();
    let mut opened = Vec::new();
    for serve in serves {
        match desk::fetch(client, &serve).await {
            Ok(files) => opened.push(Opened { serve, files }),
            Err(error) => {
                release(client, &ids).await;
                return Err(error);
            }
        }
    }
    Ok(opened)
}

/// Gives serves back, so that others need not wait for them to run out.
async fn release(client: &Client, serves: &[ServeId]) {
    serves.iter().copied().for_each(desk::clear);
    let releases =
        stream::iter(serves).map(|serve| client.release(*serve)).buffer_unordered(8).collect::<Vec<_>>().await;
    let has_lapsed =
        |error: &ClientError| matches!(error, ClientError::Refused(problem) if problem.code == Code::StaleServe);
    if let Some(error) = releases.into_iter().filter_map(Result::err).find(|error| !has_lapsed(error)) {
        out::note(format_args!(
            "What was not judged stays leased until its serve expires. {}",
            failure::explain(&error)
        ));
    }
}

fn print_with_commands(serves: &[Opened], oml: &str) -> Result<()> {
    for (number, Opened { serve, files }) in serves.iter().enumerate() {
        let Serve { serve_id, digest, expires_at, .. } = serve;
        if number > 0 {
            out::line("")?;
        }
        print_serve(serve, files)?;
        out::heading(format_args!("Before {}, run one of:", out::time(*expires_at)))?;
        out::line(format_args!("  {oml} review approve {serve_id} {digest}"))?;
        out::line(format_args!("  {oml} review reject {serve_id} {digest} --reason 'WHY'"))?;
        out::line(format_args!("  {oml} review release {serve_id}"))?;
    }
    Ok(())
}

/// All that was served. The pattern names every field, so that a new one cannot be kept from reviewers by oversight.
fn print_serve(serve: &Serve, files: &[PathBuf]) -> Result<()> {
    let Serve {
        memory,
        findings,
        extracts,
        replaces,
        lineage,
        similar,
        approvals,
        approvals_needed,
        serve_id: _,
        digest: _,
        expires_at: _,
    } = serve;
    out::heading(format_args!("Claim to review (approvals: {approvals} of {approvals_needed})"))?;
    memory::print_full(memory)?;
    for (file, path) in memory.claim.attachments.iter().zip(files) {
        out::line("")?;
        out::heading(format_args!("Attachment {}", file.name))?;
        out::line(format_args!("Saved as {}", path.display()))?;
        if let Some(extract) = extracts.iter().find(|extract| extract.digest == file.digest) {
            out::quote(extract.text.trim_end())?;
            if extract.truncated {
                out::line("This is only the start. Open the file for the rest.")?;
            }
        }
    }
    let related =
        replaces.iter().map(|old| ("Replaces", old)).chain(lineage.iter().map(|source| ("Derives from", source)));
    for (label, other) in related.chain(similar.iter().map(|one| (super::conflict::label(one.likeness), &one.memory))) {
        out::line("")?;
        memory::print_brief(label, other)?;
    }
    // Last, so that a long extract cannot scroll them out of sight.
    if !findings.is_empty() {
        out::line("")?;
        out::heading("The scan found")?;
        let mut table = Table::new(&["class", "rule", "where"]);
        for Finding { class, rule, field, at } in findings {
            table.row(&[&out::word(class), rule, &format_args!("{field}, at byte {at}")]);
        }
        table.print()?;
    }
    out::line("")
}

fn print_standing(standing @ Standing { id, state }: &Standing) -> Result<()> {
    match state {
        MemoryState::Held => out::line(format_args!("{id} has your approval, and is held until it has enough.")),
        _ => memory::print_standing(standing),
    }
}
