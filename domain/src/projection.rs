//! The one projection of the journal onto the state. Live writes and replays both come through here.
//!
//! Each part answers `None` to an entry that cannot follow from the state before it.

use crate::{
    Edge, Entry, Event, Fence, Key, Listing, Memory, MemoryState, Name, Policy, Seq, SimulationId, State, Tenant,
    Workarea,
    conflict::{Resolution, Settlement},
    erasure::Erasure,
    proposal::{Act, Proposal, ProposalState},
    reentry::Return,
    simulation::{Shadow, Simulation},
};

/// An entry that does not follow from the state before it.
#[derive(Debug, thiserror::Error)]
#[error("journal entry {0} does not follow from the entries before it")]
pub struct Incoherent(pub Seq);

impl State {
    /// Applies one entry. The memories, the proposal and the erasure that it names must be loaded.
    pub fn project(&mut self, entry: &Entry) -> Result<(), Incoherent> {
        let parts = [Self::project_directory, Self::project_proposal, Self::project_erasure, Self::project_memories];
        parts.into_iter().try_for_each(|part| part(self, entry)).ok_or(Incoherent(entry.seq))
    }

    fn project_directory(&mut self, entry: &Entry) -> Option<()> {
        let directory = &self.directory;
        let tenant = || directory.tenant().cloned();
        let key = |id: &_| directory.key(*id).map(|key| Key::clone(key));
        let workarea = |name| directory.workarea(name).cloned();
        let simulation = |id: &_| directory.simulation(*id).cloned();
        // A simulation's record changes only when it is first seen in a workarea.
        let spread = |id: Option<SimulationId>, to: &Name| {
            let mut simulation =
                directory.simulation(id?).filter(|simulation| !simulation.workareas.contains(to))?.clone();
            simulation.workareas.insert(to.clone());
            Some(Listing::Simulation(simulation))
        };
        let is_handed_over = directory.tenant().is_some_and(|tenant| tenant.heir.is_some());
        (is_handed_over == matches!(entry.event, Event::TakenOver {} | Event::HandOverVoided {})).then_some(())?;
        let listing = match &entry.event {
            Event::TenantCreated { name, signer } => Some(Listing::Tenant(Tenant::new(name.clone(), signer.clone()))),
            Event::HandedOver { to } => Some(Listing::Tenant(Tenant { heir: Some(to.clone()), ..tenant()? })),
            Event::HandOverVoided {} => Some(Listing::Tenant(Tenant { heir: None, ..tenant()? })),
            Event::TakenOver {} => {
                let mut tenant = tenant()?;
                tenant.signers.extend(tenant.heir.take());
                tenant.hand_overs.push(entry.seq - 1);
                Some(Listing::Tenant(tenant))
            }
            Event::Suspended {} => Some(Listing::Tenant(Tenant { suspended: true, ..tenant()? })),
            Event::Resumed {} => Some(Listing::Tenant(Tenant { suspended: false, ..tenant()? })),
            Event::PluginsChanged { plugins } => {
                Some(Listing::Tenant(Tenant { plugins: plugins.clone(), ..tenant()? }))
            }
            Event::TenantKeyRetired { generation } => {
                Some(Listing::Tenant(Tenant { oldest_key: generation + 1, ..tenant()? }))
            }

            Event::NameErased { principal, .. } => {
                let mut tenant = tenant()?;
                tenant.nameless.insert(*principal);
                Some(Listing::Tenant(tenant))
            }

            Event::WebhookAdded { webhook } => {
                let mut tenant = tenant()?;
                tenant.webhooks.insert(*webhook).then_some(Listing::Tenant(tenant))
            }
            Event::WebhookRemoved { webhook } => {
                let mut tenant = tenant()?;
                tenant.webhooks.remove(webhook).then_some(Listing::Tenant(tenant))
            }
            Event::WorkareaCreated(workarea) => Some(Listing::Workarea(workarea.clone())),
            Event::PolicySet { workarea: name, policy } => {
                Some(Listing::Workarea(Workarea { policy: policy.clone(), ..workarea(name)? }))
            }
            Event::CrewSet { workarea: name, crew } => {
                Some(Listing::Workarea(Workarea { crew: crew.clone(), ..workarea(name)? }))
            }
            Event::Transitioned { workarea: name, to } => {
                let old = workarea(name)?;
                Some(Listing::Workarea(Workarea {
                    status: *to,
                    policy: Policy { self_sign: false, ..old.policy },
                    ..old
                }))
            }
            Event::WorkareasLinked { source, relation, target } => {
                let mut source = workarea(source)?;
                source.edges.insert((*relation, target.clone()));
                Some(Listing::Workarea(source))
            }

            Event::KindDefined { workarea: name, kind, above } => {
                let mut workarea = workarea(name)?;
                workarea.kinds.insert(kind.clone(), above.clone());
                Some(Listing::Workarea(workarea))
            }
            Event::KeyIssued(key) => Some(Listing::Key(key.clone())),
            Event::KeyRetired { key: id, at } => Some(Listing::Key(Key { retired_at: Some(*at), ..key(id)? })),
            Event::KeyRevoked { key: id } => Some(Listing::Key(Key { revoked_at: Some(entry.at), ..key(id)? })),

            Event::SimulationOpened { simulation: id, audience } => Some(Listing::Simulation(Simulation {
                id: *id,
                fence: Fence(entry.seq),
                audience: audience.clone(),
                opened_at: entry.at,
                ended_at: None,
                workareas: Default::default(),
                shadows: Vec::new(),
            })),
            Event::SimulationEnded { simulation: id } => Some(Listing::Simulation(Simulation {
                ended_at: Some(entry.at),
                shadows: Vec::new(),
                ..simulation(id)?
            })),
            Event::Shadowed { simulation: id, doc, by, .. } => {
                let mut simulation = simulation(id)?;
                simulation.shadows.push(Shadow { doc: *doc, by: *by, since: entry.at });
                Some(Listing::Simulation(simulation))
            }
            Event::Held { workarea, origin, .. } => spread(origin.simulation, workarea),
            Event::Moved { memory, to } => spread(self.memory(*memory)?.fenced_in(), to),
            _ => None,
        };
        if let Some(listing) = listing {
            self.directory.put(listing.clone());
            self.changes.listings.insert(listing.id(), (entry.seq, listing));
        }
        Some(())
    }

