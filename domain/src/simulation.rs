//! Simulations: make-believe that only an audience sees, and the taint that keeps it from leaking.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    Caller, Directory, Event, Fence, KeyId, Memory, MemoryId, Name, Permit, Refusal, Role, Seq, SimulationId, State,
    Timestamp, can, limits,
    retirement::{self, Cause},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Simulation {
    pub id: SimulationId,
    pub fence: Fence,
    /// Lines of keys.
    pub audience: BTreeSet<KeyId>,
    pub opened_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// Where it has had memories.
    pub workareas: BTreeSet<Name>,
    /// The real versions that its corrections have replaced, for its audience alone.
    pub shadows: Vec<Shadow>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shadow {
    /// The position at which the real version was written.
    pub doc: Seq,
    pub by: MemoryId,
    pub since: Timestamp,
}

impl Simulation {
    pub fn is_live(&self) -> bool {
        self.ended_at.is_none()
    }

    pub(crate) fn shadow_of(&self, memory: &Memory) -> Option<&Shadow> {
        self.shadows.iter().find(|shadow| shadow.doc == memory.written.seq)
    }
}

impl Caller {
    /// The simulations that the key is in the audience of.
    pub fn simulations<'a>(&'a self, directory: &'a Directory) -> impl Iterator<Item = &'a Simulation> {
        directory.simulations().filter(|simulation| self.attends(simulation))
    }

    /// The simulations that the key may know of: those, or all for one that oversees the tenant.
    pub fn known_simulations<'a>(&'a self, directory: &'a Directory) -> impl Iterator<Item = &'a Simulation> {
        let oversees = self.key().role == Role::Admin && self.key().reaches_everything(directory);
        directory.simulations().filter(move |simulation| oversees || self.attends(simulation))
    }

    pub(crate) fn attends(&self, simulation: &Simulation) -> bool {
        simulation.audience.contains(&self.key().origin)
    }
}

pub fn no_simulation() -> Refusal {
    Refusal::not_found("such simulation")
}

pub fn open(
    directory: &Directory,
    _: &Permit<can::Oversee>,
    id: SimulationId,
    audience: &[KeyId],
) -> Result<Event, Refusal> {
    limits::GRANTS.check("audience", audience.len())?;
    if audience.is_empty() {
        return Err(Refusal::invalid("`audience` is empty. Name the ids of the keys that take part."));
    }
    let line = |id: &KeyId| {
        directory.key(*id).map(|key| key.origin).ok_or_else(|| Refusal::not_found(format_args!("key {id}")))
    };
    Ok(Event::SimulationOpened { simulation: id, audience: audience.iter().map(line).collect::<Result<_, _>>()? })
}

/// Ends a simulation: all that is behind its fence is demoted or rejected. `fenced` must be loaded, and be all of that.
pub fn end(
    state: &State,
    _: &Permit<can::Oversee>,
    id: SimulationId,
    fenced: &[MemoryId],
) -> Result<Vec<Event>, Refusal> {
    if !state.directory().simulation(id).ok_or_else(no_simulation)?.is_live() {
        return Ok(Vec::new());
    }
    let retired = retirement::retire(fenced.iter().filter_map(|id| state.memory(*id)), Cause::SimulationEnded);
    Ok([Event::SimulationEnded { simulation: id }].into_iter().chain(retired).collect())
}

/// The simulation that a new memory is in: the one that its writer names, or that anything it rests on is in.
pub(crate) fn taint<'a>(
    directory: &'a Directory,
    caller: &Caller,
    named: Option<SimulationId>,
    sources: impl IntoIterator<Item = &'a Memory>,
) -> Result<Option<&'a Simulation>, Refusal> {
    let all: BTreeSet<_> = sources.into_iter().filter_map(Memory::fenced_in).chain(named).collect();
    let attended = |id: &SimulationId| {
        directory.simulation(*id).filter(|simulation| caller.attends(simulation)).ok_or_else(no_simulation)
    };
    match all.iter().map(attended).collect::<Result<Vec<_>, _>>()?[..] {
        [] => Ok(None),
        [one] if one.is_live() => Ok(Some(one)),
        [_] => {
            Err(Refusal::wrong_state("The simulation has ended, so nothing more can be written in it or built on it."))
        }
        _ => Err(Refusal::wrong_state("Simulations do not mix. Draw on one at a time.")),
    }
}
