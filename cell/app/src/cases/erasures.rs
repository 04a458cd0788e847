//! Asking for an erasure, and carrying it out in steps between which the tenant goes on serving.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use oml_api::{
    Empty,
    erasures::{Erase, Erased, ErasureState, NewErasure},
};
use oml_domain::{
    Actor, Blind, Directory, ErasureId, MemoryId, MemoryState, Name, Permit, PrincipalId, ProposalId, Refusal, Seq,
    TenantId, can, claim,
    erasure::{self, Order, Selector},
    key,
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Cell, Error, Result, Session,
    commit::{Command, Needs, Submission, Work},
    keys::Keyring,
    ports::{Connection, Picked, Selection, Wanted, Wrapped},
};

/// How many memories one transaction erases.
const STEP: usize = 250;

/// What the journal may not hold of a request that is about a subject or outlives its memories.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Aside {
    pub reason: String,
    /// Kept only for as long as it is needed.
    pub subject: Option<String>,
}

impl Aside {
    pub async fn load(connection: &dyn Connection, keyring: &Keyring, id: Uuid) -> Result<Self> {
        let sealed = connection
            .aside(id)
            .await?
            .ok_or_else(|| Error::broken(format_args!("the side record {id} is missing")))?;
        Ok(serde_json::from_slice(&keyring.unwrap(Wrapped::Aside, id, &sealed)?)?)
    }

    pub async fn forget_subject(work: &mut Work, id: Uuid) -> Result<()> {
        let keyring = work.keyring().clone();
        let aside = Self::load(work.store().await?, &keyring, id).await?;
        work.keep_aside(id, &Self { subject: None, ..aside })
    }
}

/// What an order selects and may erase, of what was written before a position.
async fn selected(
    connection: &dyn Connection,
    (directory, keyring): (&Directory, &Keyring),
    order: &Order,
    aside: &Aside,
    written_before: Seq,
) -> Result<Vec<Picked>> {
    let all = Selection { written_before: Some(written_before), ..Selection::default() };
    let selection = match (&order.selector, aside.subject.as_deref()) {
        (Selector::Memories(ids), _) => Selection { ids: Some(ids.clone()), ..all },
        (Selector::Author(author), _) => Selection { author: Some(*author), ..all },
        (Selector::Workarea(top), _) => {
            Selection { workareas: Some(directory.subtree(top).map(|below| below.name.clone()).collect()), ..all }
        }
        (Selector::Subject, Some(subject)) => Selection { subject: Some(keyring.subject(Some(subject))), ..all },
        (Selector::Subject, None) | (Selector::Name(_), _) => return Ok(Vec::new()),
    };
    let mut picked = connection.select(&selection).await?;
    picked.retain(|memory| order.covers(directory, &memory.workarea));
    Ok(picked)
}

/// Where to look for descendants. A memory that is named counts even if it is erased already, for a later cascade.
fn roots(order: &Order, selected: &[Picked]) -> Vec<MemoryId> {
    match &order.selector {
        Selector::Memories(ids) => ids.clone(),
        _ => selected.iter().map(|memory| memory.id).collect(),
    }
}

impl Session<can::Manage> {
    pub async fn erase(&self, id: MemoryId, Erase { reason, cascade, dry_run }: Erase) -> Result<Erased> {
        self.erasure(Selector::Memories(vec![id]), Aside { reason, subject: None }, cascade, dry_run).await
    }

    pub async fn erase_all(&self, request: NewErasure) -> Result<Erased> {
        let NewErasure { subject, workarea, author, principal, reason, dry_run, cascade } = request;
        let subject = subject.map(|subject| claim::label("subject", subject)).transpose()?;
        let selector = match (&subject, workarea, author, principal) {
            (Some(_), None, None, None) => Selector::Subject,
            (None, Some(workarea), None, None) => Selector::Workarea(workarea),
            (None, None, Some(author), None) => Selector::Author(self.principal_called(author)?),
            (None, None, None, Some(name)) => Selector::Name(self.principal_called(name)?),
            _ => {
                return Err(
                    Refusal::invalid("Give exactly one of `subject`, `workarea`, `author` and `principal`.").into()
                );
            }
        };
        self.erasure(selector, Aside { reason, subject }, cascade, dry_run).await
    }

