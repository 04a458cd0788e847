//! Proposals: the one mechanism for every act that needs a second identity.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Caller, Code, DisclosureId, Event, Identity, MemoryId, Moment, Name, Permit, PrincipalId, ProposalId, Refusal,
    Role, State, Status, can,
    erasure::{self, Order},
    limits, lineage, ontology,
    policy::Independence,
    reentry,
    retirement::{self, Cause},
};

/// How an edge's source stands to its target. Workareas have the first four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    RelatesTo,
    Continues,
    DerivedFrom,
    Mirrors,
    Supports,
    Contradicts,
    Causes,
    PartOf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Act {
    Transition {
        workarea: Name,
        to: Status,
    },
    WorkareaEdge {
        source: Name,
        relation: Relation,
        target: Name,
    },
    Edge {
        source: MemoryId,
        relation: Relation,
        target: MemoryId,
    },
    /// That a workarea gain a sub-kind.
    SubKind {
        workarea: Name,
        name: Name,
        parent: Name,
    },
    /// That a memory be demoted.
    Dispute {
        memory: MemoryId,
    },
    Restore {
        memory: MemoryId,
    },
    Erasure {
        order: Order,
    },
    /// That the proposer be shown what is written about one subject and not promoted. Which one is in a side record.
    Disclosure {
        request: DisclosureId,
    },
}

impl Act {
    /// The memories that must be loaded to decide on it. It is about the first.
    pub fn memories(&self) -> Vec<MemoryId> {
        match self {
            Self::Edge { source, target, .. } => vec![*source, *target],
            Self::Dispute { memory } | Self::Restore { memory } => vec![*memory],
            Self::Transition { .. }
            | Self::WorkareaEdge { .. }
            | Self::SubKind { .. }
            | Self::Erasure { .. }
            | Self::Disclosure { .. } => Vec::new(),
        }
    }

