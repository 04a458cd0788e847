//! `dev.json`: how to reach a running `oml dev`.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::files::home;
use crate::{
    connect::contexts::Contexts,
    private::{read_json, write_json},
};

const FILE: &str = "dev.json";
/// Names the folder of the `oml dev` that was started last.
const LAST: &str = "last-dev.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// Of the process that runs it all.
    pub pid: u32,
    pub url: String,
    pub tenant: String,
    pub workarea: String,
    pub keys: Keys,
    /// The control plane's public key.
    pub control_key: String,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Keys {
    pub operator: String,
    pub admin: String,
    pub dreamer: String,
    pub writer: String,
    pub reader: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Cell {
    pub name: String,
    /// A superuser's, for psql and pg_dump.
    pub database_url: String,
    /// The folder of the Delta tables.
    pub lake: PathBuf,
    /// The logins for running `oml-lakewriter` and `oml-reconciler` on it.
    pub lakewriter_url: String,
    pub reconciler_url: String,
}

impl Manifest {
    /// `$OML_DIR`, or else the folder of the `oml dev` that this repository's agents use, that this user started last, or
    /// would start.
    pub fn folder() -> anyhow::Result<Option<PathBuf>> {
        if let Some(folder) = std::env::var_os("OML_DIR") {
            return Ok(Some(folder.into()));
        }
        let agents = Contexts::load()?.of_repository().and_then(|(_, context)| context.dev.clone());
        if let Some(folder) = agents.filter(|folder| folder.exists()) {
            return Ok(Some(folder));
        }
        let Ok(home) = home() else { return Ok(None) };
        let last = read_json::<PathBuf>(&home.join(LAST))?.filter(|folder| folder.exists());
        Ok(Some(last.unwrap_or_else(|| home.join("dev"))))
    }

    pub fn find() -> anyhow::Result<Option<Self>> {
        Self::folder()?.map_or(Ok(None), |folder| Self::of(&folder))
    }

    pub fn of(folder: &Path) -> anyhow::Result<Option<Self>> {
        read_json(&folder.join(FILE))
    }

    pub(super) fn publish(&self, folder: &Path) -> anyhow::Result<()> {
        if let Err(error) = home().and_then(|home| write_json(&home.join(LAST), &folder)) {
            tracing::warn!("set OML_DIR for other `oml` commands to find this one: {error:#}");
        }
        write_json(&folder.join(FILE), self)
    }

    /// Removes the last run's, whose ports are no longer right.
    pub(super) fn withdraw(folder: &Path) -> io::Result<()> {
        match std::fs::remove_file(folder.join(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}
