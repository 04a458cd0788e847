//! Every rule of Open Memory Lab, without I/O, a clock or randomness.
//!
//! A decision is a function from a [`State`] and a [`Permit`] to [`Event`]s or a [`Refusal`]. Only
//! [`State::project`] changes state.

mod access;
pub mod admission;
pub mod attachment;
pub mod claim;
pub mod conflict;
mod directory;
pub mod erasure;
mod event;
pub mod evidence;
pub mod expiry;
mod ids;
pub mod key;
pub mod lake;
pub mod limits;
pub mod lineage;
mod memory;
mod name;
pub mod ontology;
mod permit;
pub mod placement;
pub mod policy;
mod projection;
#[cfg(test)]
mod properties;
pub mod proposal;
pub mod recall;
pub mod recovery;
pub mod reentry;
mod refusal;
pub mod retirement;
pub mod review;
pub mod scan;
mod scope;
pub mod simulation;
mod state;
pub mod tally;
pub mod tenure;
pub mod text;
mod time;
pub mod webhook;
pub mod workarea;

pub use access::{Access, Grant};
pub use claim::{Claim, Envelope, Tier};
pub use directory::{Directory, Listing, Tenant};
pub use event::{Actor, Basis, ENTRY_VERSION, Entry, Event, Signer};
pub use ids::*;
pub use key::{Key, Role};
pub use memory::{Approver, Edge, Fence, Fingerprint, Identity, Labels, Memory, MemoryState, Moment, Origin, Shelf};
pub use name::Name;
pub use permit::{Action, Caller, Credential, Permit, can};
pub use policy::{Policy, PolicyChange};
pub use projection::Incoherent;
pub use refusal::{Code, Refusal};
pub use scope::ReadScope;
pub use state::{Changes, State};
pub use time::{BadTime, Timestamp};
pub use workarea::{Status, Workarea};
