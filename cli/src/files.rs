//! Local files: streaming them up, and saving what comes down under names that are safe.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oml_api::{Client, ClientError, attachments::Cited, bundle::RunningHash};
use oml_domain::{
    attachment::{FileDigest, Reviewed},
    limits,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::out;

/// The server goes by a file's content first, so this only has to cover what content cannot tell apart.
const MEDIA_TYPES: &[(&[&str], &str)] = &[
    (&["txt", "text", "log"], "text/plain"),
    (&["md", "markdown"], "text/markdown"),
    (&["html", "htm"], "text/html"),
    (&["csv"], "text/csv"),
    (&["json"], "application/json"),
    (&["xml"], "application/xml"),
    (&["yaml", "yml"], "application/yaml"),
    (&["pdf"], "application/pdf"),
    (&["docx"], "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
    (&["zip"], "application/zip"),
    (&["png"], "image/png"),
    (&["jpg", "jpeg"], "image/jpeg"),
    (&["gif"], "image/gif"),
    (&["webp"], "image/webp"),
    (&["svg"], "image/svg+xml"),
];

/// Leaves room for a number before the name, within the 255 bytes that file systems allow.
const NAME_BYTES: usize = 200;

fn media_type(path: &Path) -> &'static str {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let known = MEDIA_TYPES.iter().find(|(extensions, _)| extensions.contains(&extension.as_str()));
    known.map_or("application/octet-stream", |(_, media_type)| media_type)
}

/// The digest by which the server will know a file.
pub async fn digest(path: &Path) -> Result<FileDigest> {
    let failed = || format!("Cannot read {}", path.display());
    let mut file = tokio::fs::File::open(path).await.with_context(failed)?;
    limits::FILE.check("file", usize::try_from(file.metadata().await?.len()).unwrap_or(usize::MAX))?;
    let (mut hash, mut buffer) = (RunningHash::default(), vec![0; 256 << 10]);
    while let read @ 1.. = file.read(&mut buffer).await.with_context(failed)? {
        hash.add(&buffer[..read]);
    }
    Ok(FileDigest(hash.sha256()))
}

/// Uploads the files, once all of them are known to be readable and within the limits.
pub async fn upload(client: &Client, paths: &[PathBuf]) -> Result<Vec<Cited>> {
    limits::ATTACHMENTS.check("--attach", paths.len())?;
    let mut opened = Vec::new();
    for path in paths {
        let file = tokio::fs::File::open(path).await.with_context(|| format!("Cannot open {}", path.display()))?;
        let metadata = file.metadata().await?;
        ensure!(!metadata.is_dir(), "{} is a folder. Attach the files in it one by one.", path.display());
        limits::FILE.check(&path.to_string_lossy(), usize::try_from(metadata.len()).unwrap_or(usize::MAX))?;
        opened.push((path, file));
    }
    let mut cited = Vec::new();
    for (path, file) in opened {
        let body = reqwest::Body::wrap_stream(tokio_util::io::ReaderStream::with_capacity(file, 64 << 10));
        let uploaded = client.upload(media_type(path), body).await?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        cited.push(Cited { digest: uploaded.digest, name });
    }
    Ok(cited)
}

/// A writer's name for a file, made into one that leaves no folder, hides nothing and needs no quotes in a shell.
pub fn safe_name(name: &str) -> String {
    let last = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let kept = |c: char| c.is_ascii_alphanumeric() || ".-".contains(c) || (c.is_alphanumeric() && !out::is_hidden(c));
    let plain: String = last.chars().map(|c| if kept(c) { c } else { '_' }).collect();
    // The end is kept, since the extension says how to open it.
    let start = plain.char_indices().map(|(at, _)| at).find(|at| plain.len() - at <= NAME_BYTES).unwrap_or(0);
    match plain[start..].trim_start_matches(['.', '-']) {
        "" => "file".to_owned(),
        name => name.to_owned(),
    }
}

/// Writes an answer's body to a new file that only its owner reads. The file appears whole or not at all.
pub async fn save(mut response: reqwest::Response, folder: &Path, name: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    let failed = || format!("Cannot write {}", path.display());
    let (file, partial) = tempfile::NamedTempFile::new_in(folder).with_context(failed)?.into_parts();
    let mut file = tokio::fs::File::from_std(file);
    while let Some(bytes) = response.chunk().await.map_err(ClientError::from)? {
        file.write_all(&bytes).await.with_context(failed)?;
    }
    file.flush().await.with_context(failed)?;
    partial.persist_noclobber(&path).map_err(|refused| refused.error).with_context(failed)?;
    Ok(path)
}

/// What a reader should know about how much of a file was open to review.
pub fn caveat(reviewed: Reviewed) -> Option<&'static str> {
    match reviewed {
        Reviewed::Text => None,
        Reviewed::TextInPart => Some("only the start of its text is shown and searched"),
        Reviewed::OriginDigestAndScanOnly => Some("no text: review covers only its origin, digest and scan"),
    }
}

/// The top of the git repository that a path is in.
pub fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_name_is_one_plain_visible_word() {
        for (name, safe) in [
            ("../../notes.md", "notes.md"),
            (r"C:\a\plan b.pdf", "plan_b.pdf"),
            (".profile", "profile"),
            ("-rf", "rf"),
            ("..", "file"),
            ("résumé\u{202e}\u{3164}.txt", "résumé__.txt"),
        ] {
            assert_eq!(safe_name(name), safe);
        }
        let long = safe_name(&format!("{}.pdf", "é".repeat(500)));
        assert!(long.len() <= NAME_BYTES && long.ends_with("é.pdf"));
    }

    #[test]
    fn the_extension_gives_the_media_type() {
        let types = ["a.PDF", "a.b.md", "Makefile"].map(|name| media_type(Path::new(name)));
        assert_eq!(types, ["application/pdf", "text/markdown", "application/octet-stream"]);
    }
}
