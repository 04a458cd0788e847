//! Writing a claim: it is held, self-signed, found to be a duplicate, vetoed or refused.

use crate::{
    Blind, Caller, Digest, Envelope, Event, Fence, FileId, Fingerprint, Labels, Memory, MemoryId, MemoryState, Name,
    Origin, Permit, Refusal, SimulationId, State,
    attachment::{Citation, no_file},
    can,
    scan::Findings,
    simulation::{self, Simulation},
};

/// A claim that is checked, scanned and sealed, as the rules see it.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub envelope: Envelope,
    pub supersedes: Option<MemoryId>,
    pub simulation: Option<SimulationId>,
    pub commitment: Digest,
    pub labels: Labels,
    pub files: Vec<Citation>,
    /// Those of the files that the writer uploaded itself, and that are still there.
    pub uploads: Vec<FileId>,
    pub scanners: Vec<String>,
    pub findings: Findings,
}

#[derive(Debug)]
pub enum Admission {
    /// The claim exists already, under this id.
    Duplicate(MemoryId),
    /// The veto is journalled, and the claim is not stored.
    Vetoed(Box<Event>, Refusal),
    New(Vec<Event>),
}

/// Decides on a draft. The state must hold the memories that it names, the live ones that share its labels, their sources, and for
/// each of its files the first memory to cite it, the first real one, and one through which the writer reads it.
pub fn admit(
    state: &State,
    permit: &Permit<can::Write>,
    id: MemoryId,
    workarea: &Name,
    draft: &Draft,
) -> Result<Admission, Refusal> {
    let place = permit.workarea(state.directory(), workarea)?;
    if let Some(refusal) = draft.findings.veto() {
        let (scanners, findings) = (draft.scanners.clone(), draft.findings.vetoes().cloned().collect());
        return Ok(Admission::Vetoed(
            Box::new(Event::Vetoed { workarea: workarea.clone(), scanners, findings }),
            refusal,
        ));
    }
    place.check_open()?;
    if draft.labels.chain.is_some() && draft.labels.subject != Blind::NONE && permit.lacks_pin_for(place) {
        return Err(Refusal::invalid("To write under a subject's `key` here, pin that subject with `Oml-Subject`."));
    }
    let simulation = simulation::taint(state.directory(), permit, draft.simulation, sources(state, permit, draft)?)?;
    let versions = Versions { state, caller: permit, workarea, simulation };
    let current = draft.labels.chain.and_then(|chain| versions.current(chain));
    if let Some(twin) = versions.duplicate(draft, current) {
        return Ok(Admission::Duplicate(twin.id));
    }
    let replaced = versions.replaced(draft, current)?;
    let envelope =
        replaced.map_or_else(|| Ok(draft.envelope.clone()), |old| succeed(state, permit, old, &draft.envelope))?;
    let (supersedes, withdraws) = match replaced {
        Some(held) if held.state == MemoryState::Held => {
            let promoted = draft.labels.chain.and_then(|chain| versions.promoted(chain)).map(|memory| memory.id);
            (promoted.or(held.origin.supersedes), Some(held.id))
        }
        promoted => (promoted.map(|memory| memory.id), None),
    };
    let origin = Box::new(Origin {
        author: permit.identity(),
        commitment: draft.commitment,
        envelope,
        supersedes,
        withdraws,
        simulation: simulation.map(|simulation| simulation.id),
        files: draft.files.clone(),
        scanners: draft.scanners.clone(),
        findings: draft.findings.all().to_vec(),
    });
    let mut events = vec![Event::Held { memory: id, workarea: workarea.clone(), origin }];
    events.extend(withdraws.map(|memory| Event::Superseded { memory, by: id }));

    // What was reviewed is never replaced without review, so such a correction is held even here.
    let replaces_reviewed = supersedes.is_some_and(|old| {
        state.memory(old).is_none_or(|old| old.fence != Fence::SELF_SIGNED || old.successor.is_some())
    });
    if place.policy.self_sign && simulation.is_none() && !replaces_reviewed && !draft.envelope.is_working() {
        events.push(Event::Promoted { memory: id, policy: place.policy.clone(), self_signed: true });
        events.extend(supersedes.map(|memory| Event::Superseded { memory, by: id }));
    }
    Ok(Admission::New(events))
}

/// A correction's envelope. It keeps its version's retention class unless it names one, and the sources that its writer
/// cannot see and so cannot name, so that no correction takes a text out of an erasure's reach.
fn succeed(state: &State, caller: &Caller, old: &Memory, new: &Envelope) -> Result<Envelope, Refusal> {
    if new.is_working() && !old.is_working() {
        return Err(Refusal::wrong_state(
            "A working memory cannot replace one that is reviewed or awaits review. Give it another `key`.",
        ));
    }
    if old.is_working() && new.tier.is_none() {
        return Err(Refusal::wrong_state(
            "This replaces a working memory. Give `tier`: `working` keeps it yours, and any other has it reviewed.",
        ));
    }
    let (earlier, mut envelope) = (&old.origin.envelope, new.clone());
    envelope.retention = envelope.retention.or_else(|| earlier.retention.clone());
    envelope.derives_from.extend(earlier.derives_from.iter().filter(|id| caller.handle(state, **id).is_err()));
    envelope.derives_from.sort_unstable();
    Ok(envelope)
}

