//! What every download shares: the cache folder, file locks and the HTTP client.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::progress;

/// The user's cache folder for this program. It may not exist yet.
pub fn folder() -> Result<PathBuf> {
    Ok(dirs::cache_dir().context("this user has no cache folder: set HOME or XDG_CACHE_HOME")?.join("oml"))
}

/// Waits until no other process is fetching `what`. The lock ends with the returned file, or with this process.
pub async fn lock(path: &Path, what: &str) -> Result<File> {
    let file = File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
    if !lock_within(&file, Duration::ZERO).await? {
        progress::say(&format!("Waiting for another download of {what}"));
        lock_within(&file, Duration::MAX).await?;
    }
    Ok(file)
}

/// Whether the lock was had in time. It polls, because a blocked thread could not be cancelled.
pub async fn lock_within(file: &File, patience: Duration) -> io::Result<bool> {
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if began.elapsed() >= patience => return Ok(false),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}

/// Removes what an interrupted attempt left behind, if anything.
pub fn clear(folder: &Path) -> Result<()> {
    match std::fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", folder.display())),
    }
}

/// A client that gives up on a stalled transfer, but not on a slow one.
pub fn client() -> Result<reqwest::Client> {
    reqwest::Client::builder()
        .user_agent(concat!("oml/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(Duration::from_secs(120))
        .build()
        .context("cannot set up an HTTPS client")
}
