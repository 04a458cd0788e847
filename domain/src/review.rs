//! Serves and verdicts: the only way from held to promoted.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Basis, Code, Digest, Event, KeyId, Memory, MemoryId, MemoryState, Permit, Policy, Refusal, Seq, ServeId, State,
    Timestamp, can, lineage,
};

/// How long a reviewer has a memory to itself.
pub const LEASE: Duration = Duration::from_secs(600);

/// A held memory, leased to one reviewer for one verdict.
#[derive(Clone, Debug, PartialEq)]
pub struct Serve {
    pub id: ServeId,
    pub memory: MemoryId,
    /// The reviewer's line of keys.
    pub reviewer: KeyId,
    /// When the memory had last entered review. If it enters again, this serve is of no use.
    pub round: Seq,
    pub expires_at: Timestamp,
    /// The other memories that were shown with it.
    pub shown: Vec<MemoryId>,
    pub used: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    Reject,
}

/// Refuses unless this reviewer may judge this memory now. The state must hold its lineage.
pub fn check_reviewable(state: &State, permit: &Permit<can::Review>, memory: &Memory) -> Result<(), Refusal> {
    if !permit.is_near(state, memory) {
        return Err(no_serve());
    }
    if memory.state != MemoryState::Held {
        return Err(stale(format!("The memory is {} now.", memory.state.as_str())));
    }
    lineage::check_independent(state, permit, memory)?;
    // One who has approved is served again only when the policy has since dropped to what is already given.
    let enough = memory.approvers.len() >= usize::from(policy_of(state, permit, memory)?.approvals);
    if memory.approvers.contains(&permit.key().principal) && !enough {
        return Err(Refusal::new(Code::NotIndependent, "This principal has approved already. It needs someone else."));
    }
    Ok(())
}

/// A new lease on a memory that [`check_reviewable`] has passed.
pub fn lease(permit: &Permit<can::Review>, id: ServeId, memory: &Memory) -> Serve {
    Serve {
        id,
        memory: memory.id,
        reviewer: permit.key().origin,
        round: memory.held.seq,
        expires_at: permit.now().plus(LEASE),
        shown: Vec::new(),
        used: false,
    }
}

/// The serve, if it is this reviewer's and still live.
pub fn live<'a>(permit: &Permit<can::Review>, serve: Option<&'a Serve>) -> Result<&'a Serve, Refusal> {
    match serve.filter(|serve| serve.reviewer == permit.key().origin) {
        None => Err(no_serve()),
        Some(serve) if serve.used => Err(stale("The serve has been used.".to_owned())),
        Some(serve) if serve.expires_at <= permit.now() => Err(stale("The serve has run out.".to_owned())),
        Some(serve) => Ok(serve),
    }
}

/// Decides on a verdict. The state must hold the memory's lineage, and the live memories that it competes with.
pub fn judge(
    state: &State,
    permit: &Permit<can::Review>,
    serve: Option<&Serve>,
    digest: Digest,
    decision: Decision,
) -> Result<Vec<Event>, Refusal> {
    let serve = live(permit, serve)?;
    let memory = state.memory(serve.memory).ok_or_else(no_serve)?;
    check_reviewable(state, permit, memory)?;
    if serve.round != memory.held.seq {
        return Err(stale("The memory has changed since it was served.".to_owned()));
    }
    if digest != memory.origin.commitment {
        return Err(Refusal::new(Code::WrongDigest, "Send the `digest` that came with this serve."));
    }
    let basis = Basis { serve: serve.id, digest, shown: serve.shown.clone() };
    if decision == Decision::Reject {
        return Ok(vec![Event::Rejected { memory: memory.id, basis }]);
    }
    let (policy, reviewer) = (policy_of(state, permit, memory)?, permit.key().principal);
    let mut events = vec![Event::Approved { memory: memory.id, reviewer, basis }];
    if memory.approvers.len() + usize::from(!memory.approvers.contains(&reviewer)) >= usize::from(policy.approvals) {
        events.extend(promote(state, memory, policy)?);
    }
    Ok(events)
}

/// Promotes a memory over the version that it replaces, and closes the corrections that it has beaten.
fn promote(state: &State, memory: &Memory, policy: &Policy) -> Result<Vec<Event>, Refusal> {
    let old = memory.origin.supersedes;
    let chain = state.labels(memory.id).and_then(|labels| labels.chain);
    let mut rivals: Vec<_> =
        (old.into_iter().flat_map(|old| state.children(old)).filter(|rival| rival.origin.supersedes == old))
            .chain(chain.into_iter().flat_map(|chain| state.labelled(chain)))
            .filter(|rival| rival.id != memory.id && Some(rival.id) != old && rival.workarea == memory.workarea)
            .collect();
    rivals.sort_unstable_by_key(|rival| rival.id);
    rivals.dedup_by_key(|rival| rival.id);
    let replaced_already = old.and_then(|old| state.memory(old)?.successor).is_some();
    if replaced_already || rivals.iter().any(|rival| rival.state == MemoryState::Promoted) {
        return Err(Refusal::wrong_state("Another version was promoted first. Reject this one."));
    }
    let by = memory.id;
    let mut events = vec![Event::Promoted { memory: by, policy: policy.clone() }];
    events.extend(old.map(|memory| Event::Superseded { memory, by }));
    events.extend(
        rivals
            .iter()
            .filter(|rival| rival.state == MemoryState::Held)
            .map(|rival| Event::Overtaken { memory: rival.id, by }),
    );
    Ok(events)
}

fn policy_of<'a>(state: &'a State, permit: &Permit<can::Review>, memory: &Memory) -> Result<&'a Policy, Refusal> {
    Ok(&permit.workarea(state.directory(), &memory.workarea)?.policy)
}

fn no_serve() -> Refusal {
    Refusal::not_found("such serve")
}

fn stale(why: String) -> Refusal {
    Refusal::new(Code::StaleServe, format!("{why} Ask for the next one."))
}
