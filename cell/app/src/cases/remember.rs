//! Writing claims.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use futures::future::try_join_all;
use oml_api::memories::{Memory, NewMemory, Written};
use oml_domain::{
    Claim, MemoryId, Name, Permit, Refusal,
    admission::{self, Admission, Draft},
    attachment::{Attachment, Citation, FileDigest, no_file},
    can, limits, ontology,
};
use uuid::Uuid;

use super::attachments::FileFacts;
use crate::{
    Error, Result, Session,
    commit::{Command, Needs, Work, only},
    keys::{FileKey, Keyring},
    ports::{Connection, Content},
    scan::Scanners,
    session::compute,
};

/// A file that the writer may cite.
struct Source {
    key: FileKey,
    facts: FileFacts,
    /// The memory through which the writer reads it, unless it is the writer's own upload.
    via: Option<MemoryId>,
}

/// What the claims of one request name, as far as the writer may read it.
#[derive(Default)]
struct Named {
    replaced: HashMap<MemoryId, Memory>,
    files: HashMap<FileDigest, Arc<Source>>,
}

/// A claim with its defaults filled in.
struct Complete {
    workarea: Name,
    claim: Claim,
    files: Vec<Arc<Source>>,
    draft: Draft,
}

impl Session<can::Write> {
    pub async fn remember(&self, memory: NewMemory) -> Result<Written> {
        only(self.remember_all(vec![Ok(memory)]).await?)
    }

    /// Holds each claim for review. An item that could not be read keeps its place in the answer.
    pub async fn remember_all(&self, items: Vec<Result<NewMemory, Refusal>>) -> Result<Vec<Result<Written, Refusal>>> {
        limits::BATCH.check("items", items.len())?;
        let submission = self.submission("remember", &items)?;
        let within_limit =
            |item: NewMemory| limits::ATTACHMENTS.check("attachments", item.attachments.len()).map(|()| item);
        let items: Vec<_> = items.into_iter().map(|item| item.and_then(within_limit)).collect();
        let named = self.named(&items).await?;
        let bytes = items.iter().flatten().map(|item| item.text.len()).sum();
        let items: Vec<_> = items.into_iter().map(|item| self.complete(item?, &named)).collect();
        let (keyring, scanners) = (self.keyring.clone(), self.cell.scanners.clone());
        let seal = move || {
            items.into_iter().map(|item| Error::sift(Remember::seal(&keyring, &scanners, item))).collect::<Result<_>>()
        };
        submission.all(compute(bytes, seal).await??).await
    }

    async fn named(&self, items: &[Result<NewMemory, Refusal>]) -> Result<Named> {
        let ids: Vec<_> = items.iter().flatten().filter_map(|item| item.supersedes).collect();
        let digests: HashSet<_> =
            items.iter().flatten().flat_map(|item| &item.attachments).map(|cited| cited.digest).collect();
        if ids.is_empty() && digests.is_empty() {
            return Ok(Named::default());
        }
        let connection = self.connect().await?;
        let rows = connection.contents(&ids).await?;
        let state = self.state(&rows);
        let visible = rows.iter().filter(|row| self.permit.handle(&state, row.memory.id).is_ok());
        let replaced = visible.map(|row| Ok((row.memory.id, self.view(row)?))).collect::<Result<_>>()?;
        let files = try_join_all(digests.into_iter().map(|digest| self.source(&*connection, digest))).await?;
        Ok(Named { replaced, files: files.into_iter().flatten().collect() })
    }

    /// To know a digest is not to have the file: it must be the writer's own upload, or be in a memory that it reads.
    async fn source(
        &self,
        connection: &dyn Connection,
        digest: FileDigest,
    ) -> Result<Option<(FileDigest, Arc<Source>)>> {
        let (scope, blind) = (self.permit.scope(self.directory(), None)?, self.keyring.file(digest)?);
        let (key, sealed, via) = if let Some(upload) = connection.upload(&scope, blind).await? {
            (self.keyring.file_key(&upload)?, upload.sealed, None)
        } else {
            let Some((via, sealed)) = connection.citer(&scope, blind).await? else { return Ok(None) };
            let Some(row) = connection.contents(&[via]).await?.pop() else { return Ok(None) };
            let Ok((_, key)) = Error::sift(self.attachment_of(&row, digest))? else { return Ok(None) };
            (key, sealed, Some(via))
        };
        Ok(Some((digest, Arc::new(Source { facts: key.open_facts(&sealed)?, key, via }))))
    }