    fn project_proposal(&mut self, entry: &Entry) -> Option<()> {
        let Some(id) = entry.event.proposal() else { return Some(()) };
        match &entry.event {
            Event::Proposed { proposer, act, .. } => {
                let (act, proposer, state) = (act.clone(), proposer.clone(), ProposalState::Pending);
                self.load_proposal(Proposal { id, act, proposer, proposed: entry.moment(), state, decided: None });
            }
            Event::Ratified { by, .. } | Event::Declined { by, .. } => {
                let proposal =
                    self.proposals.get_mut(&id).filter(|proposal| proposal.state == ProposalState::Pending)?;
                let is_ratified = matches!(entry.event, Event::Ratified { .. });
                proposal.state = if is_ratified { ProposalState::Ratified } else { ProposalState::Declined };
                proposal.decided = Some((*by, entry.moment()));
            }
            _ => return None,
        }
        self.changes.proposals.insert(id);

        let proposal = self.proposals.get(&id)?;
        if let Act::Dispute { memory } = proposal.act {
            let disputes = &mut self.memories.get_mut(&memory)?.disputes;
            disputes.retain(|dispute| *dispute != id);
            disputes.extend((proposal.state == ProposalState::Pending).then_some(id));
        }
        if let Act::Edge { source, relation, target } = proposal.act {
            let (source, ratified) = (self.memories.get_mut(&source)?, proposal.state == ProposalState::Ratified);
            source.edges.retain(|edge| edge.proposal != id);
            // A stranger's pending edge is not lineage, or anyone could bar any reviewer.
            if ratified || (proposal.state == ProposalState::Pending && source.is_by(proposal.proposer.principal)) {
                source.edges.push(Edge { proposal: id, relation, target, ratified });
            }
        }
        Some(())
    }

