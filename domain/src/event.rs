//! The journal's entries.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Access, Approver, Digest, Epoch, ErasureId, Identity, Key, KeyId, MemoryId, Moment, Name, Origin, Policy,
    PrincipalId, ProposalId, Role, Seq, ServeId, SignerId, SimulationId, Status, TenantId, Timestamp, WebhookId,
    Workarea,
    conflict::Resolution,
    erasure::Order,
    lake::Differences,
    proposal::{Act, Relation},
    reentry::Return,
    retirement::Cause,
    scan::Finding,
    workarea::Crew,
};

/// The version of the entry format.
pub const ENTRY_VERSION: u32 = 1;

/// One entry. Its JSON text is signed and hashed once, and never serialized again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub v: u32,
    pub tenant: TenantId,
    pub epoch: Epoch,
    pub seq: Seq,
    /// The hash of the entry before.
    pub prev: Digest,
    pub at: Timestamp,
    pub signer: SignerId,
    pub actor: Actor,
    #[serde(flatten)]
    pub event: Event,
}

impl Entry {
    pub fn moment(&self) -> Moment {
        Moment { seq: self.seq, at: self.at }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Actor {
    /// The holder of one of the tenant's keys.
    Member(Identity),
    Operator {
        key: KeyId,
    },
    /// The server, on its own.
    System,
}

/// A key that signs, or once signed, a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Signer {
    pub id: SignerId,
    /// The raw 32 bytes of an Ed25519 key, in standard base64.
    pub public_key: String,
}

/// What a verdict was given on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    pub serve: ServeId,
    /// The commitment to the claim that was served.
    pub digest: Digest,
    /// The other memories that were shown with it.
    pub shown: Vec<MemoryId>,
}

/// What happened. No event holds a user's free text, or a plain hash of any.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Event {
    #[serde(rename = "tenant.created")]
    TenantCreated { name: Name, signer: Signer },
    /// The signer stops, and names who may go on. The next entry takes that up, or voids it.
    #[serde(rename = "tenant.handed_over")]
    HandedOver { to: Signer },
    #[serde(rename = "tenant.taken_over")]
    TakenOver {},
    #[serde(rename = "tenant.hand_over_voided")]
    HandOverVoided {},
    #[serde(rename = "tenant.suspended")]
    Suspended {},
    #[serde(rename = "tenant.resumed")]
    Resumed {},
    /// The journal goes on from a restored or replicated copy. The witness had seen this many entries.
    #[serde(rename = "tenant.recovered")]
    Recovered { witnessed: u64 },
    #[serde(rename = "plugins.changed")]
    PluginsChanged { plugins: Vec<String> },
    /// From here on, everything is wrapped under this generation of the tenant key.
    #[serde(rename = "tenant_key.rotated")]
    TenantKeyRotated { generation: i32 },
    /// Nothing is wrapped under this generation any more, and the cell has destroyed it.
    #[serde(rename = "tenant_key.retired")]
    TenantKeyRetired { generation: i32 },

    #[serde(rename = "workarea.created")]
    WorkareaCreated(Workarea),
    #[serde(rename = "workarea.policy_set")]
    PolicySet { workarea: Name, policy: Policy },
    #[serde(rename = "workarea.crew_set")]
    CrewSet { workarea: Name, crew: Option<Crew> },
    #[serde(rename = "workarea.transitioned")]
    Transitioned { workarea: Name, to: Status },
    #[serde(rename = "workarea.linked")]
    WorkareasLinked { source: Name, relation: Relation, target: Name },

    #[serde(rename = "workarea.kind_defined")]
    KindDefined { workarea: Name, kind: Name, above: Vec<Name> },
    #[serde(rename = "key.issued")]
    KeyIssued(Key),
    /// A key was rotated, and works until `at`.
    #[serde(rename = "key.retired")]
    KeyRetired { key: KeyId, at: Timestamp },
    #[serde(rename = "key.revoked")]
    KeyRevoked { key: KeyId },

    #[serde(rename = "simulation.opened")]
    SimulationOpened { simulation: SimulationId, audience: BTreeSet<KeyId> },
    /// A simulation's correction replaced a real version, which was written at `doc`, for its audience alone.
    #[serde(rename = "simulation.shadowed")]
    Shadowed { simulation: SimulationId, memory: MemoryId, doc: Seq, by: MemoryId },
    #[serde(rename = "simulation.ended")]
    SimulationEnded { simulation: SimulationId },

    /// A write held a credential, and was not stored.
    #[serde(rename = "memory.vetoed")]
    Vetoed { workarea: Name, scanners: Vec<String>, findings: Vec<Finding> },
    #[serde(rename = "memory.held")]
    Held {
        memory: MemoryId,
        workarea: Name,
        #[serde(flatten)]
        origin: Box<Origin>,
    },
    #[serde(rename = "memory.approved")]
    Approved { memory: MemoryId, approver: Approver, basis: Basis },
    #[serde(rename = "memory.rejected")]
    Rejected { memory: MemoryId, basis: Basis },
    #[serde(rename = "memory.promoted")]
    Promoted { memory: MemoryId, policy: Policy, self_signed: bool },
    #[serde(rename = "memory.superseded")]
    Superseded { memory: MemoryId, by: MemoryId },
    /// A held correction was rejected, because another correction of the same version was promoted first.
    #[serde(rename = "memory.overtaken")]
    Overtaken { memory: MemoryId, by: MemoryId },
    #[serde(rename = "memory.expired")]
    Expired { memories: Vec<MemoryId> },
    /// Memories were taken out of service, and with them any that were still held.
    #[serde(rename = "memory.demoted")]
    Demoted { demoted: Vec<MemoryId>, rejected: Vec<MemoryId>, cause: Cause },
    #[serde(rename = "memory.reheld")]
    Reheld { memories: Vec<MemoryId>, cause: Return },
    #[serde(rename = "memory.moved")]
    Moved { memory: MemoryId, to: Name },
    /// The memories' data keys were destroyed.
    #[serde(rename = "memory.erased")]
    Erased { erasure: ErasureId, memories: Vec<MemoryId> },

    /// `merged` is the held claim that is to replace both.
    #[serde(rename = "conflict.settled")]
    Settled { new: MemoryId, old: MemoryId, resolution: Resolution, merged: Option<MemoryId> },
    #[serde(rename = "conflict.reverted")]
    Reverted { new: MemoryId, old: MemoryId },
    #[serde(rename = "proposal.made")]
    Proposed { proposal: ProposalId, proposer: Identity, act: Act },
    /// `memory` is the one that the proposal is about, if any.
    #[serde(rename = "proposal.ratified")]
    Ratified { proposal: ProposalId, by: PrincipalId, memory: Option<MemoryId> },
    #[serde(rename = "proposal.declined")]
    Declined { proposal: ProposalId, by: PrincipalId, memory: Option<MemoryId> },

    #[serde(rename = "erasure.started")]
    ErasureStarted(Order),
    #[serde(rename = "erasure.name_erased")]
    NameErased { erasure: ErasureId, principal: PrincipalId },
    #[serde(rename = "erasure.finished")]
    ErasureFinished { erasure: ErasureId, key_generation: i32 },

    /// A batch of the read log, as the root of an RFC 9162 tree over its records.
    #[serde(rename = "reads.anchored")]
    ReadsAnchored { count: u64, root: Digest },
    /// The lake was found to differ by so many rows, and is built again.
    #[serde(rename = "lake.repaired")]
    LakeRepaired(Differences),
    /// Its URL and secret lie in a side record.
    #[serde(rename = "webhook.added")]
    WebhookAdded { webhook: WebhookId },
    #[serde(rename = "webhook.removed")]
    WebhookRemoved { webhook: WebhookId },
}

