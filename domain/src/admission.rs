//! Writing a claim: it is held, found to be a duplicate, or refused.

use crate::{
    Caller, Digest, Envelope, Event, Fingerprint, Labels, Memory, MemoryId, MemoryState, Name, Origin, Permit, Refusal,
    State, can,
};

/// A claim that is checked and sealed, as the rules see it.
#[derive(Clone, Debug)]
pub struct Draft {
    pub id: MemoryId,
    pub workarea: Name,
    pub envelope: Envelope,
    pub supersedes: Option<MemoryId>,
    pub commitment: Digest,
    pub labels: Labels,
}

#[derive(Debug)]
pub enum Admission {
    /// The claim exists already, under this id.
    Duplicate(MemoryId),
    New(Vec<Event>),
}

/// Decides on a draft. The state must hold the memories that it names, and the live ones that share its labels.
pub fn admit(state: &State, permit: &Permit<can::Write>, draft: &Draft) -> Result<Admission, Refusal> {
    permit.workarea(state.directory(), &draft.workarea)?.check_open()?;
    for source in &draft.envelope.derives_from {
        permit.memory(state, *source)?;
    }
    let current = draft.labels.chain.and_then(|chain| current_version(state, permit, &draft.workarea, chain));
    if let Some(twin) = duplicate(state, permit, draft, current) {
        return Ok(Admission::Duplicate(twin.id));
    }
    let (supersedes, withdraws) = match replaced(state, permit, draft, current)? {
        Some(held) if held.state == MemoryState::Held => (held.origin.supersedes, Some(held.id)),
        promoted => (promoted.map(|memory| memory.id), None),
    };
    let origin = Origin {
        author: permit.identity(),
        commitment: draft.commitment,
        envelope: draft.envelope.clone(),
        supersedes,
        withdraws,
    };
    let mut events = vec![Event::Held { memory: draft.id, workarea: draft.workarea.clone(), origin }];
    events.extend(withdraws.map(|memory| Event::Superseded { memory, by: draft.id }));
    Ok(Admission::New(events))
}

/// The memories with a label that count for this caller: those promoted, and its own that are held.
fn live<'a>(
    state: &'a State,
    caller: &Caller,
    workarea: &Name,
    label: Fingerprint,
) -> impl Iterator<Item = &'a Memory> {
    state.labelled(label).filter(move |memory| {
        memory.workarea == *workarea
            && matches!(memory.state, MemoryState::Held | MemoryState::Promoted)
            && caller.sees(state, memory)
    })
}

/// The version of a chain that counts for this caller: its own held one, or else the promoted one.
pub fn current_version<'a>(
    state: &'a State,
    caller: &Caller,
    workarea: &Name,
    chain: Fingerprint,
) -> Option<&'a Memory> {
    live(state, caller, workarea, chain).max_by_key(|memory| (memory.state == MemoryState::Held, memory.written.seq))
}

fn duplicate<'a>(state: &'a State, caller: &Caller, draft: &Draft, current: Option<&Memory>) -> Option<&'a Memory> {
    live(state, caller, &draft.workarea, draft.labels.fingerprint).find(|twin| {
        let same_correction =
            draft.supersedes.is_none_or(|old| [twin.origin.supersedes, twin.origin.withdraws].contains(&Some(old)));
        // Writing a key's promoted value again, over a held change to it, is a change back.
        same_correction && current.is_none_or(|current| current.id == twin.id)
    })
}

/// The version that the draft takes the place of.
fn replaced<'a>(
    state: &'a State,
    caller: &Caller,
    draft: &Draft,
    current: Option<&'a Memory>,
) -> Result<Option<&'a Memory>, Refusal> {
    let Some(id) = draft.supersedes else { return Ok(current) };
    let old = caller.memory(state, id)?;
    if old.workarea != draft.workarea {
        return Err(Refusal::invalid(format!("Memory {id} is in `{}`. Write its correction there.", old.workarea)));
    }
    if caller.pin().is_some() && state.labels(id).map(|labels| labels.subject) != caller.pin() {
        return Err(Refusal::forbidden("A request pinned to a subject corrects only that subject's memories."));
    }
    if !matches!(old.state, MemoryState::Held | MemoryState::Promoted) {
        let was = old.state.as_str();
        return Err(Refusal::wrong_state(format!(
            "Memory {id} is {was}. Correct the current version, or write a new claim."
        )));
    }
    match current {
        None => Ok(Some(old)),
        Some(current) if current.id == id || current.origin.supersedes == Some(id) => Ok(Some(current)),
        Some(current) => {
            Err(Refusal::wrong_state(format!("That `key` names memory {}. Supersede that one.", current.id)))
        }
    }
}