    /// Who may propose it, and who may ratify it.
    fn roles(&self) -> [&'static [Role]; 2] {
        use Role::*;
        match self {
            Self::Transition { .. } | Self::WorkareaEdge { .. } => [&[Dreamer, Admin], &[Dreamer, Admin]],
            Self::SubKind { .. } => [&[Writer, Dreamer, Admin], &[Dreamer, Admin]],
            Self::Edge { .. } => [&[Writer, Dreamer], &[Dreamer]],
            Self::Dispute { .. } => [&[Writer, Dreamer], &[Dreamer, Admin]],
            Self::Restore { .. } => [&[Dreamer, Admin], &[Dreamer, Admin]],
            Self::Erasure { .. } | Self::Disclosure { .. } => [&[Admin], &[Dreamer, Admin]],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProposalState {
    Pending,
    Ratified,
    Declined,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub id: ProposalId,
    pub act: Act,
    pub proposer: Identity,
    pub proposed: Moment,
    pub state: ProposalState,
    pub decided: Option<(PrincipalId, Moment)>,
}

/// Refuses unless the caller may see all that the act names.
fn check_visible(state: &State, caller: &Caller, act: &Act) -> Result<(), Refusal> {
    let reached = |name| caller.workarea(state.directory(), name).map(drop);
    match act {
        Act::Transition { workarea, .. } | Act::SubKind { workarea, .. } => reached(workarea),
        Act::WorkareaEdge { source, target, .. } => reached(source).and(reached(target)),
        Act::Erasure { order } => order.within.iter().flatten().try_for_each(reached),
        Act::Disclosure { .. } if caller.key().reaches_everything(state.directory()) => Ok(()),
        Act::Disclosure { .. } => Err(Refusal::forbidden("A disclosure needs a key that is granted all of `root`.")),
        _ => act.memories().into_iter().try_for_each(|id| caller.handle(state, id).map(drop)),
    }
}

/// What the act does, if it can be done now. It is asked when the act is proposed, and again when it is ratified.
fn effects(state: &State, caller: &Caller, act: &Act) -> Result<Vec<Event>, Refusal> {
    check_visible(state, caller, act)?;
    let directory = state.directory();
    Ok(match act.clone() {
        Act::Transition { workarea, to } => {
            caller.workarea(directory, &workarea)?.check_transition(directory, to)?;
            let unsigned = Vec::from_iter(reentry::unsign(state, &workarea));
            [Event::Transitioned { workarea, to }].into_iter().chain(unsigned).collect()
        }
        Act::WorkareaEdge { source, relation, target } => {
            if relation > Relation::Mirrors || source == target {
                return Err(Refusal::invalid(
                    "An edge joins two different workareas by relates_to, continues, derived_from or mirrors.",
                ));
            }
            vec![Event::WorkareasLinked { source, relation, target }]
        }
        Act::Edge { source, relation, target } => {
            let (source, target) = (caller.handle(state, source)?, caller.handle(state, target)?);
            caller.workarea(directory, &source.workarea)?.check_open()?;
            if source.id == target.id {
                return Err(Refusal::invalid("An edge joins two different memories."));
            }
            if target.fenced_in().is_some_and(|simulation| source.fenced_in() != Some(simulation)) {
                return Err(Refusal::wrong_state(
                    "Only a memory of the same simulation can have an edge to a simulated one.",
                ));
            }
            if [source, target].iter().any(|end| !end.is_in_play()) {
                return Err(Refusal::wrong_state(
                    "An edge joins memories that are promoted or superseded, or are the caller's own and held.",
                ));
            }
            // An author's own pending edge is among them already.
            let others = source.edges.iter().filter(|edge| (edge.relation, edge.target) != (relation, target.id));
            limits::SOURCES.check("edges", others.count() + 1)?;
            Vec::new()
        }
        Act::Dispute { memory } => match caller.handle(state, memory)? {
            memory if memory.is_shelved() => retirement::retire([memory], Cause::Disputed).into_iter().collect(),
            other => {
                return Err(Refusal::wrong_state(format!(
                    "The memory is {}, so there is nothing to dispute.",
                    other.state.as_str()
                )));
            }
        },
        Act::SubKind { workarea, name, parent } => vec![ontology::define(directory, caller, workarea, name, parent)?],
        Act::Restore { memory } => vec![reentry::restore(state, caller, memory)?],
        Act::Erasure { order } => vec![erasure::start(directory, caller, order)?],
        Act::Disclosure { .. } => Vec::new(),
    })
}

fn check_role(caller: &Caller, roles: &[Role], verb: &str) -> Result<(), Refusal> {
    let role = caller.key().role;
    if roles.contains(&role) {
        Ok(())
    } else {
        Err(Refusal::forbidden(format!("This {} key cannot {verb} that.", role.as_str())))
    }
}

#[derive(Debug)]
pub enum Proposing {
    /// The same principal has this pending already.
    Pending(ProposalId),
    New(Box<Event>),
}

/// The state must hold the act's memories, and the pending proposals about them.
pub fn propose(state: &State, caller: &Caller, id: ProposalId, act: Act) -> Result<Proposing, Refusal> {
    check_role(caller, act.roles()[0], "propose")?;
    effects(state, caller, &act)?;
    let is_same = |other: &&Proposal| {
        other.state == ProposalState::Pending && other.act == act && other.proposer.principal == caller.key().principal
    };
    Ok(match state.proposals().find(is_same) {
        Some(pending) => Proposing::Pending(pending.id),
        None => Proposing::New(Box::new(Event::Proposed { proposal: id, proposer: caller.identity(), act })),
    })
}

/// Whether the caller may see a proposal: its own, or one that its role decides, about things that it can see.
pub fn is_visible(state: &State, caller: &Caller, proposal: &Proposal) -> bool {
    let involved =
        proposal.proposer.principal == caller.key().principal || proposal.act.roles()[1].contains(&caller.key().role);
    involved && caller.key().role != Role::Reader && check_visible(state, caller, &proposal.act).is_ok()
}

/// A proposal that the caller may see. The state must hold its act's memories.
fn find<'a>(state: &'a State, caller: &Caller, id: ProposalId) -> Result<&'a Proposal, Refusal> {
    state.proposal(id).filter(|proposal| is_visible(state, caller, proposal)).ok_or_else(no_proposal)
}

pub fn no_proposal() -> Refusal {
    Refusal::not_found("such proposal")
}

fn pending<'a>(state: &'a State, caller: &Caller, id: ProposalId) -> Result<&'a Proposal, Refusal> {
    let proposal = find(state, caller, id)?;
    if proposal.state == ProposalState::Pending {
        Ok(proposal)
    } else {
        Err(Refusal::wrong_state("The proposal has been decided."))
    }
}

/// R2: the ratifier is never the proposer. For a transition, the state must hold the workarea's self-signed memories.
pub fn ratify(state: &State, permit: &Permit<can::Govern>, id: ProposalId) -> Result<Vec<Event>, Refusal> {
    let Proposal { act, proposer, .. } = pending(state, permit, id)?;
    if proposer.principal == permit.key().principal {
        return Err(Refusal::new(
            Code::NotIndependent,
            "This principal made the proposal. Someone else must ratify it.",
        ));
    }
    check_role(permit, act.roles()[1], "ratify")?;
    let ratified =
        Event::Ratified { proposal: id, by: permit.key().principal, memory: act.memories().first().copied() };
    Ok([ratified].into_iter().chain(effects(state, permit, act)?).collect())
}

/// Declines a proposal, or withdraws one's own. The state must hold the lineage of its memories.
pub fn decline(state: &State, permit: &Permit<can::Propose>, id: ProposalId) -> Result<Event, Refusal> {
    let Proposal { act, proposer, .. } = pending(state, permit, id)?;
    let principal = permit.key().principal;
    match act {
        _ if proposer.principal == principal => {}
        // R2: an edge may be what bars this reviewer, so it cannot be the one to remove it.
        Act::Edge { target, .. } => {
            lineage::check_independent(state, permit, permit.handle(state, *target)?, Independence::Principal)?
        }
        Act::Dispute { memory } if permit.handle(state, *memory)?.is_by(principal) => {
            return Err(Refusal::new(
                Code::NotIndependent,
                "This principal wrote the memory. Someone else must decline the dispute.",
            ));
        }
        _ => {}
    }
    let memory = act.memories().first().copied();
    Ok(Event::Declined { proposal: id, by: permit.key().principal, memory })
}