    /// By its name, by the id of one of its keys, or by its own id, which is all that an erased name leaves.
    fn principal_called(&self, name: String) -> Result<PrincipalId, Refusal> {
        let holder = |id: Uuid| {
            self.directory()
                .keys()
                .find(|key| key.id.uuid() == id || key.principal.uuid() == id)
                .map(|key| key.principal)
        };
        let by_id = Uuid::try_parse(&name).ok().and_then(holder);
        self.snapshot
            .names
            .principal(&key::principal_name("principal", name)?)
            .or(by_id)
            .ok_or_else(|| Refusal::not_found("such principal"))
    }

    /// Returns once nothing of it is served, unless it must wait for a second identity.
    async fn erasure(&self, selector: Selector, aside: Aside, cascade: bool, dry_run: bool) -> Result<Erased> {
        let (aside, directory) = (Aside { reason: self.reason(aside.reason)?, ..aside }, self.directory());
        let submission = self.submission("erase", &(&selector, &aside, cascade))?;
        let connection = self.connect().await?;
        let memories =
            if let Selector::Memories(ids) = &selector { ids.iter().copied().collect() } else { HashSet::new() };
        let state = self.state(&connection.memories(&Wanted { memories, ..Wanted::default() }).await?);
        let order = erasure::order(&state, &self.permit, Uuid::now_v7().into(), selector, cascade)?;

        let mut doomed = selected(&*connection, (directory, &self.keyring), &order, &aside, Seq::MAX).await?;
        let ids = roots(&order, &doomed);
        let (mut derived, ids) = (connection.descendants(&ids).await?, HashSet::<_>::from_iter(ids));
        drop(connection);
        derived.retain(|memory| !ids.contains(&memory.id) && order.covers(directory, &memory.workarea));
        doomed.extend(derived.extract_if(.., |_| cascade));
        let demoted = derived.iter().filter(|memory| memory.in_play).map(|memory| memory.id).collect();
        let plan =
            Erased { id: None, state: ErasureState::DryRun, count: doomed.len() as u64, demoted, proposal: None };
        if dry_run {
            return Ok(plan);
        }

        let touched = doomed.into_iter().map(|memory| memory.workarea).collect();
        let (id, proposal) = submission.one(Ask { order, aside, touched }).await?;
        if proposal.is_some() {
            return Ok(Erased { id: Some(id), state: ErasureState::Proposed, proposal, ..plan });
        }
        self.cell.carry_out(self.tenant, id).await?;
        let statement = self.statement(id).await?;
        Ok(Erased {
            id: Some(id),
            state: statement.state,
            count: statement.count,
            demoted: statement.demoted,
            proposal,
        })
    }
}

struct Ask {
    order: Order,
    aside: Aside,
    touched: BTreeSet<Name>,
}

#[async_trait]
impl Command for Ask {
    type By = Permit<can::Manage>;
    type Receipt = (ErasureId, Option<ProposalId>);

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Self::Receipt> {
        let id = self.order.id;
        let event = erasure::request(work.directory(), permit, self.order, self.touched, Uuid::now_v7().into())?;
        let proposal = event.proposal();
        work.record([event])?;
        work.keep_aside(id.uuid(), &self.aside)?;
        Ok((id, proposal))
    }
}

impl Cell {
    /// Takes an erasure from wherever it stands to its end. It goes on if the caller goes away, and several may do it at once.
    pub(super) async fn carry_out(self: &Arc<Self>, tenant: TenantId, id: ErasureId) -> Result<()> {
        let cell = self.clone();
        tokio::spawn(async move { cell.erase_in_steps(tenant, id).await }).await??;
        self.mark(tenant).await
    }

