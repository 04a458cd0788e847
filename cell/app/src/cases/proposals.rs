//! Proposing, ratifying and declining.

use async_trait::async_trait;
use oml_api::{
    Page, Paging,
    proposals::{self as wire},
};
use oml_domain::{
    Action, Fence, MemoryState, Permit, ProposalId, Status, can,
    proposal::{self, Act, Proposal, Proposing},
};
use uuid::Uuid;

use super::{
    erasures::Aside,
    paging::{cursor, page, page_size},
};
use crate::{
    Result, Session,
    commit::{Command, Needs, Work},
    ports::{Connection, Selection, Wanted},
};

impl<A: Action> Session<A> {
    /// The domain says which roles may propose which act.
    pub async fn propose(&self, act: Act, reason: Option<String>) -> Result<wire::Proposal> {
        let (session, reason) =
            (self.for_action::<can::Propose>()?, reason.map(|reason| self.reason(reason)).transpose()?);
        let id = session.submission("propose", &(&act, &reason))?.one(Propose { act, reason }).await?;
        self.proposal_view(id).await
    }

    /// A proposal that the caller has just acted on, whatever that has hidden from it.
    pub(super) async fn proposal_view(&self, id: ProposalId) -> Result<wire::Proposal> {
        let connection = self.connect().await?;
        let proposal = connection.proposals(&[id]).await?.pop().ok_or_else(proposal::no_proposal)?;
        self.describe(&*connection, proposal).await
    }

    async fn describe(&self, connection: &dyn Connection, proposal: Proposal) -> Result<wire::Proposal> {
        let mut reason = None;
        if let Some(id) = proposal.act.memories().first() {
            let ids = [*id];
            let (notes, rows) = tokio::try_join!(connection.notes(&ids), connection.contents(&ids))?;
            let note = notes
                .iter()
                .find(|note| note.seq == proposal.proposed.seq)
                .zip(rows.first().and_then(|row| row.content.as_ref()));
            reason = note.map(|(note, content)| self.keyring.data_key(*id, content)?.open_note(note)).transpose()?;
        }
        let act = match proposal.act {
            Act::Transition { workarea, to } => wire::Act::Transition { workarea, to },
            Act::WorkareaEdge { source, relation, target } => wire::Act::WorkareaEdge { source, relation, target },
            Act::Edge { source, relation, target } => wire::Act::Edge { source, relation, target },
            Act::SubKind { workarea, name, parent } => wire::Act::SubKind { workarea, name, parent },
            Act::Dispute { memory } => wire::Act::Dispute { memory },
            Act::Restore { memory } => wire::Act::Restore { memory },
            Act::Erasure { order } => {
                let aside = Aside::load(connection, &self.keyring, order.id.uuid()).await?;
                let of = self.in_words(&order.selector, aside.subject.as_deref());
                reason = Some(aside.reason);
                wire::Act::Erasure {
                    erasure: order.id,
                    of,
                    cascade: order.cascade,
                    workareas: order.within.into_iter().flatten().collect(),
                }
            }
            Act::Disclosure { request } => {
                let aside = Aside::load(connection, &self.keyring, request.uuid()).await?;
                reason = Some(aside.reason);
                wire::Act::Disclosure { subject: aside.subject }
            }
        };
        Ok(wire::Proposal {
            id: proposal.id,
            state: proposal.state,
            act,
            proposer: self.snapshot.names.of(proposal.proposer.principal.uuid()),
            proposed_at: proposal.proposed.at,
            reason,
            decided_by: proposal.decided.map(|(by, _)| self.snapshot.names.of(by.uuid())),
            decided_at: proposal.decided.map(|(_, when)| when.at),
        })
    }
}

impl Session<can::Propose> {
    pub async fn proposal(&self, id: ProposalId) -> Result<wire::Proposal> {
        let connection = self.connect().await?;
        let found = self.visible(&*connection, connection.proposals(&[id]).await?).await?.pop();
        self.describe(&*connection, found.ok_or_else(proposal::no_proposal)?).await
    }

