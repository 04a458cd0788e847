//! Writing a file whole, and over no other.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// A file that only its owner can read, and that takes its name once it is whole.
pub fn draft_of(path: &Path) -> Result<NamedTempFile> {
    ensure!(!path.exists(), "{} exists already. Name another file.", path.display());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    NamedTempFile::new_in(folder).with_context(|| format!("Cannot write in {}", folder.display()))
}

pub fn keep(draft: NamedTempFile, path: &Path) -> Result<()> {
    draft.as_file().sync_all()?;
    draft.persist_noclobber(path).map(drop).with_context(|| format!("Cannot write {}", path.display()))
}