/// All that a draft rests on, each of which the writer must be able to read. A file is real if any real memory
/// cites it, and otherwise stands for the first memory that does.
fn sources<'a>(state: &'a State, caller: &Caller, draft: &Draft) -> Result<Vec<&'a Memory>, Refusal> {
    let named = draft.envelope.derives_from.iter().chain(&draft.supersedes);
    let mut sources = named.map(|id| caller.handle(state, *id)).collect::<Result<Vec<_>, _>>()?;
    for Citation { file, .. } in &draft.files {
        if !draft.uploads.contains(file) && !state.citers(*file).any(|citer| caller.handle(state, citer.id).is_ok()) {
            return Err(no_file());
        }
        sources.extend(state.citers(*file).min_by_key(|citer| (citer.fence.is_simulation(), citer.written.seq)));
    }
    Ok(sources)
}

/// The version of a chain that a caller reads: its own held one, or else a simulation's, or else the real one.
pub fn current_version<'a>(
    state: &'a State,
    caller: &Caller,
    workarea: &Name,
    chain: Fingerprint,
) -> Option<&'a Memory> {
    let worlds =
        caller.simulations(state.directory()).filter(|simulation| simulation.is_live()).map(Some).chain([None]);
    let currents = worlds.filter_map(|simulation| Versions { state, caller, workarea, simulation }.current(chain));
    let is_shadowed = |memory: &&Memory| {
        caller.simulations(state.directory()).any(|simulation| simulation.shadow_of(memory).is_some())
    };
    currents.filter(|memory| !is_shadowed(memory)).max_by_key(precedence)
}

fn precedence(memory: &&Memory) -> (bool, bool, i64) {
    (memory.state == MemoryState::Held, memory.fence.is_simulation(), memory.written.seq)
}

/// The versions that count for one writer in one workarea, in the real world or in one simulation.
struct Versions<'a, 'b> {
    state: &'a State,
    caller: &'b Caller,
    workarea: &'b Name,
    simulation: Option<&'b Simulation>,
}

impl<'a> Versions<'a, '_> {
    fn is_of_this_world(&self, memory: &Memory) -> bool {
        memory.fenced_in() == self.simulation.map(|simulation| simulation.id)
    }

    /// Whether it is promoted or the writer's own and held. A simulation also has the real ones that it has not replaced.
    fn counts(&self, memory: &Memory) -> bool {
        let shows_through = || {
            memory.fenced_in().is_none()
                && self.simulation.is_some_and(|simulation| simulation.shadow_of(memory).is_none())
        };
        let is_live = match memory.state {
            MemoryState::Held => self.is_of_this_world(memory),
            MemoryState::Promoted => self.is_of_this_world(memory) || shows_through(),
            _ => false,
        };
        is_live && memory.workarea == *self.workarea && self.caller.sees_in(self.state, memory, Some(self.workarea))
    }

    fn current(&self, chain: Fingerprint) -> Option<&'a Memory> {
        self.state.labelled(chain).filter(|memory| self.counts(memory)).max_by_key(precedence)
    }

    fn promoted(&self, chain: Fingerprint) -> Option<&'a Memory> {
        self.state
            .labelled(chain)
            .filter(|memory| memory.state == MemoryState::Promoted && self.counts(memory))
            .max_by_key(precedence)
    }

    fn duplicate(&self, draft: &Draft, current: Option<&Memory>) -> Option<&'a Memory> {
        let mut twins = self
            .state
            .labelled(draft.labels.fingerprint)
            .filter(|twin| self.counts(twin) && self.is_of_this_world(twin));
        twins.find(|twin| {
            let same_correction =
                draft.supersedes.is_none_or(|old| [twin.origin.supersedes, twin.origin.withdraws].contains(&Some(old)));
            // Writing a key's promoted value again, over a held change to it, is a change back.
            same_correction && current.is_none_or(|current| current.id == twin.id)
        })
    }

    /// The version that the draft takes the place of.
    fn replaced(&self, draft: &Draft, current: Option<&'a Memory>) -> Result<Option<&'a Memory>, Refusal> {
        let Some(id) = draft.supersedes else { return Ok(current) };
        let old = self.caller.handle(self.state, id)?;
        if old.workarea != *self.workarea {
            return Err(Refusal::invalid(format!("Memory {id} is in `{}`. Write its correction there.", old.workarea)));
        }
        if self.caller.pin().is_some() && self.state.labels(id).map(|labels| labels.subject) != self.caller.pin() {
            return Err(Refusal::forbidden("A request pinned to a subject corrects only that subject's memories."));
        }
        if !self.counts(old) {
            return Err(Refusal::wrong_state(format!(
                "Memory {id} is not a current version. Correct the one that is, or write a new claim."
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
}
