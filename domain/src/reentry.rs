//! The ways back into review.

use serde::{Deserialize, Serialize};

use crate::{
    Caller, Code, Directory, Event, Fence, Memory, MemoryId, MemoryState, Name, Permit, Refusal, State, Timestamp,
    Workarea, can,
    retirement::{Cause, retire},
};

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
    check_named(state.directory(), memory)?;
    Ok(Event::Reheld { memories: vec![memory.id], cause })
}

/// An erased name can be given out again, as a new principal whom R2 would not bar.
fn check_named(directory: &Directory, memory: &Memory) -> Result<(), Refusal> {
    if directory.tenant().is_some_and(|tenant| tenant.nameless.contains(&memory.origin.author.principal)) {
        return Err(Refusal::wrong_state(
            "Its author's name was erased, so no reviewer can be shown to be someone else. Write it anew.",
        ));
    }
    Ok(())
}

/// What becomes of a workarea's self-signed memories when it is committed. The state must hold them.
pub(crate) fn unsign(state: &State, workarea: &Name) -> impl Iterator<Item = Event> {
    let signed = state.loaded().filter(|memory| {
        memory.workarea == *workarea && memory.fence == Fence::SELF_SIGNED && memory.state == MemoryState::Promoted
    });
    let (named, nameless): (Vec<_>, Vec<_>) = signed.partition(|memory| check_named(state.directory(), memory).is_ok());
    let mut memories = Vec::from_iter(named.iter().map(|memory| memory.id));
    memories.sort_unstable();
    let reheld = (!memories.is_empty()).then_some(Event::Reheld { memories, cause: Return::Committed });
    reheld.into_iter().chain(retire(nameless, Cause::Nameless))
}

/// The promoted versions of a workarea that have a memory's key, in the same world. The state must hold that chain.
fn promoted_in_chain<'a>(state: &'a State, memory: &'a Memory, workarea: &'a Name) -> impl Iterator<Item = &'a Memory> {
    state.chain_of(memory.id).filter(move |other| {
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
        check_named(directory, memory)?;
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
