//! A serve's attachments, saved where the reviewer can open them. They are unreviewed, so they go when the serve ends.

use std::{
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use oml_api::{Client, attachments::Via, reviews::Serve};
use oml_domain::ServeId;

use crate::{files, out};

/// Far longer than a serve lasts.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

fn desk() -> Option<PathBuf> {
    dirs::cache_dir().map(|cache| cache.join("oml").join("review"))
}

/// Fetches every attachment under the serve, which a verdict needs. The paths are in the order of the attachments.
pub async fn fetch(client: &Client, serve: &Serve) -> Result<Vec<PathBuf>> {
    let (attachments, mut paths) = (&serve.memory.claim.attachments, Vec::new());
    if attachments.is_empty() {
        return Ok(paths);
    }
    let desk = desk().context("There is no cache folder to save attachments in. Set HOME.")?;
    let folder = desk.join(serve.serve_id.to_string());
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    created.with_context(|| format!("Cannot create {}", folder.display()))?;
    for (file, number) in attachments.iter().zip(1..) {
        let response = client.download(Via::Serve(serve.serve_id), file.digest).await?;
        paths.push(files::save(response, &folder, &format!("{number}-{}", files::safe_name(&file.name))).await?);
    }
    Ok(paths)
}

pub fn clear(serve: ServeId) {
    desk().iter().for_each(|desk| remove(&desk.join(serve.to_string())));
}

/// Clears the files of serves that were left to expire.
pub fn sweep() {
    for entry in desk().and_then(|desk| desk.read_dir().ok()).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
        let is_ours = entry.file_name().to_string_lossy().parse::<ServeId>().is_ok();
        if is_ours && age.is_some_and(|age| age > ABANDONED_AFTER) {
            remove(&entry.path());
        }
    }
}

fn remove(folder: &Path) {
    if let Err(error) = std::fs::remove_dir_all(folder)
        && error.kind() != std::io::ErrorKind::NotFound
    {
        out::note(format_args!("Cannot remove {}: {error}.", folder.display()));
    }
}
