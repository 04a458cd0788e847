//! What time alone ends: claims that were held too long, and memories whose lifetime is over.

use std::time::Duration;

use crate::{
    Event, Memory, MemoryId, MemoryState, State, Timestamp, Workarea,
    policy::Ending,
    retirement::{Cause, retire},
};

/// Expires those of the memories that have been held for longer than their workarea allows. Nothing promotes on a time-out.
pub fn expire(state: &State, ids: &[MemoryId], now: Timestamp) -> Option<Event> {
    let is_due = |memory: &Memory| {
        let ttl = state.directory().workarea(&memory.workarea).map_or(0, |Workarea { policy, .. }| {
            if memory.is_working() { policy.working_ttl } else { policy.held_ttl }
        });
        memory.state == MemoryState::Held && ttl > 0 && memory.held.at.plus(Duration::from_secs(ttl)) <= now
    };
    let memories: Vec<_> =
        ids.iter().filter_map(|id| state.memory(*id)).filter(|memory| is_due(memory)).map(|memory| memory.id).collect();
    (!memories.is_empty()).then_some(Event::Expired { memories })
}

/// Those of the memories whose retention class has run out and ends in this way.
pub fn outlived<'a>(
    state: &'a State,
    ids: &'a [MemoryId],
    ending: Ending,
    now: Timestamp,
) -> impl Iterator<Item = &'a Memory> {
    ids.iter().filter_map(|id| state.memory(*id)).filter(move |memory| {
        let policy = state.directory().workarea(&memory.workarea).map(|workarea| &workarea.policy);
        let lifetime = policy
            .zip(memory.origin.envelope.retention.as_ref())
            .and_then(|(policy, class)| policy.retention.get(class));
        let is_over = |seconds| memory.written.at.plus(Duration::from_secs(seconds)) <= now;
        memory.state != MemoryState::Erased
            && lifetime.is_some_and(|lifetime| lifetime.then == ending && is_over(lifetime.seconds))
    })
}

/// Demotes those of the memories whose retention class says so.
pub fn lapse(state: &State, ids: &[MemoryId], now: Timestamp) -> Option<Event> {
    retire(outlived(state, ids, Ending::Demote, now), Cause::Retention)
}
