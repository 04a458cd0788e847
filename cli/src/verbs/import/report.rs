//! Writing many claims, and telling what became of each.

use std::{fmt::Display, sync::Arc};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use oml_api::{Client, ClientError, Outcome, memories::NewMemory};
use oml_domain::{MemoryId, limits};
use serde::Serialize;

use super::turned_down::TurnedDown;
use crate::{app::App, out};

#[derive(Default, Serialize)]
pub struct Report {
    #[serde(skip)]
    turned_down: Arc<TurnedDown>,
    /// The claims that are new.
    pub written: Vec<MemoryId>,
    /// How many were there already.
    pub unchanged: usize,
    /// How many files of a folder are of no format that is read.
    pub ignored: usize,
    refused: Vec<Refused>,
}

#[derive(Serialize)]
struct Refused {
    source: String,
    reason: String,
}

/// It is drawn only on a terminal.
pub fn progress(count: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {pos} of {len}, {eta} left")?;
    Ok(ProgressBar::new(count as u64).with_style(style).with_finish(ProgressFinish::AndClear))
}

impl Report {
    pub async fn new(client: &Client) -> Result<Self> {
        Ok(Self { turned_down: TurnedDown::load(client).await?.into(), ..Self::default() })
    }

    pub fn turned_down(&self) -> Arc<TurnedDown> {
        self.turned_down.clone()
    }

    /// Notes what is wrong with one source. A fault of the key or the server would meet all the rest too, and ends the run.
    pub fn refuse(&mut self, source: impl Display, why: anyhow::Error) -> Result<()> {
        match why.downcast_ref() {
            Some(ClientError::Refused(problem))
                if ![401, 403, 429].contains(&problem.status) && problem.status < 500 => {}
            Some(_) => return Err(why),
            None => {}
        }
        self.refused.push(Refused { source: source.to_string(), reason: format!("{why:#}") });
        Ok(())
    }

    /// Writes claims in batches, each with where it comes from. Gives the id of each that was not refused.
    pub async fn submit(&mut self, client: &Client, claims: Vec<(String, NewMemory)>) -> Result<Vec<Option<MemoryId>>> {
        let earlier: Vec<_> = claims.iter().map(|(_, claim)| self.turned_down.find(claim)).collect();
        let (sources, claims): (Vec<_>, Vec<_>) =
            claims.into_iter().zip(&earlier).filter_map(|(claim, earlier)| earlier.is_none().then_some(claim)).unzip();
        self.unchanged += earlier.len() - claims.len();
        let (progress, mut ids) = (progress(claims.len())?, Vec::new());
        while ids.len() < claims.len() {
            let (rest, mut bytes) = (&claims[ids.len()..], 0);
            let fitting = rest.iter().take(limits::BATCH.most).take_while(|claim| {
                bytes += serde_json::to_vec(claim).map_or(0, |json| json.len());
                bytes < BATCH_BYTES
            });
            let batch = &rest[..fitting.count().max(1)];
            let mut results = client.remember_all(batch).await?.results.into_iter();
            for source in &sources[ids.len()..][..batch.len()] {
                match results.next() {
                    Some(Outcome::Done(written)) => {
                        self.count(written.id, written.duplicate);
                        ids.push(Some(written.id));
                    }
                    Some(Outcome::Refused { error }) => {
                        self.refused.push(Refused { source: source.clone(), reason: error.detail });
                        ids.push(None);
                    }
                    None => bail!("The server answered only a part of a batch."),
                }
            }
            progress.inc(batch.len() as u64);
        }
        let mut ids = ids.into_iter();
        Ok(earlier.into_iter().map(|earlier| earlier.or_else(|| ids.next().flatten())).collect())
    }

    pub fn count(&mut self, id: MemoryId, is_duplicate: bool) {
        if is_duplicate { self.unchanged += 1 } else { self.written.push(id) }
    }

    /// Prints it, and fails if anything was refused.
    pub fn finish(self, app: &App) -> Result<()> {
        app.show(&self, |Self { written, unchanged, ignored, refused, .. }| {
            refused.iter().for_each(|Refused { source, reason }| out::note(format_args!("{source}: {reason}")));
            let ignored = if *ignored > 0 { format!(", {ignored} of other formats") } else { String::new() };
            out::line(format_args!(
                "{} written, {unchanged} unchanged, {} refused{ignored}.",
                written.len(),
                refused.len()
            ))
        })?;
        match self.refused.len() {
            0 => Ok(()),
            count => bail!("{count} could not be written. All else was, and running this again doubles nothing."),
        }
    }
}

/// Well within what a request may have.
const BATCH_BYTES: usize = 8 << 20;
