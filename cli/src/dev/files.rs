//! The folder that `oml dev` keeps everything in.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use oml_api::{
    ApiKey,
    authority::{Authority, ControlKey},
    crypto::random,
};
use serde::{Deserialize, Serialize};

use super::manifest::Keys;
use crate::private::{read_json, write_json};

const SECRETS: &str = "secrets.json";
const VERSION: u32 = 1;

/// What must outlast a restart, and cannot be read back from the services.
#[derive(Serialize, Deserialize)]
pub struct Secrets {
    pub version: u32,
    /// Tells this folder's databases and logins from those of another on the same server.
    pub id: String,
    pub operator: String,
    pub cluster_token: String,
    pub control_secret: String,
    pub database_password: String,
    /// Kept as soon as it is issued, before the other keys are.
    pub demo_admin: Option<String>,
    pub demo_keys: Option<Keys>,
}

impl Secrets {
    pub fn generate() -> Self {
        let token = || hex::encode(random::<24>());
        Self {
            version: VERSION,
            id: hex::encode(random::<4>()),
            operator: ApiKey::generate(None).expose().to_owned(),
            cluster_token: token(),
            control_secret: token(),
            database_password: token(),
            demo_admin: None,
            demo_keys: None,
        }
    }

    pub fn control_key(&self) -> ControlKey {
        Authority::new(&self.control_secret).public_key()
    }

    /// For a control plane of one voter, with its store in `folder`.
    pub fn control(&self, folder: &Path) -> anyhow::Result<oml_control::Config> {
        let operator: ApiKey = self.operator.parse()?;
        Ok(oml_control::Config {
            dir: folder.join("control"),
            cluster_token: self.cluster_token.clone(),
            control_secret: self.control_secret.clone(),
            operator: Some((operator.id(), operator.hash())),
            peers: Vec::new(),
        })
    }
}

pub struct Folder {
    path: PathBuf,
    pub secrets: Secrets,
    _lock: File,
}

/// Where the user's own `oml dev` data goes.
pub fn home() -> anyhow::Result<PathBuf> {
    Ok(dirs::data_local_dir().context("this user has no home folder. Give --dir")?.join("oml"))
}

impl Folder {
    /// Opens or creates the folder, for this process alone.
    pub fn claim(path: Option<PathBuf>) -> anyhow::Result<Self> {
        let path = std::path::absolute(path.map_or_else(|| home().map(|home| home.join("dev")), Ok)?)?;
        let lock = fs::create_dir_all(&path).and_then(|()| File::create(path.join("lock")));
        let lock = lock.with_context(|| format!("cannot write to {}", path.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("`oml dev` is running on {} already. Stop it, or give another --dir", path.display())
            }
            locked => locked?,
        }
        let secrets = read_json(&path.join(SECRETS))?.unwrap_or_else(Secrets::generate);
        ensure!(secrets.version == VERSION, "{} is of a later `oml`. Upgrade this one", path.display());
        let folder = Self { path, secrets, _lock: lock };
        folder.save()?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn save(&self) -> anyhow::Result<()> {
        write_json(&self.path.join(SECRETS), &self.secrets)
    }
}