impl Event {
    /// The proposal that it changes.
    pub fn proposal(&self) -> Option<ProposalId> {
        match self {
            Self::Proposed { proposal, .. } | Self::Ratified { proposal, .. } | Self::Declined { proposal, .. } => {
                Some(*proposal)
            }
            _ => None,
        }
    }

    /// The erasure that it is a step of.
    pub fn erasure(&self) -> Option<ErasureId> {
        match self {
            Self::ErasureStarted(order) => Some(order.id),
            Self::Erased { erasure, .. }
            | Self::NameErased { erasure, .. }
            | Self::ErasureFinished { erasure, .. }
            | Self::Demoted { cause: Cause::Erasure(erasure), .. } => Some(*erasure),
            _ => None,
        }
    }

    /// The memories that it changes.
    pub fn memories(&self) -> Vec<MemoryId> {
        match self {
            Self::Held { memory, .. }
            | Self::Approved { memory, .. }
            | Self::Rejected { memory, .. }
            | Self::Promoted { memory, .. }
            | Self::Superseded { memory, .. }
            | Self::Overtaken { memory, .. }
            | Self::Moved { memory, .. } => vec![*memory],
            Self::Expired { memories } | Self::Reheld { memories, .. } | Self::Erased { memories, .. } => {
                memories.clone()
            }
            Self::Settled { new, old, .. } | Self::Reverted { new, old } => vec![*new, *old],
            Self::Demoted { demoted, rejected, .. } => [&demoted[..], rejected].concat(),
            Self::Proposed { act, .. } => act.memories().into_iter().take(1).collect(),
            Self::Ratified { memory, .. } | Self::Declined { memory, .. } => Vec::from_iter(*memory),
            _ => Vec::new(),
        }
    }

    /// The first events of every journal: the tenant, its root, and an admin key over all of it.
    pub fn founding(name: Name, signer: Signer, admin: (KeyId, Digest, PrincipalId), now: Timestamp) -> [Self; 3] {
        let root = Workarea::new(Workarea::root(), None, Status::Committed, Policy::default());
        [Self::TenantCreated { name, signer }, Self::WorkareaCreated(root), Self::operators_admin(admin, now)]
    }

    /// An admin key over the whole tenant, which only an operator can issue from outside it.
    pub fn operators_admin((key, hash, principal): (KeyId, Digest, PrincipalId), now: Timestamp) -> Self {
        Self::KeyIssued(Key::new(key, hash, principal, Role::Admin, Access::to(Workarea::root()), now))
    }
}
