//! Demoting, reopening and moving memories.

use async_trait::async_trait;
use oml_api::{
    retirement::{Demote, DemoteAuthor, Demoted},
    reviews::Standing,
};
use oml_domain::{Event, KeyId, MemoryId, Name, Permit, Timestamp, can, reentry, retirement};

use crate::{
    Result, Session,
    commit::{Command, Needs, Work},
    ports::Selection,
};

impl Session<can::Govern> {
    pub async fn demote(&self, id: MemoryId, request: Demote) -> Result<Demoted> {
        let submission = self.submission("demote", &(id, &request))?;
        let Demote { reason, cascade, dry_run } = request;
        submission.one(Demotion { of: Of::Memory(id), reason: self.reason(reason)?, cascade, dry_run }).await
    }

    /// Takes out all that a key has written, held or promoted, in one journalled act.
    pub async fn demote_author(&self, request: DemoteAuthor) -> Result<Demoted> {
        let submission = self.submission("demote author", &request)?;
        let DemoteAuthor { author, since, reason, cascade, dry_run } = request;
        submission.one(Demotion { of: Of::Author(author, since), reason: self.reason(reason)?, cascade, dry_run }).await
    }

    pub async fn move_memory(&self, id: MemoryId, to: Name) -> Result<Standing> {
        self.submission("move", &(id, &to))?.one(Move(id, to)).await
    }
}

impl Session<can::Review> {
    pub async fn reopen(&self, id: MemoryId) -> Result<Standing> {
        self.submission("reopen", &id)?.one(Reopen(id)).await
    }
}

enum Of {
    Memory(MemoryId),
    Author(KeyId, Option<Timestamp>),
}

struct Demotion {
    of: Of,
    reason: String,
    cascade: bool,
    dry_run: bool,
}

#[async_trait]
impl Command for Demotion {
    type By = Permit<can::Govern>;
    type Receipt = Demoted;
    const WITHDRAWS: bool = true;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Demoted> {
        let (named, mut ids) = match self.of {
            Of::Memory(id) => {
                work.load_memories([id]).await?;
                (Some(id), vec![retirement::target(work.state(), permit, id)?.id])
            }
            Of::Author(key, since) => {
                let author = work.directory().key(key).map(|key| key.principal);
                let written = match author {
                    Some(_) => work.load_selected(&Selection { author, ..Selection::default() }).await?,
                    None => Vec::new(),
                };
                (None, retirement::written_by(work.state(), permit, key, since, &written)?)
            }
        };
        if self.cascade {
            ids.extend(work.load_descendants(&ids).await?);
        }

        let event = retirement::demote(work.state(), permit, &ids);
        let told = |ids: &[MemoryId]| -> Vec<_> {
            ids.iter()
                .copied()
                .filter(|id| work.memory(*id).is_ok_and(|memory| retirement::is_within(work.state(), permit, memory)))
                .collect()
        };
        let (demoted, rejected) = match &event {
            Some(Event::Demoted { demoted, rejected, .. }) => (told(demoted), told(rejected)),
            _ => Default::default(),
        };
        if let Some(event) = event.filter(|_| !self.dry_run) {
            let (memories, seq) = (event.memories(), work.record([event])?);
            memories.into_iter().for_each(|memory| work.keep_reason(memory, seq, self.reason.clone()));
        }
        let state = named.map(|id| work.memory(id).map(|memory| memory.state)).transpose()?;
        Ok(Demoted { id: named, state, count: demoted.len() + rejected.len(), demoted, rejected })
    }
}

struct Reopen(MemoryId);

#[async_trait]
impl Command for Reopen {
    type By = Permit<can::Review>;
    type Receipt = Standing;

    fn needs(&self, needs: &mut Needs) {
        needs.wanted.lineages.insert(self.0);
    }

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Standing> {
        work.load_chain(self.0, None).await?;
        work.record([reentry::reopen(work.state(), permit, self.0)?])?;
        work.standing(self.0)
    }
}

struct Move(MemoryId, Name);

#[async_trait]
impl Command for Move {
    type By = Permit<can::Govern>;
    type Receipt = Standing;

    fn needs(&self, needs: &mut Needs) {
        needs.wanted.memories.insert(self.0);
        needs.wanted.corrections.insert(self.0);
    }

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Standing> {
        let Self(id, to) = self;
        work.load_chain(id, Some(&to)).await?;
        work.record(reentry::relocate(work.state(), permit, id, &to)?)?;
        work.standing(id)
    }
}
