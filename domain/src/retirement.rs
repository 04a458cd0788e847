//! Taking memories out of service, which keeps their bytes, and the ways back into review.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Caller, Code, Directory, ErasureId, Event, Fence, KeyId, Memory, MemoryId, MemoryState, Name, Permit, Refusal,
    Role, State, Timestamp, Workarea, can, policy::Ending,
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
}

/// Why a memory entered review again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Return {
    Reopened,
    Restored,
    /// Restored from a simulation that has ended, which lifts its fence.
    Unfenced,
    Moved,
    /// It was self-signed, and its workarea is committed now.
    Committed,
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

/// Puts a rejected or expired claim back in the queue.
pub fn reopen(state: &State, permit: &Permit<can::Review>, id: MemoryId) -> Result<Event, Refusal> {
    let memory = permit.memory(state, id)?;
    if memory.is_by(permit.key().principal) {
        return Err(Refusal::new(Code::NotIndependent, "An author cannot reopen its own claim. Ask another reviewer."));
    }
    if !matches!(memory.state, MemoryState::Rejected | MemoryState::Expired) {
        return Err(Refusal::wrong_state(format!(
            "Memory {id} is {}. Only a rejected or expired one is reopened.",
            memory.state.as_str()
        )));
    }
    if is_stranded(state.directory(), memory) {
        return Err(Refusal::wrong_state("Its simulation has ended. Propose to restore it instead."));
    }
    back_to_review(state, permit, memory, Return::Reopened)
}

/// Puts a demoted memory, or one that a simulation left behind, in the queue for a fresh review.
pub(crate) fn restore(state: &State, caller: &Caller, id: MemoryId) -> Result<Event, Refusal> {
    let memory = caller.memory(state, id)?;
    let stranded = is_stranded(state.directory(), memory);
    match memory.state {
        MemoryState::Demoted if !stranded => back_to_review(state, caller, memory, Return::Restored),
        MemoryState::Demoted | MemoryState::Rejected | MemoryState::Expired if stranded => {
            back_to_review(state, caller, memory, Return::Unfenced)
        }
        other => {
            Err(Refusal::wrong_state(format!("Memory {id} is {}. Only a demoted one is restored.", other.as_str())))
        }
    }
}

fn is_stranded(directory: &Directory, memory: &Memory) -> bool {
    memory.fenced_in().and_then(|id| directory.simulation(id)).is_some_and(|simulation| !simulation.is_live())
}

fn back_to_review(state: &State, caller: &Caller, memory: &Memory, cause: Return) -> Result<Event, Refusal> {
    caller.workarea(state.directory(), &memory.workarea)?.check_open()?;
    let rival =
        memory.origin.supersedes.and_then(|old| state.memory(old)?.successor).filter(|(by, _)| *by != memory.id);
    let is_overtaken =
        promoted_in_chain(state, memory, &memory.workarea).any(|current| Some(current.id) != memory.origin.supersedes);
    if memory.successor.or(rival).is_some() || is_overtaken {
        return Err(Refusal::wrong_state("A newer version has taken its place. Correct that one instead."));
    }
    // The same name can be given out again, as a new principal whom R2 would not bar.
    if state.directory().tenant().is_some_and(|tenant| tenant.nameless.contains(&memory.origin.author.principal)) {
        return Err(Refusal::wrong_state(
            "Its author's name was erased, so no reviewer can be shown to be someone else. Write it anew.",
        ));
    }
    Ok(Event::Reheld { memories: vec![memory.id], cause })
}

/// The promoted versions of a workarea that have a memory's key, in the same world. The state must hold that chain.
fn promoted_in_chain<'a>(state: &'a State, memory: &'a Memory, workarea: &'a Name) -> impl Iterator<Item = &'a Memory> {
    let chain =
        state.labels(memory.id).and_then(|labels| labels.chain).into_iter().flat_map(|chain| state.labelled(chain));
    chain.filter(move |other| {
        other.workarea == *workarea && other.state == MemoryState::Promoted && other.fenced_in() == memory.fenced_in()
    })
}

/// Moves a promoted memory. If that shows it to more keys, or under a stricter policy, it is reviewed again there.
///
/// The state must hold its held corrections, and its chain in the other workarea.
pub fn relocate(state: &State, permit: &Permit<can::Govern>, id: MemoryId, to: &Name) -> Result<Vec<Event>, Refusal> {
    let (directory, memory) = (state.directory(), permit.handle(state, id)?);
    let (from, to) = (permit.workarea(directory, &memory.workarea)?, permit.workarea(directory, to)?);
    if memory.state != MemoryState::Promoted {
        return Err(Refusal::wrong_state(format!(
            "Memory {id} is {}. Only a promoted one is moved.",
            memory.state.as_str()
        )));
    }
    if from.name == to.name {
        return Ok(Vec::new());
    }
    from.check_open().and(to.check_open())?;
    let is_peer = |other: &&Memory| other.fenced_in() == memory.fenced_in();
    if state
        .children(id)
        .filter(is_peer)
        .any(|child| child.state == MemoryState::Held && !child.is_working() && child.origin.supersedes == Some(id))
    {
        return Err(Refusal::wrong_state("A correction of it awaits review. Move it once that is decided."));
    }
    if from.policy.erase_needs_second && !to.policy.erase_needs_second {
        return Err(Refusal::wrong_state(format!("Erasure needs a second identity here, and not in `{}`.", to.name)));
    }
    if promoted_in_chain(state, memory, &to.name).next().is_some() {
        return Err(Refusal::new(Code::AlreadyExists, format!("`{}` has a memory under the same key.", to.name)));
    }
    let mut events = vec![Event::Moved { memory: id, to: to.name.clone() }];
    if memory.fence == Fence::SELF_SIGNED
        || to.policy.is_stricter_than(&from.policy)
        || is_wider(directory, from, to, permit.now())
    {
        events.push(Event::Reheld { memories: vec![id], cause: Return::Moved });
    }
    Ok(events)
}

fn is_wider(directory: &Directory, from: &Workarea, to: &Workarea, now: Timestamp) -> bool {
    let gains = |key: &&std::sync::Arc<crate::Key>| {
        key.access.covers(directory, &to.name) && !key.access.covers(directory, &from.name)
    };
    (from.policy.subject_required && !to.policy.subject_required)
        || directory.keys().filter(gains).any(|key| key.is_live(now))
}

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
