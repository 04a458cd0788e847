//! What the journal says of one memory.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Blind, Digest, Envelope, KeyId, MemoryId, Name, PrincipalId, Seq, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryState {
    Held,
    Promoted,
    Superseded,
    Rejected,
}

impl MemoryState {
    /// The states in which a claim is its author's business.
    pub const UNSERVED: [Self; 2] = [Self::Held, Self::Rejected];

    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Promoted => "promoted",
            Self::Superseded => "superseded",
            Self::Rejected => "rejected",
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub id: MemoryId,
    pub workarea: Name,
    pub state: MemoryState,
    pub origin: Origin,
    /// When it was written. The position also numbers it in the search index.
    pub written: Moment,
    /// When it last entered review.
    pub held: Moment,
    /// Who has approved it since then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<PrincipalId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promoted: Option<Moment>,
    /// The version that replaced it, and when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<(MemoryId, Timestamp)>,
    /// The position of every entry about it.
    pub entries: Vec<Seq>,
}

/// Which readers an index row is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fence(pub i64);

impl Fence {
    /// Reviewed, and of the real world.
    pub const REAL: Self = Self(0);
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
    pub(crate) fn new(id: MemoryId, workarea: Name, origin: Origin, now: Moment) -> Self {
        Self {
            id,
            workarea,
            state: MemoryState::Held,
            origin,
            written: now,
            held: now,
            approvers: Vec::new(),
            promoted: None,
            successor: None,
            entries: Vec::new(),
        }
    }

    /// R3: a memory is in the search index only from its promotion. A superseded one stays, for reads of the past.
    pub fn shelf(&self) -> Option<Shelf> {
        let from = self.promoted.filter(|_| matches!(self.state, MemoryState::Promoted | MemoryState::Superseded))?;
        let until = self.successor.map(|(_, at)| at);
        Some(Shelf { workarea: self.workarea.clone(), fence: self.fence(), from, until })
    }

    pub fn fence(&self) -> Fence {
        Fence::REAL
    }

    /// The memories that it directly descends from.
    pub fn parents(&self) -> impl Iterator<Item = MemoryId> {
        let Origin { envelope, supersedes, withdraws, .. } = &self.origin;
        envelope.derives_from.iter().chain(supersedes).chain(withdraws).copied()
    }

    pub fn is_by(&self, principal: PrincipalId) -> bool {
        self.origin.author.principal == principal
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
