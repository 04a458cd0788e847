//! `oml review auto`: a model as a reviewer. It decides only what it is sure of and nothing has flagged.

mod judge;

use std::{collections::HashSet, num::NonZero, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, stream};
use oml_api::{
    Client, ClientError,
    attachments::Via,
    reviews::{NextReviews, Serve},
};
use oml_domain::{MemoryId, Name, ServeId, attachment::Reviewed, conflict::Likeness, review::Decision, text};
use serde::Serialize;
use serde_json::json;

use self::judge::{Judge, Leaning, Opinion, Way};
use crate::{app::App, out};

pub const RUBRIC: &str = include_str!("rubric.md");
const REASON_TOKENS: usize = 200;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("judge").required(true).args(["endpoint", "command", "print_rubric"]))]
pub struct Args {
    /// An OpenAI-compatible endpoint, such as http://127.0.0.1:11434/v1. It is sent the claims, and the key in OML_JUDGE_KEY
    #[arg(long, value_name = "URL", requires = "model")]
    pub(super) endpoint: Option<reqwest::Url>,
    /// Instead, a shell command that reads {"instructions", "case"} and prints {"decision", "reason"}
    #[arg(long, requires = "model")]
    pub(super) command: Option<String>,
    /// The model's name, which each verdict records
    #[arg(long)]
    pub(super) model: Option<String>,
    /// A file that says what to approve and reject [default: what --print-rubric prints]
    #[arg(long, value_name = "FILE")]
    pub(super) rubric: Option<PathBuf>,
    /// Print the default rubric, to edit a copy of it
    #[arg(long)]
    pub(super) print_rubric: bool,
    /// This workarea and those below it [default: all that the key reviews]
    #[arg(short, long)]
    pub(super) workarea: Option<Name>,
    /// Stop after this many claims [default: when none is left]
    #[arg(short = 'n', long)]
    pub(super) limit: Option<usize>,
    /// How many to ask about at once
    #[arg(long, default_value = "4")]
    pub(super) jobs: NonZero<u8>,
    /// Say what it would decide, and record nothing
    #[arg(long)]
    pub(super) dry_run: bool,
}

#[derive(Serialize)]
struct Ruling {
    id: MemoryId,
    /// Null if it is left for a person.
    decision: Option<Decision>,
    reason: String,
}

struct Crew<'a> {
    client: &'a Client,
    judge: Judge,
    dry_run: bool,
}

pub async fn run(app: &App, client: &Client, args: Args) -> Result<()> {
    ensure!(
        !client.me().await?.key.human,
        "This key is a person's, so the model's approval would count as a person's. Give it a key of its own:\n\
         export OML_KEY=$(oml key issue judge --role dreamer --grant root)"
    );
    let rubric = args
        .rubric
        .map(|file| std::fs::read_to_string(&file).with_context(|| format!("Cannot read {}", file.display())));
    let way = match (args.endpoint, args.command) {
        (Some(url), _) => Way::Endpoint { http: http(&url)?, url, key: std::env::var("OML_JUDGE_KEY").ok() },
        (None, Some(command)) => Way::Command(command),
        (None, None) => bail!("Give --endpoint or --command."),
    };
    let judge = Judge { way, model: args.model.unwrap_or_default(), rubric: rubric.unwrap_or(Ok(RUBRIC.to_owned()))? };
    let (crew, jobs) = (Crew { client, judge, dry_run: args.dry_run }, usize::from(args.jobs.get()));

    // What is left stays leased until the end, or it would be the next one served.
    let (mut leased, mut seen, mut rulings) = (HashSet::<ServeId>::new(), HashSet::new(), Vec::new());
    let work = async {
        while let room @ 1.. = args.limit.unwrap_or(usize::MAX) - seen.len()
            && let mut serves = client
                .next_reviews(&NextReviews { workarea: args.workarea.clone(), limit: Some(room.min(jobs).min(200)) })
                .await?
            && !serves.is_empty()
        {
            leased.extend(serves.iter().map(|serve| serve.serve_id));
            serves.retain(|serve| seen.insert(serve.memory.id));
            let mut failure = Ok(());
            for (serve, ruling) in serves
                .iter()
                .zip(stream::iter(&serves).map(|serve| crew.rule(serve)).buffered(jobs).collect::<Vec<_>>().await)
            {
                let Ok(ruling) = ruling.map_err(|error| failure = Err(error)) else { continue };
                if ruling.decision.is_some() && !args.dry_run {
                    leased.remove(&serve.serve_id);
                }
                if !app.json {
                    out::line(format_args!(
                        "{}  {:7}  {}",
                        ruling.id,
                        ruling.decision.as_ref().map_or("left".to_owned(), out::word),
                        ruling.reason
                    ))?;
                }
                rulings.push(ruling);
            }
            failure?;
        }
        anyhow::Ok(())
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        _ = tokio::signal::ctrl_c() => Ok(()),
    };
    super::release(client, &Vec::from_iter(leased)).await;
    if rulings.is_empty() && outcome.is_err() {
        return outcome;
    }
    app.list(rulings, super::NOTHING, |rulings| {
        let [approved, rejected, left] = [Some(Decision::Approve), Some(Decision::Reject), None]
            .map(|decision| rulings.iter().filter(|ruling| ruling.decision == decision).count());
        let recorded = if args.dry_run { " Nothing was recorded." } else { "" };
        out::line(format_args!("{approved} approved, {rejected} rejected, {left} left for a person.{recorded}"))
    })?;
    outcome
}

