//! Acts that wait for a second identity.

use oml_domain::{
    ErasureId, MemoryId, Name, ProposalId, Status, Timestamp,
    proposal::{ProposalState, Relation},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, Empty, Page, Paging};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Transition {
    pub to: Status,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWorkareaEdge {
    /// `relates_to`, `continues`, `derived_from` or `mirrors`.
    pub relation: Relation,
    pub target: Name,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKind {
    pub name: Name,
    /// The kind that it is a sort of.
    pub parent: Name,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEdge {
    pub relation: Relation,
    pub target: MemoryId,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Reason {
    /// At most 8 KiB. It is sealed under the memory's key.
    pub reason: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Proposal {
    pub id: ProposalId,
    pub state: ProposalState,
    #[serde(flatten)]
    pub act: Act,
    pub proposer: String,
    pub proposed_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_at: Option<Timestamp>,
}

/// What is proposed.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Act {
    Transition {
        workarea: Name,
        to: Status,
    },
    WorkareaEdge {
        source: Name,
        relation: Relation,
        target: Name,
    },
    Edge {
        source: MemoryId,
        relation: Relation,
        target: MemoryId,
    },
    SubKind {
        workarea: Name,
        name: Name,
        parent: Name,
    },
    /// That a memory be demoted.
    Dispute {
        memory: MemoryId,
    },
    /// That a demoted memory be reviewed afresh.
    Restore {
        memory: MemoryId,
    },
    /// `of` says in words what would be erased.
    Erasure {
        erasure: ErasureId,
        of: String,
        cascade: bool,
        workareas: Vec<Name>,
    },
    /// That the proposer be shown a subject's memories that are not promoted.
    Disclosure {
        subject: Option<String>,
    },
}

impl Client {
    pub async fn propose_transition(&self, workarea: &Name, to: Status) -> Result<Proposal, ClientError> {
        self.post(&format!("/v1/workareas/{workarea}/transitions"), &Transition { to }).await
    }

    pub async fn propose_workarea_edge(&self, source: &Name, edge: &NewWorkareaEdge) -> Result<Proposal, ClientError> {
        self.post(&format!("/v1/workareas/{source}/edges"), edge).await
    }

    pub async fn propose_kind(&self, workarea: &Name, kind: &NewKind) -> Result<Proposal, ClientError> {
        self.post(&format!("/v1/workareas/{workarea}/kinds"), kind).await
    }

    pub async fn relate(&self, source: MemoryId, edge: &NewEdge) -> Result<Proposal, ClientError> {
        self.post(&format!("/v1/memories/{source}/edges"), edge).await
    }

    pub async fn dispute(&self, id: MemoryId, reason: &Reason) -> Result<Proposal, ClientError> {
        self.post(&format!("/v1/memories/{id}/dispute"), reason).await
    }

    pub async fn propose_restore(&self, id: MemoryId, reason: &Reason) -> Result<Proposal, ClientError> {
        self.post(&format!("/v1/memories/{id}/restore"), reason).await
    }

    /// The pending ones, oldest first.
    pub async fn proposals(&self, paging: &Paging) -> Result<Page<Proposal>, ClientError> {
        self.get("/v1/proposals", paging).await
    }

    pub async fn proposal(&self, id: ProposalId) -> Result<Proposal, ClientError> {
        self.get(&format!("/v1/proposals/{id}"), &()).await
    }

    pub async fn ratify(&self, id: ProposalId) -> Result<Proposal, ClientError> {
        self.post(&format!("/v1/proposals/{id}/ratify"), &Empty {}).await
    }

    pub async fn decline(&self, id: ProposalId) -> Result<Proposal, ClientError> {
        self.post(&format!("/v1/proposals/{id}/decline"), &Empty {}).await
    }
}
