//! Taking memories out of service, which keeps their bytes.

use serde::{Deserialize, Serialize};

use crate::{
    Caller, ErasureId, Event, KeyId, Memory, MemoryId, MemoryState, Permit, Refusal, Role, State, Timestamp, can,
};

/// Why memories were taken out of service.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The entry's actor asked for it.
    Asked,
    Disputed,
    /// A conflict was settled against them, or their merge was reverted.
    Conflict,
    /// They descend from a memory that was erased, or their author's name was.
    Erasure(ErasureId),
    SimulationEnded,
    Retention,
    /// They were demoted in entries that a restore has lost.
    Recovery,
    /// They were due for another review, which cannot be held since their author's name is erased.
    Nameless,
}

/// One event that demotes those of the memories that can be read and rejects those that are held, if there are any.
pub(crate) fn retire<'a>(memories: impl IntoIterator<Item = &'a Memory>, cause: Cause) -> Option<Event> {
    let (mut demoted, mut rejected) = (Vec::new(), Vec::new());
    for memory in memories {
        match memory.state {
            MemoryState::Held => rejected.push(memory.id),
            _ if memory.is_shelved() => demoted.push(memory.id),
            _ => {}
        }
    }
    for ids in [&mut demoted, &mut rejected] {
        ids.sort_unstable();
        ids.dedup();
    }
    (!demoted.is_empty() || !rejected.is_empty()).then_some(Event::Demoted { demoted, rejected, cause })
}

/// The memory that a demotion names, which must be in service or be out of it already.
pub fn target<'a>(state: &'a State, permit: &Permit<can::Govern>, id: MemoryId) -> Result<&'a Memory, Refusal> {
    let memory = permit.handle(state, id)?;
    if !memory.is_shelved() && memory.state != MemoryState::Demoted {
        return Err(Refusal::wrong_state(format!(
            "Memory {id} is {}, so there is nothing to demote.",
            memory.state.as_str()
        )));
    }
    Ok(memory)
}

/// Whether a sweep by this caller takes in a memory, and may tell of it. An admin's covers every simulation.
pub fn is_within(state: &State, caller: &Caller, memory: &Memory) -> bool {
    caller.is_near(state, memory)
        && (!memory.is_working() || memory.is_by(caller.key().principal))
        && (caller.key().role == Role::Admin || caller.passes_fence(state.directory(), memory))
}

/// Those of the memories that one line of keys wrote from some time on, as far as the caller's sweep goes.
pub fn written_by(
    state: &State,
    permit: &Permit<can::Govern>,
    key: KeyId,
    since: Option<Timestamp>,
    ids: &[MemoryId],
) -> Result<Vec<MemoryId>, Refusal> {
    let line = |key| state.directory().key(key).map(|key| key.origin);
    let wanted = line(key).ok_or_else(|| Refusal::not_found("such key"))?;
    let is_theirs =
        |memory: &&Memory| line(memory.origin.author.key) == Some(wanted) && Some(memory.written.at) >= since;
    let written = ids.iter().filter_map(|id| state.memory(*id)).filter(is_theirs);
    Ok(written.filter(|memory| is_within(state, permit, memory)).map(|memory| memory.id).collect())
}

/// Takes memories out of service in one act, as far as they lie in the caller's workareas.
pub fn demote(state: &State, permit: &Permit<can::Govern>, ids: &[MemoryId]) -> Option<Event> {
    let memories = ids.iter().filter_map(|id| state.memory(*id));
    retire(memories.filter(|memory| permit.is_near(state, memory)), Cause::Asked)
}
