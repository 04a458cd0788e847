//! `oml memory download` and `oml memory text`.

use std::{collections::HashSet, path::PathBuf};

use anyhow::{Context, Result, ensure};
use oml_api::{Client, attachments::Via, memories::Within};
use oml_domain::{MemoryId, Name, attachment::Attachment};
use serde_json::json;

use crate::{app::App, connect::Role, files, out};

#[derive(clap::Args)]
pub struct Which {
    /// The memory's id
    id: MemoryId,
    /// One attachment's name or digest [default: all]
    file: Option<String>,
    /// The memory's workarea, which must be named if the memory is self-signed
    #[arg(short, long)]
    workarea: Option<Name>,
}

impl Which {
    async fn find(self, client: &Client) -> Result<(Via, Within, Vec<Attachment>)> {
        let within = Within { workarea: self.workarea };
        let mut attachments = client.memory_within(self.id, &within).await?.claim.attachments;
        ensure!(!attachments.is_empty(), "Memory {} has no attachments.", self.id);
        if let Some(wanted) = self.file {
            let names = out::joined(attachments.iter().map(|file| &file.name));
            attachments.retain(|file| file.name == wanted || file.digest.to_string() == wanted);
            ensure!(!attachments.is_empty(), "The memory has no attachment `{wanted}`. It has: {names}.");
        }
        Ok((Via::Memory(self.id), within, attachments))
    }
}

pub async fn download(app: &App, which: Which, folder: PathBuf) -> Result<()> {
    // As the writer, who also sees its own held claims.
    let client = app.client(Role::Writer)?;
    let (via, within, attachments) = which.find(&client).await?;
    std::fs::create_dir_all(&folder).with_context(|| format!("Cannot create {}", folder.display()))?;
    let (mut taken, mut saved) = (HashSet::new(), Vec::new());
    for (Attachment { digest, name, .. }, number) in attachments.into_iter().zip(1..) {
        let mut local = files::safe_name(&name);
        while !taken.insert(local.to_lowercase()) {
            local = format!("{number}-{local}");
        }
        let path = files::save(client.download_within(via, digest, &within).await?, &folder, &local).await?;
        if !app.json {
            out::line(path.display())?;
        }
        saved.push(json!({"digest": digest, "name": name, "path": path.to_string_lossy()}));
    }
    app.list(saved, "Nothing was saved.", |_| Ok(()))
}

pub async fn text(app: &App, which: Which) -> Result<()> {
    let client = app.client(Role::Writer)?;
    let (via, within, attachments) = which.find(&client).await?;
    let mut extracts = Vec::new();
    for file in &attachments {
        extracts.push(client.extract_within(via, file.digest, &within).await?);
    }
    app.list(extracts, "No text.", |extracts| {
        attachments.iter().zip(extracts).try_for_each(|(file, extract)| {
            out::heading(describe(file))?;
            if extract.text.is_empty() { Ok(()) } else { out::quote(extract.text.trim_end()) }
        })
    })
}

/// One line on a file.
pub fn describe(Attachment { name, size, media_type, reviewed, .. }: &Attachment) -> String {
    let caveat = files::caveat(*reviewed).map(|caveat| format!("; {caveat}")).unwrap_or_default();
    format!("{name} ({media_type}, {}{caveat})", indicatif::HumanBytes(*size))
}
