//! Memories that repeat or contradict each other, and how a reviewer settles that.

mod statement;

use serde::{Deserialize, Serialize};
pub(crate) use statement::Outline;
pub use statement::{Likeness, Statement};
use utoipa::ToSchema;

use crate::{
    Code, Event, Fence, Memory, MemoryId, MemoryState, Permit, Refusal, State, can, reentry,
    retirement::{self, Cause},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    /// Demotes the older one.
    KeepNew,
    /// Demotes the newer one.
    KeepOld,
    /// Both are right.
    KeepBoth,
    /// A new claim replaces both, once someone else has approved it.
    Merge,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settlement {
    pub with: MemoryId,
    pub resolution: Resolution,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged: Option<MemoryId>,
}

impl Memory {
    pub fn settlement(&self, with: MemoryId) -> Option<&Settlement> {
        self.settlements.iter().find(|settlement| settlement.with == with)
    }

    /// Whether a likeness to another promoted memory is an open conflict.
    pub fn is_unsettled(&self, with: MemoryId) -> bool {
        self.settlement(with).is_none_or(|settlement| settlement.resolution != Resolution::KeepBoth)
    }
}

/// Two memories that the caller can see and did not write, the newer first.
fn pair<'a>(state: &'a State, permit: &Permit<can::Review>, [a, b]: [MemoryId; 2]) -> Result<[&'a Memory; 2], Refusal> {
    let mut pair = [permit.handle(state, a)?, permit.handle(state, b)?];
    if a == b {
        return Err(Refusal::invalid("A conflict is between two different memories."));
    }
    if pair.iter().any(|memory| memory.is_by(permit.key().principal)) {
        return Err(Refusal::new(Code::NotIndependent, "This principal wrote one of them. Someone else must decide."));
    }
    pair.sort_unstable_by_key(|memory| std::cmp::Reverse(memory.written.seq));
    Ok(pair)
}

/// The two memories of a conflict that the caller may settle, the newer first.
pub fn sides<'a>(
    state: &'a State,
    permit: &Permit<can::Review>,
    ids: [MemoryId; 2],
) -> Result<[&'a Memory; 2], Refusal> {
    let [new, old] = pair(state, permit, ids)?;
    if [new, old].iter().any(|side| side.state != MemoryState::Promoted || side.fence == Fence::SELF_SIGNED) {
        return Err(Refusal::wrong_state("A conflict is between two memories that are reviewed and promoted."));
    }
    // With one audience, neither's history tells anyone of the other.
    let place = |side: &'a Memory| (&side.workarea, side.fence, state.labels(side.id).map(|labels| labels.subject));
    if place(new) != place(old) {
        return Err(Refusal::wrong_state("A conflict is within one workarea, one subject and one simulation."));
    }
    Ok([new, old])
}

/// It takes the place of an earlier settlement. The state must hold the claims of both that are merges.
pub fn settle(
    state: &State,
    permit: &Permit<can::Review>,
    ids: [MemoryId; 2],
    resolution: Resolution,
    merged: Option<MemoryId>,
) -> Result<Vec<Event>, Refusal> {
    let [new, old] = sides(state, permit, ids)?;
    let is_merge = |claim: &Memory| {
        claim.state == MemoryState::Held && ids.iter().all(|id| claim.origin.envelope.derives_from.contains(id))
    };
    if (resolution == Resolution::Merge) != merged.and_then(|id| state.memory(id)).is_some_and(is_merge) {
        return Err(Refusal::wrong_state("A merge needs a held claim that derives from both."));
    }
    let settled = Event::Settled { new: new.id, old: old.id, resolution, merged };
    let earlier = waiting(state, new.settlement(old.id)).filter(|claim| Some(claim.id) != merged);
    let retired = retirement::retire(loser([new, old], resolution).into_iter().chain(earlier), Cause::Conflict);
    Ok([settled].into_iter().chain(retired).collect())
}

/// A settlement's merged claim, if it is still held.
fn waiting<'a>(state: &'a State, settlement: Option<&Settlement>) -> Option<&'a Memory> {
    state.memory(settlement?.merged?).filter(|claim| claim.state == MemoryState::Held)
}

fn loser([new, old]: [&Memory; 2], resolution: Resolution) -> Option<&Memory> {
    match resolution {
        Resolution::KeepNew => Some(old),
        Resolution::KeepOld => Some(new),
        Resolution::KeepBoth | Resolution::Merge => None,
    }
}

/// Undoes a settlement. What it demoted goes back through review, since nothing is served on one reviewer's word.
///
/// The state must hold both lineages and chains, and the merged claim.
pub fn revert(state: &State, permit: &Permit<can::Review>, ids: [MemoryId; 2]) -> Result<Vec<Event>, Refusal> {
    let [new, old] = pair(state, permit, ids)?;
    let settlement = new.settlement(old.id).filter(|_| old.settlement(new.id).is_some());
    let settlement = settlement.ok_or_else(|| Refusal::wrong_state("These two have no settlement to revert."))?;
    let mut events = vec![Event::Reverted { new: new.id, old: old.id }];
    if let Some(loser) = loser([new, old], settlement.resolution) {
        events.push(reentry::restore(state, permit, loser.id)?);
    }
    if [new, old]
        .iter()
        .any(|side| settlement.merged.is_some() && side.successor.map(|(by, _)| by) == settlement.merged)
    {
        return Err(Refusal::wrong_state(
            "The merge was approved, and has replaced them. Correct that memory instead.",
        ));
    }

    events.extend(retirement::retire(waiting(state, Some(settlement)), Cause::Conflict));
    Ok(events)
}

/// A merge supersedes one side as any correction does. Its promotion also takes the other's place.
pub(crate) fn complete_merge(state: &State, merged: &Memory) -> Vec<Event> {
    let sources = merged.origin.envelope.derives_from.iter().filter_map(|id| state.memory(*id));
    let is_other_side = |side: &&Memory| {
        side.settlements.iter().any(|settlement| settlement.merged == Some(merged.id))
            && Some(side.id) != merged.origin.supersedes
            && (side.state, &side.workarea, side.fence) == (MemoryState::Promoted, &merged.workarea, merged.fence)
    };
    sources.filter(is_other_side).map(|side| Event::Superseded { memory: side.id, by: merged.id }).collect()
}
