//! Writing many claims, and telling what became of each.

use std::{collections::HashSet, fmt::Display, sync::Arc};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use oml_api::{
    Client, ClientError, Outcome, Paging,
    memories::{NewMemory, WorkQuery},
};
use oml_domain::{MemoryId, MemoryState, Name, limits};
use serde::Serialize;

use crate::{app::App, out, pages};

#[derive(Default, Serialize)]
pub struct Report {
    /// What this principal has written that was rejected or demoted, and so is not submitted again.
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

#[derive(Default)]
pub struct TurnedDown(HashSet<(Option<Name>, String)>);

/// All that tells one imported claim from another.
fn gist(claim: &NewMemory) -> String {
    let NewMemory { text, title, key, thread, tags, entities, metadata, attachments, .. } = claim;
    let mut gist = serde_json::json!([text, title, key, thread, tags, entities, metadata, attachments]);
    gist.sort_all_objects();
    oml_domain::claim::nfc(gist.to_string())
}

impl TurnedDown {
    pub fn has(&self, claim: &NewMemory) -> bool {
        !self.0.is_empty() && self.0.contains(&(claim.workarea.clone(), gist(claim)))
    }
}

impl Report {
    pub async fn new(client: &Client) -> Result<Self> {
        let mut turned_down = HashSet::new();
        for state in [MemoryState::Rejected, MemoryState::Demoted].map(Some) {
            let page = async |Paging { cursor, limit }| {
                client.my_work(&WorkQuery { state, cursor, limit, ..WorkQuery::default() }).await
            };
            for own in pages::all(None, page).await? {
                let gist = gist(&NewMemory::copy_of(own.claim, own.envelope));
                turned_down.extend([(Some(own.workarea), gist.clone()), (None, gist)]);
            }
        }
        Ok(Self { turned_down: TurnedDown(turned_down).into(), ..Self::default() })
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
        let is_new: Vec<_> = claims.iter().map(|(_, claim)| !self.turned_down.has(claim)).collect();
        let (sources, claims): (Vec<_>, Vec<_>) =
            claims.into_iter().zip(&is_new).filter_map(|(claim, is_new)| is_new.then_some(claim)).unzip();
        self.unchanged += is_new.len() - claims.len();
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
        Ok(is_new.into_iter().map(|is_new| if is_new { ids.next().flatten() } else { None }).collect())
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
