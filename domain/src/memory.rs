//! What the journal says of one memory.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Blind, Digest, Envelope, KeyId, MemoryId, Name, PrincipalId, ProposalId, Seq, SimulationId, Timestamp,
    attachment::Citation, conflict::Settlement, proposal::Relation, scan::Finding,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryState {
    Held,
    Promoted,
    Superseded,
    Demoted,
    Rejected,
    Expired,
    Erased,
}

impl MemoryState {
    /// The states in which a claim is its author's business.
    pub const UNSERVED: [Self; 4] = [Self::Held, Self::Rejected, Self::Expired, Self::Demoted];

    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Promoted => "promoted",
            Self::Superseded => "superseded",
            Self::Demoted => "demoted",
            Self::Rejected => "rejected",
            Self::Expired => "expired",
            Self::Erased => "erased",
        }
    }
}

/// Who did something.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub key: KeyId,
    pub principal: PrincipalId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crew: Option<Name>,
}

/// A point in the journal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub seq: Seq,
    pub at: Timestamp,
}

/// What is fixed when a claim is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub author: Identity,
    /// A hash of the claim, keyed by a secret that dies with its data key.
    pub commitment: Digest,
    pub envelope: Envelope,
    /// The promoted version that this replaces once it is promoted itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supersedes: Option<MemoryId>,
    /// The author's own held claim that this took the place of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withdraws: Option<MemoryId>,
    /// The simulation that it was written in, or is tainted by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulation: Option<SimulationId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Citation>,
    /// The name and version of each scanner that read it.
    pub scanners: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approver {
    pub principal: PrincipalId,
    pub human: bool,
}

/// An edge that counts as lineage: it is ratified, or the author of its source proposed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Edge {
    pub proposal: ProposalId,
    pub relation: Relation,
    pub target: MemoryId,
    pub ratified: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub id: MemoryId,
    pub workarea: Name,
    pub state: MemoryState,
    /// Which readers it is for. A restore can lift a simulation's fence; the mark in `origin` stays.
    pub fence: Fence,
    pub origin: Origin,
    /// When it was written. The position also numbers it in the search index.
    pub written: Moment,
    /// When it last entered review.
    pub held: Moment,
    /// Who has approved it since then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<Approver>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promoted: Option<Moment>,
    /// The version that replaced it, and when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<(MemoryId, Timestamp)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<Edge>,
    /// The pending proposals to demote it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disputes: Vec<ProposalId>,
    /// How its conflicts were settled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settlements: Vec<Settlement>,
    /// The position of every entry about it.
    pub entries: Vec<Seq>,
}

/// Which readers a memory is for. A simulation's fence is the position at which it was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fence(pub i64);

impl Fence {
    /// Of the real world.
    pub const REAL: Self = Self(0);
    /// Served without review, to reads of exactly its workarea.
    pub const SELF_SIGNED: Self = Self(-1);

    pub fn is_simulation(self) -> bool {
        self > Self::REAL
    }
}

/// Where and when a memory stands in the search index.
#[derive(Clone, Debug, PartialEq)]
pub struct Shelf {
    pub workarea: Name,
    pub fence: Fence,
    pub from: Moment,
    pub until: Option<Timestamp>,
}

impl Memory {
    pub(crate) fn new(id: MemoryId, workarea: Name, fence: Fence, origin: Origin, now: Moment) -> Self {
        Self {
            id,
            workarea,
            state: MemoryState::Held,
            fence,
            origin,
            written: now,
            held: now,
            approvers: Vec::new(),
            promoted: None,
            successor: None,
            edges: Vec::new(),
            disputes: Vec::new(),
            settlements: Vec::new(),
            entries: Vec::new(),
        }
    }

    /// R3: a memory is in the search index only from its promotion. A superseded one stays, for reads of the past.
    pub fn is_shelved(&self) -> bool {
        self.promoted.is_some() && matches!(self.state, MemoryState::Promoted | MemoryState::Superseded)
    }

    pub fn shelf(&self) -> Option<Shelf> {
        let (from, until) = (self.promoted.filter(|_| self.is_shelved())?, self.successor.map(|(_, at)| at));
        Some(Shelf { workarea: self.workarea.clone(), fence: self.fence, from, until })
    }

    /// The memories that it directly descends from.
    pub fn parents(&self) -> impl Iterator<Item = MemoryId> {
        let Origin { envelope, supersedes, withdraws, .. } = &self.origin;
        let edges = self.edges.iter().map(|edge| &edge.target);
        envelope.derives_from.iter().chain(supersedes).chain(withdraws).chain(edges).copied()
    }

    /// The edges that a second identity has agreed to.
    pub fn ratified_edges(&self) -> impl Iterator<Item = &Edge> {
        self.edges.iter().filter(|edge| edge.ratified)
    }

    pub fn is_working(&self) -> bool {
        self.origin.envelope.is_working()
    }

    /// Whether a demotion would change it.
    pub(crate) fn is_in_play(&self) -> bool {
        self.is_shelved() || self.state == MemoryState::Held
    }

    pub(crate) fn is_by(&self, principal: PrincipalId) -> bool {
        self.origin.author.principal == principal
    }

    /// The simulation whose audience alone may read it.
    pub(crate) fn fenced_in(&self) -> Option<SimulationId> {
        self.origin.simulation.filter(|_| self.fence.is_simulation())
    }
}

/// A keyed hash that is wide enough to stand for equality.
pub type Fingerprint = uuid::Uuid;

/// Keyed hashes of a claim, by which rules match it without reading it. They die with it, so no journal holds them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Labels {
    pub subject: Blind,
    /// Equal for duplicates.
    pub fingerprint: Fingerprint,
    /// Equal for the same subject and key.
    pub chain: Option<Fingerprint>,
}
