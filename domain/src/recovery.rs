//! What a restore must not undo, and how it is done again.

use crate::{
    Directory, ErasureId, Event, MemoryState, State,
    erasure::{Order, Selector},
    retirement::{Cause, retire},
};

impl Event {
    /// Whether it is acknowledged only once it is also kept outside the database.
    pub fn needs_marker(&self) -> bool {
        matches!(
            self,
            Self::Erased { .. }
                | Self::NameErased { .. }
                | Self::Demoted { .. }
                | Self::KeyRevoked { .. }
                | Self::KeyRetired { .. }
                | Self::Suspended {}
                | Self::Resumed {}
                | Self::HandedOver { .. }
                | Self::WebhookRemoved { .. }
        )
    }
}

/// The event that suspends or resumes a tenant, unless that is done.
pub fn set_suspended(directory: &Directory, suspended: bool) -> Option<Event> {
    let event = if suspended { Event::Suspended {} } else { Event::Resumed {} };
    directory.tenant().filter(|tenant| tenant.suspended != suspended).map(|_| event)
}

/// The event that ends a hand-over which nobody has taken up, if there is one.
pub fn void_hand_over(directory: &Directory) -> Option<Event> {
    directory.tenant()?.heir.as_ref().map(|_| Event::HandOverVoided {})
}

/// What does again, on a restored state, as much of a lost event as still applies. Its memories must be loaded.
/// An erasure is only started, under the id `erasure`.
pub fn redo(state: &State, lost: &Event, erasure: ErasureId) -> Option<Event> {
    let (directory, ids) = (state.directory(), lost.memories());
    let memories = ids.iter().filter_map(|id| state.memory(*id));
    let erase = |selector| Event::ErasureStarted(Order::of_the_system(erasure, selector));
    match lost {
        Event::Erased { .. } => {
            let ids: Vec<_> =
                memories.filter(|memory| memory.state != MemoryState::Erased).map(|memory| memory.id).collect();
            (!ids.is_empty()).then(|| erase(Selector::Memories(ids)))
        }
        Event::NameErased { principal, .. } => {
            (!directory.tenant()?.nameless.contains(principal)).then(|| erase(Selector::Name(*principal)))
        }
        Event::Demoted { .. } => retire(memories, Cause::Recovery),
        Event::KeyRevoked { key } => directory.key(*key)?.revoked_at.is_none().then(|| lost.clone()),
        Event::KeyRetired { key, at } => {
            directory.key(*key)?.retired_at.is_none_or(|end| end > *at).then(|| lost.clone())
        }
        Event::WebhookRemoved { webhook } => directory.tenant()?.webhooks.contains(webhook).then(|| lost.clone()),
        Event::Suspended {} => set_suspended(directory, true),
        Event::Resumed {} => set_suspended(directory, false),
        _ => None,
    }
}
