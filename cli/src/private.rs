//! JSON files that hold keys.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result, anyhow};
use serde::{Serialize, de::DeserializeOwned};

/// `None` if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        // Serde's message could quote a key.
        Ok(json) => serde_json::from_slice(&json)
            .map(Some)
            .map_err(|error| anyhow!("{} is damaged at line {}.", path.display(), error.line())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("Cannot read {}", path.display())),
    }
}

/// Replaces a file whole and durably, readable by its owner alone.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        let folder = path.parent().context("it is in no folder")?;
        fs::create_dir_all(folder)?;
        // A temporary file has mode 0600 from its first byte, and keeps it when renamed.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", serde_json::to_string_pretty(value)?)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        anyhow::Ok(File::open(folder)?.sync_all()?)
    };
    write().with_context(|| format!("Cannot write {}", path.display()))
}
