//! Saved contexts: servers and their keys, in a file that only its owner can read.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context as _, Result};
use oml_domain::Name;
use serde::{Deserialize, Serialize};

use crate::{
    dev::Manifest,
    private::{read_json, write_json},
};

/// The context that always exists and is never saved: the local `oml dev`.
pub const DEV: &str = "dev";

#[derive(Clone, Serialize, Deserialize)]
pub struct Context {
    pub url: String,
    pub key: String,
    /// The folder of the `oml dev` that it is for, which it then follows to another port.
    pub dev: Option<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Contexts {
    /// `None` stands for [`DEV`].
    pub current: Option<Name>,
    pub saved: BTreeMap<Name, Context>,
    /// The context of the agents in each repository that `oml init` has set up.
    pub repositories: BTreeMap<PathBuf, Name>,
}

fn path() -> Option<PathBuf> {
    dirs::config_dir().map(|config| config.join("oml/contexts.json"))
}

impl Contexts {
    pub fn load() -> Result<Self> {
        let mut contexts: Self = path().map_or(Ok(None), |path| read_json(&path))?.unwrap_or_default();
        for context in contexts.saved.values_mut() {
            if let Some(manifest) = context.dev.as_deref().map_or(Ok(None), Manifest::of)? {
                context.url = manifest.url;
            }
        }
        Ok(contexts)
    }

    pub fn save(&self) -> Result<()> {
        write_json(&path().context("There is no folder for settings. Set HOME.")?, self)
    }

    /// The agents' context of the repository that this command runs in.
    pub fn of_repository(&self) -> Option<(&Name, &Context)> {
        let name = std::env::current_dir().ok()?.ancestors().find_map(|folder| self.repositories.get(folder))?;
        self.saved.get_key_value(name)
    }

    /// The saved context of this name, or `None` for [`DEV`].
    pub fn get(&self, name: &Name) -> Result<Option<&Context>> {
        if name.as_str() == DEV {
            return Ok(None);
        }
        self.saved.get(name).map(Some).with_context(|| format!("There is no context `{name}`. See `oml context list`."))
    }
}