/// A local model is never reached through a proxy, and the claims follow no redirect.
fn http(url: &reqwest::Url) -> reqwest::Result<reqwest::Client> {
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    if url.scheme() == "http" { builder.no_proxy().tls_certs_only([]) } else { builder }.build()
}

/// Why a claim is not put to the model at all.
fn flag(Serve { memory, findings, extracts, similar, .. }: &Serve) -> Option<&'static str> {
    if !findings.is_empty() {
        Some("The scan has a finding.")
    } else if similar.iter().any(|other| other.likeness == Some(Likeness::Contradiction)) {
        Some("It seems to contradict a promoted memory.")
    } else if extracts.iter().any(|extract| extract.truncated)
        || memory.claim.attachments.iter().any(|file| file.reviewed != Reviewed::Text)
    {
        Some("The model would not see all of an attachment.")
    } else {
        None
    }
}

impl Crew<'_> {
    async fn rule(&self, serve: &Serve) -> Result<Ruling> {
        let leave = |reason: &str| Ok(Ruling { id: serve.memory.id, decision: None, reason: reason.to_owned() });
        if let Some(reason) = flag(serve) {
            return leave(reason);
        }
        let Serve { memory, replaces, lineage, similar, extracts, .. } = serve;
        let case = json!({"claim": memory, "attachments": extracts, "replaces": replaces, "sources": lineage, "similar": similar});
        let Some(Opinion { decision, reason }) = self.judge.ask(&case).await? else {
            return leave("The model gave no opinion in the form that was asked for.");
        };
        let reason = format!("Judged by {}: {}", self.judge.model, text::prefix_within(&reason, REASON_TOKENS));
        let decision = match decision {
            Leaning::Approve => Decision::Approve,
            Leaning::Reject => Decision::Reject,
            Leaning::Unsure => return leave(&reason),
        };
        match self.record(serve, decision, &reason).await {
            Ok(()) => Ok(Ruling { id: memory.id, decision: Some(decision), reason }),
            Err(ClientError::Refused(problem)) if problem.status != 401 && problem.status < 500 => {
                leave(&format!("Not recorded. {problem}"))
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn record(&self, serve: &Serve, decision: Decision, reason: &str) -> Result<(), ClientError> {
        if self.dry_run {
            return Ok(());
        }
        for file in &serve.memory.claim.attachments {
            let mut download = self.client.download(Via::Serve(serve.serve_id), file.digest).await?;
            while download.chunk().await?.is_some() {}
        }
        self.client.verdict(serve.verdict(decision, Some(reason.to_owned()))).await.map(drop)
    }
}
