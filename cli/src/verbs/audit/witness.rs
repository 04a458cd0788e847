//! `oml audit verify --witness`.

use std::fmt;

use anyhow::{Context, Result, ensure};
use oml_api::{
    ClientError,
    authority::ControlKey,
    checkpoint::{Checkpoint, Sizes},
    control::Witnessed,
    merkle::extends,
};
use oml_domain::Timestamp;
use serde::Serialize;

use crate::{app::App, connect::Role, dev::Manifest};

/// How far the witness vouches for a bundle's journal.
#[derive(Serialize)]
pub struct Agreement {
    entries: u64,
    of: u64,
    at: Timestamp,
}

impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The witness agrees with the first {} of its {} entries, as of {}.", self.entries, self.of, self.at)
    }
}

/// The cell gives the proof that joins the two checkpoints, but cannot make one for a journal that has forked.
pub async fn check(app: &App, key: Option<ControlKey>, ours: &Checkpoint) -> Result<Agreement> {
    let client = app.client(Role::Admin)?;
    let key = match key {
        Some(key) => key,
        None => {
            let local = Manifest::find()?.filter(|manifest| manifest.url == client.url());
            let local = local.context("--witness needs --control-key, the control plane's public key.")?;
            local.control_key.parse().map_err(anyhow::Error::msg)?
        }
    };
    let Witnessed { checkpoint: theirs, at } = key.open(&client.witnessed(ours.tenant).await?)?;
    ensure!(theirs.tenant == ours.tenant, "The witness has answered for another tenant.");
    let (old, new) = if ours.size <= theirs.size { (ours, &theirs) } else { (&theirs, ours) };
    let proof = match client.consistency(Sizes { from: old.size, to: new.size }).await {
        Err(ClientError::Refused(problem)) if problem.status == 422 => None,
        proof => Some(proof?),
    };
    ensure!(
        proof.is_some_and(|proof| extends((old.size, old.root), (new.size, new.root), &proof)),
        "The bundle's journal ({} entries) is not shown to be the one that the witness has seen ({} entries). One was cut short or rewritten.",
        ours.size,
        theirs.size
    );
    Ok(Agreement { entries: old.size, of: ours.size, at })
}
