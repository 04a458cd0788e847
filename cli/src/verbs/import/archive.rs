//! Another deployment's export. Only what its evidence proves is read, and each claim records where it comes from.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use oml_api::{
    Client,
    bundle::Checked,
    memories::{MemoryQuery, NewMemory},
    workareas::Workarea,
};
use oml_domain::{MemoryId, MemoryState, PrincipalId, Signer, attachment::Attachment, limits};
use serde_json::json;
use zip::ZipArchive;

use super::{Report, known_kind};
use crate::{
    evidence,
    verbs::export::{EVIDENCE, MANIFEST, Manifest, VERSION, entry_of},
};

const ORIGIN: &str = "oml_origin";
const MADE_UP_KEY: &str = "origin:";

type Archive = ZipArchive<BufReader<File>>;

/// A memory as it was there, and the claim that it becomes.
struct Arrival {
    id: MemoryId,
    sources: Vec<MemoryId>,
    files: Vec<Attachment>,
    claim: NewMemory,
}

pub async fn import(
    client: &Client,
    workarea: &Workarea,
    path: &Path,
    expected: Option<&Signer>,
    report: &mut Report,
) -> Result<()> {
    let unknown = "It is no Markdown, text, HTML, PDF, DOCX, CSV or JSON file, and no archive from `oml export`.";
    let mut archive = ZipArchive::new(BufReader::new(File::open(path)?)).ok().context(unknown)?;
    let manifest = archive.by_name(MANIFEST).ok().context(unknown)?.take(1 << 20);
    let Manifest { v, signer } = serde_json::from_reader(manifest).context("Its manifest cannot be read")?;
    ensure!(v == VERSION, "It has version {v}, and this reads {VERSION}. Upgrade `oml`.");
    ensure!(
        expected.is_none_or(|expected| *expected == signer),
        "Its signer is {}, not the one that was given.",
        signer.public_key
    );
    let arrivals = read(&mut archive, path, signer, workarea)?;

    // A claim waits until those that it derives from have their new ids.
    let (mut new_ids, mut uploaded) = (HashMap::new(), HashSet::new());
    let mut arrivals = arrivals.into_iter().peekable();
    while arrivals.peek().is_some() {
        let (mut ids, mut claims) = (Vec::new(), Vec::new());
        let is_ready = |next: &Arrival, ids: &[MemoryId]| {
            ids.len() < limits::BATCH.most && !next.sources.iter().any(|source| ids.contains(source))
        };
        'claims: while let Some(Arrival { id, sources, files, claim }) = arrivals.next_if(|next| is_ready(next, &ids)) {
            let source = format!("{}, memory {id}", path.display());
            if let Err(error) = check_key(client, &claim).await {
                report.refuse(source, error)?;
                continue;
            }
            for file in files.iter().filter(|file| uploaded.insert(file.digest)) {
                if let Err(error) = upload(client, &mut archive, file).await {
                    report.refuse(source, error)?;
                    continue 'claims;
                }
            }
            let derives_from = sources.iter().filter_map(|source| new_ids.get(source).copied().flatten()).collect();
            claims.push((source, NewMemory { derives_from, ..claim }));
            ids.push(id);
        }
        new_ids.extend(ids.into_iter().zip(report.submit(client, claims).await?));
    }
    Ok(())
}

fn read(archive: &mut Archive, path: &Path, signer: Signer, target: &Workarea) -> Result<Vec<Arrival>> {
    let (mut arrivals, mut names, mut header) = (Vec::new(), HashMap::<PrincipalId, String>::new(), None);
    let public_key = signer.public_key.clone();
    evidence::verify(archive.by_name(EVIDENCE).context("It has no evidence")?, path, signer, |checked| {
        match checked {
            Checked::Header(read) => header = Some(read),
            Checked::Principal(id, name) => drop(names.insert(id, name)),
            Checked::Memory { memory, claim: Some(claim), entries, .. } if memory.state == MemoryState::Promoted => {
                let (header, envelope) = (header.as_ref().context("It has no header.")?, &memory.origin.envelope);
                let origin = json!({
                    "tenant": header.checkpoint.tenant, "signer": public_key, "workarea": memory.workarea, "id": memory.id,
                    "author": names.get(&memory.origin.author.principal), "created_at": memory.written.at,
                    "approved_by": Vec::from_iter(memory.approvers.iter().map(|approver| names.get(&approver.principal))),
                });
                // With a key, a later export's version replaces this one. Several workareas' keys must not meet.
                let key = match &claim.key {
                    Some(key) if header.of.workarea.as_ref() == Some(&memory.workarea) => key.clone(),
                    Some(key) => format!("{}/{key}", memory.workarea),
                    None => format!("{MADE_UP_KEY}{}", entries.first_version(memory.id)),
                };
                let (files, copy) = (claim.attachments.clone(), NewMemory::copy_of(*claim, envelope.clone()));
                let occurred_at = copy.occurred_at.or(Some(memory.written.at));
                let mut claim = NewMemory {
                    workarea: Some(target.name.clone()),
                    key: Some(key),
                    kind: known_kind(target, envelope),
                    occurred_at,
                    ..copy
                };
                claim.metadata.insert(ORIGIN.to_owned(), origin);
                arrivals.push(Arrival { id: memory.id, sources: envelope.derives_from.clone(), files, claim });
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(arrivals)
}

/// A claim replaces only what came from the same place.
async fn check_key(client: &Client, claim: &NewMemory) -> Result<()> {
    let Some(key) = claim.key.clone().filter(|key| !key.starts_with(MADE_UP_KEY)) else { return Ok(()) };
    let query = MemoryQuery {
        workarea: claim.workarea.clone(),
        key: Some(key),
        subject: claim.subject.clone(),
        ..MemoryQuery::default()
    };
    let place = |metadata: &serde_json::Map<_, _>| {
        metadata.get(ORIGIN).map(|origin: &serde_json::Value| json!([origin["tenant"], origin["workarea"]]))
    };
    for current in client.memories(&query).await?.items {
        ensure!(
            place(&current.claim.metadata) == place(&claim.metadata),
            "Its key names memory {}, which comes from elsewhere. Import into another workarea.",
            current.id
        );
    }
    Ok(())
}

async fn upload(client: &Client, archive: &mut Archive, file: &Attachment) -> Result<()> {
    let (entry, mut bytes) = (archive.by_name(&entry_of(file.digest)), Vec::new());
    entry
        .with_context(|| format!("The archive lacks the file {}", file.name))?
        .take(limits::FILE.most as u64)
        .read_to_end(&mut bytes)?;
    ensure!(
        oml_api::crypto::sha256(&[&bytes]) == file.digest.0,
        "The file {} is not the one that was reviewed.",
        file.name
    );
    Ok(client.upload(&file.media_type, bytes).await.map(drop)?)
}
