//! `oml models`: the models that servers and indexers load, ready for a folder that they cannot write to.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use oml_cell::Model;
use walkdir::WalkDir;

use crate::out;

pub async fn run(folder: &Path) -> Result<()> {
    let (embedder, reranker) = (oml_local::model().await?, oml_local::reranker().await?);
    // A first load leaves the table of tokens beside the model.
    Model { model_dir: Some(embedder.clone()), ..Model::default() }.load().await?;
    for (from, name, setting) in [(embedder, "embedder", "OML_MODEL_DIR"), (reranker, "reranker", "OML_RERANKER_DIR")] {
        let to = std::path::absolute(folder.join(name))?;
        copy(&from, &to).with_context(|| format!("Cannot write {}", to.display()))?;
        out::line(format_args!("{setting}={}", to.display()))?;
    }
    Ok(())
}

/// The copies get this process's default permissions, since the cache's may be private.
fn copy(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else {
            std::io::copy(&mut fs::File::open(entry.path())?, &mut fs::File::create(copy)?)?;
        }
    }
    Ok(())
}