    async fn erase_in_steps(self: &Arc<Self>, tenant: TenantId, id: ErasureId) -> Result<()> {
        let connection = self.store.connect(tenant).await?;
        let Some(erasure) = connection.erasures(&[id]).await?.pop().filter(|erasure| erasure.finished.is_none()) else {
            return Ok(());
        };
        let owned = self.owned(tenant, connection.head().await?, &*connection).await?;
        let aside = Aside::load(&*connection, &owned.keyring, id.uuid()).await?;
        let facts = (&owned.snapshot.directory, &*owned.keyring);
        let selected = selected(&*connection, facts, &erasure.order, &aside, erasure.started.seq).await?;
        drop(connection);

        let submission = || Submission::new(self.clone(), tenant, Actor::System);
        for step in roots(&erasure.order, &selected).chunks(STEP) {
            submission().one(Step { id, memories: step.to_vec() }).await?;
        }
        submission().one(Finish(id, aside.subject.map(|subject| owned.keyring.subject(Some(&subject))))).await?;
        // The files' keys are gone, so objects that cannot be deleted now can wait for upkeep.
        if let Err(error) = self.delete_doomed(tenant).await {
            tracing::warn!(%tenant, %error, "cannot delete the objects of erased files yet");
        }
        Ok(())
    }
}

fn loaded(work: &Work, id: ErasureId) -> Result<&erasure::Erasure> {
    work.state().erasure(id).ok_or_else(|| Error::broken(format_args!("erasure {id} is not loaded")))
}

/// Carries out, within the transaction, an erasure of named memories or of a name that it has just started.
pub(crate) async fn erase_at_once(work: &mut Work, id: ErasureId) -> Result<()> {
    if let Selector::Memories(memories) = loaded(work, id)?.order.selector.clone() {
        Step { id, memories }.run(work, &Actor::System).await?;
    }
    Finish(id, None).run(work, &Actor::System).await.map(drop)
}

struct Step {
    id: ErasureId,
    memories: Vec<MemoryId>,
}

#[async_trait]
impl Command for Step {
    type By = Actor;
    type Receipt = Empty;

    fn needs(&self, needs: &mut Needs) {
        needs.erasures.push(self.id);
        needs.wanted.memories.extend(&self.memories);
    }

    async fn run(self, work: &mut Work, _: &Actor) -> Result<Empty> {
        let descendants = work.load_descendants(&self.memories).await?;
        work.record(erasure::step(work.state(), loaded(work, self.id)?, &self.memories, &descendants))?;
        // At once, so that no later command of this transaction cites a file that has just gone.
        work.flush().await.map(|()| Empty {})
    }
}

/// With the subject, if it is of one.
struct Finish(ErasureId, Option<Blind>);

#[async_trait]
impl Command for Finish {
    type By = Actor;
    type Receipt = Empty;

    fn needs(&self, needs: &mut Needs) {
        needs.erasures.push(self.0);
    }

    async fn run(self, work: &mut Work, _: &Actor) -> Result<Empty> {
        let held = match loaded(work, self.0)?.order.selector {
            Selector::Name(author) => {
                work.load_selected(&Selection {
                    author: Some(author),
                    state: Some(MemoryState::Held),
                    ..Selection::default()
                })
                .await?
            }
            _ => Vec::new(),
        };
        // Uploads that nothing cites yet belong to no memory, and would otherwise stay for up to a day.
        let erasure::Erasure { order, started, .. } = loaded(work, self.0)?.clone();
        let uploader = if let Selector::Author(author) = order.selector { Some(author) } else { None };
        work.store().await?.doom_uploads(self.1, uploader, started.at).await?;
        work.reload_uploads().await?;
        work.record(erasure::finish(work.state(), loaded(work, self.0)?, &held, work.keyring().generation))?;
        Aside::forget_subject(work, self.0.uuid()).await.map(|()| Empty {})
    }
}
