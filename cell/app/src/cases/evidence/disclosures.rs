//! Asking a second identity to let a subject's unpromoted text be exported.

use std::sync::Arc;

use async_trait::async_trait;
use oml_api::{Empty, bundle::NewDisclosure, proposals::Proposal};
use oml_domain::{
    Actor, Permit, ProposalId, TenantId, can, claim,
    evidence::{self, Disclosed},
    proposal::{self, Act, Proposing},
};
use uuid::Uuid;

use crate::{
    Cell, Result, Session,
    cases::erasures::Aside,
    commit::{Command, Needs, Submission, Work},
};

impl Session<can::Audit> {
    pub async fn propose_disclosure(&self, NewDisclosure { subject, reason }: NewDisclosure) -> Result<Proposal> {
        let aside = Aside { subject: Some(claim::label("subject", subject)?), reason: self.reason(reason)? };
        self.proposal_view(self.submission("disclose", &aside)?.one(Ask(aside)).await?).await
    }

    pub(super) async fn disclosed(&self, id: ProposalId, subject: &str) -> Result<Disclosed> {
        let connection = self.connect().await?;
        let proposal = connection.proposals(&[id]).await?.pop().ok_or_else(proposal::no_proposal)?;
        let request = evidence::own_disclosure(&self.permit, &proposal)?;
        let aside = Aside::load(&*connection, &self.keyring, request.uuid()).await?;
        Ok(evidence::disclose(&self.permit, &proposal, aside.subject.as_deref(), subject)?)
    }
}

struct Ask(Aside);

#[async_trait]
impl Command for Ask {
    type By = Permit<can::Audit>;
    type Receipt = ProposalId;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<ProposalId> {
        let (id, request) = (Uuid::now_v7().into(), Uuid::now_v7());
        match proposal::propose(work.state(), permit, id, Act::Disclosure { request: request.into() })? {
            Proposing::Pending(id) => return Ok(id),
            Proposing::New(event) => work.record([*event])?,
        };
        work.keep_aside(request, &self.0)?;
        work.store().await?.open_disclosure(id).await.map(|()| id)
    }
}

impl Cell {
    /// Drops the subject from the side record of each disclosure that has run out.
    pub(super) async fn close_disclosures(self: &Arc<Self>, tenant: TenantId) -> Result<()> {
        let connection = self.store.connect(tenant).await?;
        let open = connection.proposals(&connection.open_disclosures().await?).await?;
        drop(connection);
        for proposal in open {
            if evidence::lapsed(&proposal, self.clock.now()).is_some() {
                Submission::new(self.clone(), tenant, Actor::System).one(Close(proposal.id)).await?;
            }
        }
        Ok(())
    }
}

struct Close(ProposalId);

#[async_trait]
impl Command for Close {
    type By = Actor;
    type Receipt = Empty;

    fn needs(&self, needs: &mut Needs) {
        needs.proposals.push(self.0);
    }

    async fn run(self, work: &mut Work, _: &Actor) -> Result<Empty> {
        if let Some(request) = work.state().proposal(self.0).and_then(|found| evidence::lapsed(found, work.now())) {
            Aside::forget_subject(work, request.uuid()).await?;
            work.store().await?.close_disclosure(self.0).await?;
        }
        Ok(Empty {})
    }
}
