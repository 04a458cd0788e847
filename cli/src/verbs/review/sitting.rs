//! Reviewing at the terminal, one claim at a time.

use anyhow::Result;
use futures::future::join_all;
use oml_api::{
    Client, ClientError,
    reviews::{NextReviews, Serve},
};
use oml_domain::{Code, Name, ServeId, review::Decision};
use tokio::signal::ctrl_c;

use super::{NOTHING, desk, print_serve, print_standing};
use crate::{failure, input, out};

enum Choice {
    Judge(Decision, Option<String>),
    Skip,
    Quit,
}

struct Sitting<'a> {
    client: &'a Client,
    input: input::Lines,
    /// A skipped claim stays leased until the end, or it would be the next one served.
    unjudged: Vec<ServeId>,
    approved: usize,
    rejected: usize,
}

pub async fn run(client: &Client, workarea: Option<Name>) -> Result<()> {
    let mut sitting = Sitting { client, input: input::lines(), unjudged: Vec::new(), approved: 0, rejected: 0 };
    let outcome = tokio::select! {
        outcome = sitting.work(workarea) => outcome,
        _ = ctrl_c() => out::line(""),
    };
    tokio::select! {
        () = sitting.close() => {}
        _ = ctrl_c() => {}
    }
    outcome
}

impl Sitting<'_> {
    async fn work(&mut self, workarea: Option<Name>) -> Result<()> {
        let request = NextReviews { workarea, limit: Some(1) };
        while let Some(serve) = self.client.next_reviews(&request).await?.pop() {
            self.unjudged.push(serve.serve_id);
            let files = desk::fetch(self.client, &serve).await?;
            // What was typed before a claim was shown is no verdict on it.
            while self.input.try_recv().is_ok() {}
            print_serve(&serve, &files)?;
            loop {
                match self.choose().await {
                    Choice::Quit => return Ok(()),
                    Choice::Skip => break,
                    Choice::Judge(decision, reason) => {
                        if self.judge(&serve, decision, reason).await? {
                            desk::clear(serve.serve_id);
                            self.unjudged.pop();
                            break;
                        }
                    }
                }
            }
            out::line("")?;
        }
        out::note(if self.unjudged.is_empty() { NOTHING } else { "Only what you skipped is left." });
        Ok(())
    }

    async fn choose(&mut self) -> Choice {
        loop {
            let Some(answer) = self.ask("[a]pprove, [r]eject, [s]kip or [q]uit?").await else { return Choice::Quit };
            match answer.to_lowercase().as_str() {
                "a" | "approve" => return Choice::Judge(Decision::Approve, None),
                "r" | "reject" => match self.ask("Reason, for the author (none to go back):").await {
                    None => return Choice::Quit,
                    Some(reason) if reason.is_empty() => {}
                    reason => return Choice::Judge(Decision::Reject, reason),
                },
                "s" | "skip" => return Choice::Skip,
                "q" | "quit" => return Choice::Quit,
                _ => {}
            }
        }
    }

    /// `None` at the end of input.
    async fn ask(&mut self, question: &str) -> Option<String> {
        out::prompt(question);
        let answer = self.input.recv().await;
        if answer.is_none() {
            out::note("");
        }
        answer.map(|line| String::from_utf8_lossy(&line).trim().to_owned())
    }

    /// Whether the serve is spent. After any other refusal it is still live, and the reviewer may choose again.
    async fn judge(&mut self, serve: &Serve, decision: Decision, reason: Option<String>) -> Result<bool> {
        match self.client.verdict(serve.verdict(decision, reason)).await {
            Ok(standing) => {
                match decision {
                    Decision::Approve => self.approved += 1,
                    Decision::Reject => self.rejected += 1,
                }
                print_standing(&standing).map(|()| true)
            }
            Err(ClientError::Refused(problem)) if problem.code != Code::BadKey => {
                out::note(format_args!("Not recorded. {problem}"));
                Ok(problem.code == Code::StaleServe)
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn close(&self) {
        let Self { client, unjudged, approved, rejected, .. } = self;
        unjudged.iter().copied().for_each(desk::clear);
        let releases = join_all(unjudged.iter().map(|serve| client.release(*serve))).await;
        let lapsed =
            |error: &ClientError| matches!(error, ClientError::Refused(problem) if problem.code == Code::StaleServe);
        if let Some(error) = releases.into_iter().filter_map(Result::err).find(|error| !lapsed(error)) {
            out::note(format_args!(
                "What you did not judge stays leased until its serve expires. {}",
                failure::explain(&error)
            ));
        }
        if approved + rejected + unjudged.len() > 0 {
            out::note(format_args!("{approved} approved, {rejected} rejected, {} left for later.", unjudged.len()));
        }
    }
}
