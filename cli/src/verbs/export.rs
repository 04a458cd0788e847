//! `oml export`, and the archive that it writes.

use std::{
    collections::HashMap,
    io::{BufWriter, Seek, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use oml_api::{
    ClientError,
    attachments::Via,
    bundle::{Checked, Export},
};
use oml_domain::{Claim, Envelope, MemoryId, Name, Signer, Timestamp, attachment::FileDigest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{app::App, connect::Role, evidence, out};

/// The version of the archive's format.
pub const VERSION: u32 = 1;
pub const MANIFEST: &str = "oml-export.json";
pub const EVIDENCE: &str = "evidence.jsonl";
/// For other programs. An import reads only what the evidence proves.
const MEMORIES: &str = "memories.jsonl";

pub fn entry_of(file: FileDigest) -> String {
    format!("files/{}", file.0)
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub v: u32,
    /// The journal's first.
    pub signer: Signer,
}

#[derive(Serialize)]
struct Line<'a> {
    id: MemoryId,
    workarea: &'a Name,
    author: Option<&'a String>,
    created_at: Timestamp,
    #[serde(flatten)]
    claim: &'a Claim,
    #[serde(flatten)]
    envelope: &'a Envelope,
}

#[derive(clap::Args)]
pub struct Args {
    /// This workarea and those below it
    #[arg(short, long)]
    workarea: Name,
    /// The archive to write [default: WORKAREA.zip]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(app: &App, Args { workarea, output }: Args) -> Result<()> {
    let (client, output) = (app.client(Role::Admin)?, output.unwrap_or_else(|| format!("{workarea}.zip").into()));
    let (draft, mut bundle) = (out::draft_of(&output)?, out::draft_of(&output)?);
    let of = Export { workarea: Some(workarea), promoted: true, ..Export::default() };
    let signer = evidence::download(&client, &of, &mut bundle).await?;

    let mut archive = ZipWriter::new(BufWriter::new(draft.as_file()));
    let packed = SimpleFileOptions::default().compression_level(Some(1)).large_file(true);
    archive.start_file(MANIFEST, packed)?;
    serde_json::to_writer(&mut archive, &Manifest { v: VERSION, signer: signer.clone() })?;
    archive.start_file(MEMORIES, packed)?;
    let (mut names, mut files) = (HashMap::new(), HashMap::new());
    let summary = evidence::verify(bundle.reopen()?, &output, signer.clone(), |checked| {
        match checked {
            Checked::Principal(id, name) => drop(names.insert(id, name)),
            Checked::Memory { memory, claim: Some(claim), .. } => {
                files.extend(claim.attachments.iter().map(|file| (file.digest, memory.id)));
                let (author, envelope) = (names.get(&memory.origin.author.principal), &memory.origin.envelope);
                let line = Line {
                    id: memory.id,
                    workarea: &memory.workarea,
                    author,
                    created_at: memory.written.at,
                    claim: &claim,
                    envelope,
                };
                archive.write_all((serde_json::to_string(&line)? + "\n").as_bytes())?;
            }
            _ => {}
        }
        Ok(())
    })?;
    archive.start_file(EVIDENCE, packed)?;
    bundle.rewind()?;
    std::io::copy(&mut bundle, &mut archive)?;
    for (digest, memory) in &files {
        archive.start_file(
            entry_of(*digest),
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        )?;
        let mut response = client.download(Via::Memory(*memory), *digest).await?;
        while let Some(bytes) = response.chunk().await.map_err(ClientError::from)? {
            archive.write_all(&bytes)?;
        }
    }
    archive.finish()?.flush().with_context(|| format!("Cannot write {}", output.display()))?;
    out::keep(draft, &output)?;

    let answer = json!({"archive": output.to_string_lossy(), "memories": summary.texts, "files": files.len(), "signer": signer.public_key});
    app.show(&answer, |_| {
        out::line(format_args!("Wrote {} memories and {} files to {}.", summary.texts, files.len(), output.display()))?;
        out::note("Self-signed and simulated memories are never exported.");
        out::note(format_args!("It is not encrypted, and no erasure reaches it. Its signer is {}", signer.public_key));
        Ok(())
    })
}