    fn project_erasure(&mut self, entry: &Entry) -> Option<()> {
        let Some(id) = entry.event.erasure() else { return Some(()) };
        if let Event::ErasureStarted(order) = &entry.event {
            let (order, started) = (order.clone(), entry.moment());
            self.load_erasure(Erasure {
                order,
                started,
                finished: None,
                key_generation: None,
                erased: 0,
                entries: Vec::new(),
            });
        }
        let erasure = self.erasures.get_mut(&id).filter(|erasure| erasure.finished.is_none())?;
        erasure.entries.push(entry.seq);
        match &entry.event {
            Event::Erased { memories, .. } => erasure.erased += memories.len() as u64,
            Event::ErasureFinished { key_generation, .. } => {
                (erasure.finished, erasure.key_generation) = (Some(entry.moment()), Some(*key_generation))
            }
            _ => {}
        }
        self.changes.erasures.insert(id);
        Some(())
    }

    fn project_memories(&mut self, entry: &Entry) -> Option<()> {
        let ids = entry.event.memories();
        ids.iter().for_each(|id| self.note_pile(*id));
        if let Event::Held { memory: id, workarea, origin } = &entry.event {
            self.memory(*id).is_none().then_some(())?;
            let fence = origin.simulation.map_or(Some(Fence::REAL), |id| Some(self.directory.simulation(id)?.fence))?;
            self.load(Memory::new(*id, workarea.clone(), fence, Clone::clone(origin), entry.moment()), None);
        }
        for id in ids {
            let memory = self.memories.get_mut(&id)?;
            self.changes.memories.entry(id).or_insert_with(|| memory.shelf());
            memory.apply(entry)?;
        }
        Some(())
    }
}

impl Memory {
    pub(crate) fn apply(&mut self, entry: &Entry) -> Option<()> {
        self.state = self.state.after(&entry.event)?;
        self.entries.push(entry.seq);
        match &entry.event {
            Event::Approved { approver, .. } => {
                self.approvers.retain(|earlier| earlier.principal != approver.principal);
                self.approvers.push(*approver);
            }
            Event::Promoted { self_signed, .. } => {
                self.promoted = Some(entry.moment());
                self.fence = if *self_signed { Fence::SELF_SIGNED } else { self.fence };
            }
            Event::Superseded { by, .. } => self.successor = Some((*by, entry.at)),
            Event::Moved { to, .. } => self.workarea = to.clone(),
            Event::Settled { new, old, .. } | Event::Reverted { new, old } => {
                let with = if self.id == *new { *old } else { *new };
                self.settlements.retain(|earlier| earlier.with != with);
                if let Event::Settled { resolution, merged, .. } = entry.event {
                    self.settlements.push(Settlement { with, resolution, merged });
                }
            }
            Event::Reheld { cause, .. } => {
                // Its new review outranks whatever had taken it out of service.
                self.settlements.retain(|settlement| settlement.resolution == Resolution::KeepBoth);
                (self.held, self.promoted, self.approvers) = (entry.moment(), None, Vec::new());
                self.fence = if *cause == Return::Unfenced { Fence::REAL } else { self.fence };
            }
            _ => {}
        }
        if self.fence == Fence::SELF_SIGNED && !self.is_shelved() {
            self.fence = Fence::REAL;
        }
        Some(())
    }
}

impl MemoryState {
    /// The admission state machine: the state that an event leads to, if it can happen in this one.
    fn after(self, event: &Event) -> Option<Self> {
        use MemoryState::*;
        match (self, event) {
            (Held, Event::Held { .. } | Event::Approved { .. }) => Some(Held),
            (Held, Event::Promoted { .. }) => Some(Promoted),
            (Held, Event::Rejected { .. } | Event::Overtaken { .. } | Event::Demoted { .. }) => Some(Rejected),
            (Held, Event::Expired { .. }) => Some(Expired),
            (Held | Promoted, Event::Superseded { .. }) => Some(Superseded),
            (Promoted | Superseded, Event::Demoted { .. }) => Some(Demoted),
            (Promoted, Event::Moved { .. }) => Some(Promoted),
            (Promoted | Demoted | Rejected | Expired, Event::Reheld { .. }) => Some(Held),
            (Erased, Event::Erased { .. }) => None,
            (_, Event::Erased { .. }) => Some(Erased),
            // A correction of a version that is out of service still takes its place in the chain.
            (
                same,
                Event::Superseded { .. }
                | Event::Proposed { .. }
                | Event::Ratified { .. }
                | Event::Declined { .. }
                | Event::Settled { .. }
                | Event::Reverted { .. },
            ) => Some(same),
            _ => None,
        }
    }
}
