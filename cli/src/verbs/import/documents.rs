//! Files as documents: one memory for each, whose key is its path.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use oml_api::{
    Client,
    attachments::Cited,
    memories::{MemoryQuery, NewMemory, Written},
};
use oml_domain::{Name, ontology};
use walkdir::WalkDir;

use super::{Report, report::progress, turned_down::TurnedDown};
use crate::files;

const EXTENSIONS: [&str; 8] = ["md", "markdown", "txt", "text", "html", "htm", "pdf", "docx"];
const AT_ONCE: usize = 4;

pub fn is_document(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// It follows no link out of the folder, and passes over what is hidden and the lock files of Word.
pub fn find(folder: &Path, report: &mut Report) -> Vec<PathBuf> {
    let is_hidden = |name: &str| name.starts_with('.') || name.starts_with("~$");
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    let mut found = Vec::new();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(&entry.file_name().to_string_lossy())) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_document(entry.path()) => found.push(entry.into_path()),
            Ok(entry) => report.ignored += usize::from(!entry.path().is_dir()),
            // Importing it says what is wrong.
            Err(error) => found.extend(error.path().map(Path::to_owned)),
        }
    }
    found
}

/// The same from any folder, and in any clone of a git repository that keeps its name.
fn name_of(path: &Path) -> Result<String> {
    let path = path.canonicalize().with_context(|| format!("Cannot open {}", path.display()))?;
    let above = crate::files::repository_of(&path).and_then(Path::parent);
    Ok(above.and_then(|above| path.strip_prefix(above).ok()).unwrap_or(&path).to_string_lossy().into_owned())
}

pub async fn import(client: &Client, workarea: &Name, paths: Vec<PathBuf>, report: &mut Report) -> Result<()> {
    let (progress, turned_down) = (progress(paths.len())?, report.turned_down());
    let mut imports = stream::iter(&paths)
        .map(async |path| (path, one(client, workarea, path, &turned_down).await))
        .buffered(AT_ONCE);
    while let Some((path, outcome)) = imports.next().await {
        match outcome {
            Ok(Some(written)) => report.count(written.id, written.duplicate),
            Ok(None) => report.unchanged += 1,
            Err(error) => report.refuse(path.display(), error)?,
        }
        progress.inc(1);
    }
    Ok(())
}

/// `None` if it is as it was when it was last imported, whatever reviewers made of that.
async fn one(client: &Client, workarea: &Name, path: &Path, turned_down: &TurnedDown) -> Result<Option<Written>> {
    let (workarea, key) = (Some(workarea.clone()), Some(format!("file:{}", name_of(path)?)));
    let (name, digest) =
        (path.file_name().unwrap_or_default().to_string_lossy().into_owned(), files::digest(path).await?);
    let current = client
        .memories(&MemoryQuery { workarea: workarea.clone(), key: key.clone(), ..MemoryQuery::default() })
        .await?;
    let document = NewMemory {
        workarea,
        key,
        text: format!("The document {name}."),
        title: Some(name.clone()),
        kind: Some(ontology::document()),
        attachments: vec![Cited { digest, name }],
        ..NewMemory::default()
    };
    if turned_down.find(&document).is_some()
        || current.items.iter().flat_map(|current| &current.claim.attachments).any(|file| file.digest == digest)
    {
        return Ok(None);
    }
    Ok(Some(
        client
            .remember(&NewMemory { attachments: files::upload(client, &[path.to_owned()]).await?, ..document })
            .await?,
    ))
}
