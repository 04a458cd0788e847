//! Serves and verdicts: the only way from held to promoted.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Approver, Basis, Code, Credential, Digest, Directory, Event, Fence, FileId, KeyId, Memory, MemoryId, MemoryState,
    Permit, Policy, Refusal, Seq, ServeId, State, Timestamp, can, conflict, lineage,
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
    /// The attachments that the reviewer has fetched in full.
    pub fetched: Vec<FileId>,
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
    if memory.is_working() || !permit.is_near(state, memory) || !permit.passes_fence(state.directory(), memory) {
        return Err(no_serve());
    }
    if memory.state != MemoryState::Held {
        return Err(stale(format!("The memory is {} now.", memory.state.as_str())));
    }
    let policy = &permit.workarea(state.directory(), &memory.workarea)?.policy;
    lineage::check_independent(state, permit, memory, policy.independence)?;
    let (approver, with_this) = (approver(permit), approvers_with(memory, approver(permit)));
    if is_enough(policy, memory, &with_this) {
        return Ok(());
    }
    if memory.approvers.iter().any(|earlier| earlier.principal == approver.principal) {
        return Err(Refusal::new(Code::NotIndependent, "This principal has approved already. It needs someone else."));
    }
    if with_this.len() >= policy.approvals.into() {
        return Err(Refusal::forbidden("The last approval that this claim needs is a person's."));
    }
    Ok(())
}

fn approver(permit: &Permit<can::Review>) -> Approver {
    Approver { principal: permit.key().principal, human: permit.key().human }
}

/// One principal counts once.
fn approvers_with(memory: &Memory, approver: Approver) -> Vec<Approver> {
    memory
        .approvers
        .iter()
        .copied()
        .filter(|earlier| earlier.principal != approver.principal)
        .chain([approver])
        .collect()
}

pub(crate) fn is_enough(policy: &Policy, memory: &Memory, approvers: &[Approver]) -> bool {
    approvers.len() >= policy.approvals.into()
        && (!policy.needs_human(&memory.origin) || approvers.iter().any(|approver| approver.human))
}

/// Why the live keys cannot promote a held claim, even if all that may approve it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// No dreamer key reaches it.
    NoReviewer,
    /// Those that do are of its authors or their crews.
    NotIndependent,
    TooFewReviewers,
    NoPerson,
}

/// Every key that can review now, to try on a claim.
pub struct Reviewers(Vec<Permit<can::Review>>);

impl Reviewers {
    pub fn at(directory: &Directory, now: Timestamp) -> Self {
        let credentials = directory.keys().map(|key| Credential { key: key.id, hash: key.hash, pin: None });
        Self(credentials.filter_map(|credential| Permit::check(directory, credential, now).ok()).collect())
    }

    /// The state must hold the memory's lineage.
    pub fn obstacle(&self, state: &State, memory: &Memory) -> Option<Obstacle> {
        let policy = &state.directory().workarea(&memory.workarea)?.policy;
        let (mut obstacle, mut approvers) = (Obstacle::NoReviewer, memory.approvers.clone());
        for permit in &self.0 {
            if !permit.is_near(state, memory) || !permit.passes_fence(state.directory(), memory) {
                continue;
            }
            obstacle = obstacle.max(Obstacle::NotIndependent);
            if lineage::check_independent(state, permit, memory, policy.independence).is_err() {
                continue;
            }
            let approver = approver(permit);
            match approvers.iter_mut().find(|earlier| earlier.principal == approver.principal) {
                Some(earlier) => earlier.human |= approver.human,
                None => approvers.push(approver),
            }
            if is_enough(policy, memory, &approvers) {
                return None;
            }
            obstacle =
                if approvers.len() < policy.approvals.into() { Obstacle::TooFewReviewers } else { Obstacle::NoPerson };
        }
        Some(obstacle)
    }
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
        fetched: Vec::new(),
        used: false,
    }
}

/// The serve, if it is this reviewer's.
pub fn own<'a>(permit: &Permit<can::Review>, serve: Option<&'a Serve>) -> Result<&'a Serve, Refusal> {
    serve.filter(|serve| serve.reviewer == permit.key().origin).ok_or_else(no_serve)
}

/// The serve, if it is this reviewer's and still live.
pub fn live<'a>(permit: &Permit<can::Review>, serve: Option<&'a Serve>) -> Result<&'a Serve, Refusal> {
    match own(permit, serve)? {
        serve if serve.used => Err(stale("The serve has been used.".to_owned())),
        serve if serve.expires_at <= permit.now() => Err(stale("The serve has run out.".to_owned())),
        serve => Ok(serve),
    }
}