    fn complete(&self, mut item: NewMemory, named: &Named) -> Result<Complete, Refusal> {
        let (supersedes, simulation) = (item.supersedes, item.simulation);
        let old = supersedes.map(|id| named.replaced.get(&id).ok_or_else(|| Refusal::no_memory(id))).transpose()?;
        let workarea =
            self.permit.home(self.directory(), item.workarea.as_ref().or(old.map(|old| &old.workarea)))?.name.clone();
        item.kind = item.kind.or_else(|| old.map(|old| old.envelope.kind.clone()));

        let cited = std::mem::take(&mut item.attachments);
        let files = cited
            .iter()
            .map(|cited| named.files.get(&cited.digest).cloned().ok_or_else(no_file))
            .collect::<Result<Vec<_>, _>>()?;
        let attachments = cited.into_iter().zip(&files).map(|(cited, source)| {
            let FileFacts { size, ref media_type, reviewed, .. } = source.facts;
            Attachment { digest: cited.digest, name: cited.name, size, media_type: media_type.clone(), reviewed }
        });
        let (claim, mut envelope) = item.split();
        envelope.kind_of = ontology::above(self.directory(), &workarea, &envelope.kind)?;
        let mut claim = Claim { attachments: attachments.collect(), ..claim }.normalized()?;
        if let Some(subject) = &self.subject {
            claim.pin_to(subject)?;
        }
        if let Some(old) = old {
            claim.inherit(&old.claim);
        }
        Ok(Complete {
            workarea,
            claim,
            files,
            draft: Draft { envelope: envelope.normalized()?, supersedes, simulation, ..Draft::default() },
        })
    }
}

struct Remember {
    id: MemoryId,
    workarea: Name,
    draft: Draft,
    content: Content,
    via: Vec<MemoryId>,
}

impl Remember {
    fn seal(keyring: &Keyring, scanners: &Scanners, item: Result<Complete, Refusal>) -> Result<Self> {
        let (id, Complete { workarea, claim, files, draft }) = (Uuid::now_v7().into(), item?);
        let mut findings = scanners.scan_claim(&claim);
        files.iter().enumerate().for_each(|(number, source)| findings.add_file(number, &source.facts.findings));
        let (content, commitment) = keyring.seal(id, &claim, files.iter().map(|source| &source.key))?;
        let draft = Draft {
            commitment,
            labels: keyring.labels(&claim, &draft.envelope)?,
            files: files
                .iter()
                .map(|source| Citation { file: source.key.file, reviewed: source.facts.reviewed })
                .collect(),
            uploads: files.iter().filter(|source| source.via.is_none()).map(|source| source.key.file).collect(),
            scanners: scanners.names(),
            findings,
            ..draft
        };
        Ok(Self { id, workarea, draft, content, via: files.iter().filter_map(|source| source.via).collect() })
    }
}

#[async_trait]
impl Command for Remember {
    type By = Permit<can::Write>;
    type Receipt = Written;

    fn needs(&self, Needs { wanted, uploads, .. }: &mut Needs) {
        let Draft { envelope, supersedes, labels, files, .. } = &self.draft;
        wanted.memories.extend(envelope.derives_from.iter().chain(supersedes).chain(&self.via));
        wanted.duplicates.insert((self.workarea.clone(), labels.fingerprint));
        wanted.chains.extend(labels.chain.map(|chain| (self.workarea.clone(), chain)));
        wanted.first_citers.extend(files.iter().map(|citation| citation.file));
        uploads.extend(&self.draft.uploads);
    }

    async fn run(mut self, work: &mut Work, permit: &Self::By) -> Result<Written> {
        self.draft.uploads.retain(|file| work.is_citable(*file));
        let keyed = self.draft.labels.chain.into_iter().flat_map(|chain| work.state().labelled(chain));
        let versions = keyed.chain(self.draft.supersedes.and_then(|id| work.state().memory(id)));
        let sources: Vec<_> = versions.flat_map(|old| &old.origin.envelope.derives_from).copied().collect();
        if !sources.is_empty() {
            work.load_memories(sources).await?;
        }
        let id = match admission::admit(work.state(), permit, self.id, &self.workarea, &self.draft)? {
            Admission::Duplicate(id) => id,
            Admission::Vetoed(event, refusal) => return work.record([*event]).and(Err(refusal.into())),
            Admission::New(events) => {
                work.keep_content(self.id, self.content, self.draft.labels)?;
                work.record(events)?;
                self.id
            }
        };
        let memory = work.memory(id)?;
        Ok(Written { id, state: memory.state, seq: memory.written.seq, duplicate: id != self.id })
    }
}
