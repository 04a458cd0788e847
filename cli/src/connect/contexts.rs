//! Saved contexts: servers and their keys, in a file that only its owner can read.

use std::{collections::BTreeMap, fs, io, path::PathBuf};

use anyhow::{Context as _, Result, anyhow};
use oml_domain::Name;
use serde::{Deserialize, Serialize};

use crate::dev::Manifest;

/// The context that always exists and is never saved: the local `oml dev`.
pub const DEV: &str = "dev";

#[derive(Clone, Serialize, Deserialize)]
pub struct Context {
    pub url: String,
    pub key: String,
    /// Whether it is for the local `oml dev`, which it then follows to another port.
    pub is_dev: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Contexts {
    /// `None` stands for [`DEV`].
    pub current: Option<Name>,
    pub saved: BTreeMap<Name, Context>,
    /// The context of the agents in each repository that `oml init` has set up.
    pub repositories: BTreeMap<PathBuf, Name>,
}

const FILE: &str = "contexts.json";

fn folder() -> Option<PathBuf> {
    dirs::config_dir().map(|config| config.join("oml"))
}

impl Contexts {
    pub fn load() -> Result<Self> {
        let mut contexts = Self::read()?;
        for context in contexts.saved.values_mut().filter(|context| context.is_dev) {
            Manifest::find()?.into_iter().for_each(|manifest| context.url = manifest.url);
        }
        Ok(contexts)
    }

    fn read() -> Result<Self> {
        let Some(path) = folder().map(|folder| folder.join(FILE)) else { return Ok(Self::default()) };
        match fs::read(&path) {
            // Serde's message could quote a key.
            Ok(bytes) => serde_json::from_slice(&bytes)
                .map_err(|error| anyhow!("{} is damaged at line {}. Mend or delete it.", path.display(), error.line())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error).with_context(|| format!("Cannot read {}", path.display())),
        }
    }

    pub fn save(&self) -> Result<()> {
        let folder = folder().context("There is no folder for settings. Set HOME.")?;
        let replace = || -> Result<()> {
            fs::create_dir_all(&folder)?;
            // A temporary file has mode 0600 from its first byte, and keeps it when renamed.
            let file = tempfile::NamedTempFile::new_in(&folder)?;
            serde_json::to_writer_pretty(&file, self)?;
            file.as_file().sync_all()?;
            file.persist(folder.join(FILE))?;
            Ok(())
        };
        replace().with_context(|| format!("Cannot write {}", folder.join(FILE).display()))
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
