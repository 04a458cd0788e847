//! The journal's entries.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Access, Digest, Epoch, Identity, Key, KeyId, MemoryId, Moment, Name, Origin, Policy, PrincipalId, Role, Seq,
    ServeId, SignerId, Status, TenantId, Timestamp, Workarea,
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
    #[serde(rename = "plugins.changed")]
    PluginsChanged { plugins: Vec<String> },

    #[serde(rename = "workarea.created")]
    WorkareaCreated(Workarea),
    #[serde(rename = "workarea.policy_set")]
    PolicySet { workarea: Name, policy: Policy },

    #[serde(rename = "key.issued")]
    KeyIssued(Key),
    /// A rotated key's period of grace began.
    #[serde(rename = "key.retired")]
    KeyRetired { key: KeyId, expires_at: Timestamp },
    #[serde(rename = "key.revoked")]
    KeyRevoked { key: KeyId },

    #[serde(rename = "memory.held")]
    Held {
        memory: MemoryId,
        workarea: Name,
        #[serde(flatten)]
        origin: Origin,
    },
    #[serde(rename = "memory.approved")]
    Approved { memory: MemoryId, reviewer: PrincipalId, basis: Basis },
    #[serde(rename = "memory.rejected")]
    Rejected { memory: MemoryId, basis: Basis },
    #[serde(rename = "memory.promoted")]
    Promoted { memory: MemoryId, policy: Policy },
    #[serde(rename = "memory.superseded")]
    Superseded { memory: MemoryId, by: MemoryId },
    /// A held correction was rejected, because another correction of the same version was promoted first.
    #[serde(rename = "memory.overtaken")]
    Overtaken { memory: MemoryId, by: MemoryId },
}

impl Event {
    /// The memories that it changes, which must be loaded to project it.
    pub fn memories(&self) -> &[MemoryId] {
        match self {
            Self::Held { memory, .. }
            | Self::Approved { memory, .. }
            | Self::Rejected { memory, .. }
            | Self::Promoted { memory, .. }
            | Self::Superseded { memory, .. }
            | Self::Overtaken { memory, .. } => std::slice::from_ref(memory),
            Self::TenantCreated { .. }
            | Self::PluginsChanged { .. }
            | Self::WorkareaCreated(_)
            | Self::PolicySet { .. }
            | Self::KeyIssued(_)
            | Self::KeyRetired { .. }
            | Self::KeyRevoked { .. } => &[],
        }
    }

    /// The first events of every journal: the tenant, its root, and an admin key over all of it.
    pub fn founding(name: Name, signer: Signer, admin: (KeyId, Digest, PrincipalId), now: Timestamp) -> [Self; 3] {
        let root =
            Workarea { name: Workarea::root(), parent: None, status: Status::Committed, policy: Policy::default() };
        let admin = Key::new(admin.0, admin.1, admin.2, Role::Admin, Access::to(Workarea::root()), now);
        [Self::TenantCreated { name, signer }, Self::WorkareaCreated(root), Self::KeyIssued(admin)]
    }
}