/// The memory that a serve shows, for as long as the reviewer may judge it. The state must hold its lineage.
pub fn served<'a>(state: &'a State, permit: &Permit<can::Review>, serve: &Serve) -> Result<&'a Memory, Refusal> {
    let memory = state.memory(serve.memory).ok_or_else(no_serve)?;
    check_reviewable(state, permit, memory)?;
    if serve.round != memory.held.seq {
        return Err(stale("The memory has changed since it was served.".to_owned()));
    }
    Ok(memory)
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
    let memory = served(state, permit, serve)?;
    if digest != memory.origin.commitment {
        return Err(Refusal::new(Code::WrongDigest, "Send the `digest` that came with this serve."));
    }
    if memory.origin.files.iter().any(|citation| !serve.fetched.contains(&citation.file)) {
        let detail = format!("Fetch every attachment first, from /v1/reviews/{}/attachments/DIGEST.", serve.id);
        return Err(Refusal::new(Code::UnfetchedAttachment, detail));
    }
    let basis = Basis { serve: serve.id, digest, shown: serve.shown.clone() };
    if decision == Decision::Reject {
        return Ok(vec![Event::Rejected { memory: memory.id, basis }]);
    }
    let workarea = permit.workarea(state.directory(), &memory.workarea)?;
    workarea.check_open()?;
    let mut events = vec![Event::Approved { memory: memory.id, approver: approver(permit), basis }];
    if is_enough(&workarea.policy, memory, &approvers_with(memory, approver(permit))) {
        events.push(Event::Promoted { memory: memory.id, policy: workarea.policy.clone(), self_signed: false });
        events.extend(replace(state, memory)?);
        events.extend(conflict::complete_merge(state, memory));
    }
    Ok(events)
}

/// What a promotion does to the version that the memory replaces, and to the corrections that it has beaten.
fn replace(state: &State, memory: &Memory) -> Result<Vec<Event>, Refusal> {
    let (by, simulation) = (memory.id, memory.fenced_in().and_then(|id| state.directory().simulation(id)));
    let beaten = || {
        Refusal::wrong_state(
            "Another version was promoted first, or the one that this corrects has moved. Reject this one.",
        )
    };
    let (old, mut events) = (memory.origin.supersedes, Vec::new());
    if let Some(old) = old.and_then(|old| state.memory(old)) {
        let shadowing = simulation.filter(|_| old.fenced_in().is_none());
        let shadow = shadowing.and_then(|simulation| simulation.shadow_of(old)).map(|shadow| shadow.by);
        match (shadow.or(old.successor.map(|(successor, _)| successor)), shadowing) {
            // It was promoted before, and is back from another review.
            (Some(successor), _) if successor == by => {}
            (None, _) if old.workarea != memory.workarea => return Err(beaten()),
            (None, Some(simulation)) => {
                events.push(Event::Shadowed { simulation: simulation.id, memory: old.id, doc: old.written.seq, by })
            }
            (None, None) => events.push(Event::Superseded { memory: old.id, by }),
            (Some(_), _) => return Err(beaten()),
        }
    }

    let chain = state.chain_of(by);
    let corrections = old
        .into_iter()
        .flat_map(|old| state.children(old))
        .filter(|rival| rival.origin.supersedes == old && rival.state == MemoryState::Held);
    let is_rival = |rival: &&Memory| {
        rival.id != by && Some(rival.id) != old && !rival.is_working()
            // Back from another review, it can have a correction waiting, which comes after it.
            && rival.origin.supersedes != Some(by)
            && rival.workarea == memory.workarea
            && rival.fenced_in() == memory.fenced_in()
    };
    for rival in chain
        .chain(corrections)
        .filter(is_rival)
        .map(|rival| (rival.id, rival))
        .collect::<BTreeMap<_, _>>()
        .into_values()
    {
        match rival.state {
            MemoryState::Held => events.push(Event::Overtaken { memory: rival.id, by }),
            MemoryState::Promoted if rival.fence == Fence::SELF_SIGNED => {
                events.push(Event::Superseded { memory: rival.id, by })
            }
            MemoryState::Promoted => return Err(beaten()),
            _ => {}
        }
    }
    Ok(events)
}

fn no_serve() -> Refusal {
    Refusal::not_found("such serve")
}

fn stale(why: String) -> Refusal {
    Refusal::new(Code::StaleServe, format!("{why} Ask for the next one."))
}