    /// The pending proposals that the caller has made or may decide, oldest first.
    pub async fn proposals(&self, paging: Paging) -> Result<Page<wire::Proposal>> {
        let (size, mut after) = (page_size(paging.limit)?, cursor(paging.cursor.as_deref())?.unwrap_or(0));
        let (connection, mut visible) = (self.connect().await?, Vec::new());
        while visible.len() <= size {
            let pending = connection.pending_proposals(after, size.max(200)).await?;
            let Some(last) = pending.last() else { break };
            after = last.proposed.seq;
            visible.extend(self.visible(&*connection, pending).await?);
        }
        let Page { items, next } = page(visible, size, |proposal| proposal.proposed.seq.to_string());
        Ok(Page {
            items: futures::future::try_join_all(items.into_iter().map(|item| self.describe(&*connection, item)))
                .await?,
            next,
        })
    }

    async fn visible(&self, connection: &dyn Connection, mut proposals: Vec<Proposal>) -> Result<Vec<Proposal>> {
        let memories = proposals.iter().flat_map(|proposal| proposal.act.memories()).collect();
        let state = self.state(&connection.memories(&Wanted { memories, ..Wanted::default() }).await?);
        proposals.retain(|proposal| proposal::is_visible(&state, &self.permit, proposal));
        Ok(proposals)
    }

    pub async fn decline(&self, id: ProposalId) -> Result<wire::Proposal> {
        self.proposal_view(self.submission("decline", &id)?.one(Decline(id)).await?).await
    }
}

impl Session<can::Govern> {
    /// A ratified erasure is carried out before this returns.
    pub async fn ratify(&self, id: ProposalId) -> Result<wire::Proposal> {
        let proposal = self.proposal_view(self.submission("ratify", &id)?.one(Ratify(id)).await?).await?;
        let wire::Act::Erasure { erasure, .. } = proposal.act else { return Ok(proposal) };
        self.cell.carry_out(self.tenant, erasure).await?;
        Ok(proposal)
    }
}

/// Loads what the domain needs to decide on an act.
async fn load_for(work: &mut Work, act: &Act) -> Result<()> {
    let wanted = Wanted { lineages: act.memories().into_iter().collect(), ..Wanted::default() };
    work.load(Needs { wanted, pending_about: act.memories(), ..Needs::default() }).await?;
    if let Act::Restore { memory } = act { work.load_chain(*memory, None).await } else { Ok(()) }
}

async fn load_act(work: &mut Work, id: ProposalId) -> Result<Act> {
    work.load(Needs { proposals: vec![id], ..Needs::default() }).await?;
    let act = work.state().proposal(id).ok_or_else(proposal::no_proposal)?.act.clone();
    load_for(work, &act).await.map(|()| act)
}

struct Propose {
    act: Act,
    reason: Option<String>,
}

#[async_trait]
impl Command for Propose {
    type By = Permit<can::Propose>;
    type Receipt = ProposalId;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<ProposalId> {
        load_for(work, &self.act).await?;
        let (id, memory) = (Uuid::now_v7().into(), self.act.memories().first().copied());
        let seq = match proposal::propose(work.state(), permit, id, self.act)? {
            Proposing::Pending(id) => return Ok(id),
            Proposing::New(event) => work.record([*event])?,
        };
        if let Some((memory, reason)) = memory.zip(self.reason) {
            work.keep_reason(memory, seq, reason);
        }
        Ok(id)
    }
}

struct Ratify(ProposalId);

#[async_trait]
impl Command for Ratify {
    type By = Permit<can::Govern>;
    type Receipt = ProposalId;
    const WITHDRAWS: bool = true;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<ProposalId> {
        if let Act::Transition { workarea, to: Status::Committed } = load_act(work, self.0).await? {
            let (workareas, fence, state) =
                (Some(vec![workarea]), Some(Fence::SELF_SIGNED), Some(MemoryState::Promoted));
            work.load_selected(&Selection { workareas, fence, state, ..Selection::default() }).await?;
        }
        work.record(proposal::ratify(work.state(), permit, self.0)?)?;
        Ok(self.0)
    }
}

struct Decline(ProposalId);

#[async_trait]
impl Command for Decline {
    type By = Permit<can::Propose>;
    type Receipt = ProposalId;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<ProposalId> {
        let act = load_act(work, self.0).await?;
        work.record([proposal::decline(work.state(), permit, self.0)?])?;
        match act {
            Act::Erasure { order } => Aside::forget_subject(work, order.id.uuid()).await?,
            Act::Disclosure { request } => Aside::forget_subject(work, request.uuid()).await?,
            _ => {}
        }
        Ok(self.0)
    }
}
