//! Writing claims.

use std::collections::HashMap;

use async_trait::async_trait;
use oml_api::memories::{NewMemory, Written};
use oml_domain::{
    Claim, Envelope, MemoryId, Name, Permit, Refusal,
    admission::{self, Admission, Draft},
    can, limits,
};
use uuid::Uuid;

use crate::{
    Error, Result, Session,
    commit::{Command, Needs, Work, only},
    keys::Keyring,
    ports::Content,
    session::compute,
};

/// A claim with its defaults filled in.
struct Complete {
    workarea: Name,
    supersedes: Option<MemoryId>,
    claim: Claim,
    envelope: Envelope,
}

impl Session<can::Write> {
    pub async fn remember(&self, memory: NewMemory) -> Result<Written> {
        only(self.remember_all(vec![Ok(memory)]).await?)
    }

    /// Holds each claim for review. An item that could not be read keeps its place in the answer.
    pub async fn remember_all(&self, items: Vec<Result<NewMemory, Refusal>>) -> Result<Vec<Result<Written, Refusal>>> {
        limits::BATCH.check("items", items.len())?;
        let submission = self.submission("remember", &items)?;
        let replaced = self.replaced(items.iter().flatten().filter_map(|item| item.supersedes).collect()).await?;
        let bytes = items.iter().flatten().map(|item| item.text.len()).sum();
        let items: Vec<_> = items.into_iter().map(|item| self.complete(item?, &replaced)).collect();
        let keyring = self.keyring.clone();
        let seal =
            move || items.into_iter().map(|item| Error::sift(Remember::seal(&keyring, item))).collect::<Result<_>>();
        submission.all(compute(bytes, seal).await??).await
    }

    /// The workareas and claims of those of these memories that the caller may read.
    async fn replaced(&self, ids: Vec<MemoryId>) -> Result<HashMap<MemoryId, (Name, Claim)>> {
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let rows = self.connect().await?.contents(&ids).await?;
        let state = self.state(&rows);
        let visible = rows.iter().filter(|row| self.permit.sees(&state, &row.memory));
        visible.map(|row| self.view(row).map(|memory| (memory.id, (memory.workarea, memory.claim)))).collect()
    }

    fn complete(&self, mut item: NewMemory, replaced: &HashMap<MemoryId, (Name, Claim)>) -> Result<Complete, Refusal> {
        let (named, supersedes) = (item.workarea.take(), item.supersedes);
        let old = supersedes.map(|id| replaced.get(&id).ok_or_else(|| Refusal::no_memory(id))).transpose()?;
        let workarea =
            self.permit.home(self.directory(), named.as_ref().or(old.map(|(workarea, _)| workarea)))?.name.clone();
        let (claim, envelope) = item.split();
        let mut claim = claim.normalized()?;
        if let Some(subject) = &self.subject {
            claim.pin_to(subject)?;
        }
        if let Some((_, old)) = old {
            claim.inherit(old);
        }
        Ok(Complete { workarea, supersedes, claim, envelope: envelope.normalized()? })
    }
}

struct Remember {
    draft: Draft,
    content: Content,
}

impl Remember {
    fn seal(keyring: &Keyring, item: Result<Complete, Refusal>) -> Result<Self> {
        let Complete { workarea, supersedes, claim, envelope } = item?;
        let (id, labels) = (Uuid::now_v7().into(), keyring.labels(&claim, &envelope)?);
        let (content, commitment) = keyring.seal(id, &claim)?;
        Ok(Self { draft: Draft { id, workarea, envelope, supersedes, commitment, labels }, content })
    }
}

#[async_trait]
impl Command for Remember {
    type By = Permit<can::Write>;
    type Receipt = Written;

    fn needs(&self, Needs { wanted, .. }: &mut Needs) {
        let Draft { workarea, envelope, supersedes, labels, .. } = &self.draft;
        wanted.memories.extend(envelope.derives_from.iter().chain(supersedes));
        wanted.duplicates.insert((workarea.clone(), labels.fingerprint));
        wanted.chains.extend(labels.chain.map(|chain| (workarea.clone(), chain)));
    }

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Written> {
        let id = match admission::admit(work.state(), permit, &self.draft)? {
            Admission::Duplicate(id) => id,
            Admission::New(events) => {
                work.keep_content(self.draft.id, self.content, self.draft.labels);
                work.record(events)?;
                self.draft.id
            }
        };
        let memory = work.memory(id)?;
        Ok(Written { id, state: memory.state, seq: memory.written.seq, duplicate: id != self.draft.id })
    }
}
