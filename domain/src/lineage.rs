//! What a memory descends from, and so who may not review it (R2).

use std::collections::HashSet;

use crate::{Caller, Code, Identity, Memory, MemoryId, Refusal, State, policy::Independence};

/// A memory and all that it descends from, or the first of those that is not loaded.
pub fn closure(state: &State, id: MemoryId) -> Result<Vec<&Memory>, MemoryId> {
    let (mut found, mut seen, mut open) = (Vec::new(), HashSet::from([id]), vec![id]);
    while let Some(next) = open.pop() {
        let memory = state.memory(next).ok_or(next)?;
        open.extend(memory.parents().filter(|parent| seen.insert(*parent)));
        found.push(memory);
    }
    Ok(found)
}

/// R2: refuses a caller who wrote the memory, or anything in its lineage.
///
/// A key has one principal for life, so to check the principal is to check the key too.
pub(crate) fn check_independent(
    state: &State,
    caller: &Caller,
    memory: &Memory,
    independence: Independence,
) -> Result<(), Refusal> {
    check_apart(state, &caller.identity(), memory, independence)
}

/// The same, for whoever the journal says has acted.
pub(crate) fn check_apart(
    state: &State,
    who: &Identity,
    memory: &Memory,
    independence: Independence,
) -> Result<(), Refusal> {
    let lineage =
        closure(state, memory.id).map_err(|_| Refusal::unavailable("The lineage is not loaded. Try again."))?;
    if lineage.iter().any(|ancestor| ancestor.is_by(who.principal)) {
        let detail = "This principal wrote the memory, or one that it descends from. Someone else must review it.";
        return Err(Refusal::new(Code::NotIndependent, detail));
    }
    let is_apart = |crew| lineage.iter().all(|ancestor| ancestor.origin.author.crew.as_ref() != Some(crew));
    if independence == Independence::Crew && !who.crew.as_ref().is_some_and(is_apart) {
        let detail =
            "Here a reviewer needs a crew, and one that wrote neither the memory nor any that it descends from.";
        return Err(Refusal::new(Code::NotIndependent, detail));
    }
    Ok(())
}

/// Whether the caller can see a memory in play that derives from an episode. The state must hold all that does.
pub fn is_consolidated(state: &State, caller: &Caller, episode: MemoryId) -> bool {
    state.children(episode).any(|summary| {
        summary.origin.envelope.derives_from.contains(&episode)
            && summary.is_in_play()
            && !summary.is_working()
            && caller.handle(state, summary.id).is_ok()
    })
}
