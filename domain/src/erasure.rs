//! Erasure: the journalled destruction of data keys. A large one goes in steps, and can be taken up after any.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    Access, Caller, Directory, ErasureId, Event, Memory, MemoryId, MemoryState, Moment, Name, Permit, PrincipalId,
    ProposalId, Refusal, Seq, State, Workarea, can, key,
    proposal::Act,
    retirement::{Cause, retire},
};

/// What an erasure is of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selector {
    Memories(Vec<MemoryId>),
    /// The memories about one subject. Which one is in a side record, until the erasure is done.
    Subject,
    /// The memories of one principal.
    Author(PrincipalId),
    /// The memories of a workarea and all below it.
    Workarea(Name),
    /// A principal's name. Its keys are revoked and its held work is rejected; what was promoted stays.
    Name(PrincipalId),
}

/// An erasure as it was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub id: ErasureId,
    pub selector: Selector,
    /// Whether what derives from the memories is erased too, or only demoted.
    pub cascade: bool,
    /// The asker's grants. Nothing beyond them is erased.
    pub reach: Access,
    /// For one that needs a second identity: the workareas that the ratifier is shown, and the only ones that it erases in.
    pub within: Option<BTreeSet<Name>>,
}

impl Order {
    /// An order that the server gives itself: to carry out a retention policy, or to repeat a lost erasure.
    pub fn of_the_system(id: ErasureId, selector: Selector) -> Self {
        Self { id, selector, cascade: false, reach: Access::to(Workarea::root()), within: None }
    }

    /// Whether it may erase in this workarea.
    pub fn covers(&self, directory: &Directory, workarea: &Name) -> bool {
        self.reach.covers(directory, workarea) && self.within.as_ref().is_none_or(|within| within.contains(workarea))
    }

    fn reaches(&self, directory: &Directory, memory: &Memory) -> bool {
        memory.state != MemoryState::Erased && self.covers(directory, &memory.workarea)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Erasure {
    pub order: Order,
    /// It covers what was written before this.
    pub started: Moment,
    pub finished: Option<Moment>,
    /// The tenant key's generation when it finished. Backups can be read for as long as that key can.
    pub key_generation: Option<i32>,
    pub erased: u64,
    /// The position of every entry about it.
    pub entries: Vec<Seq>,
}

impl Erasure {
    /// Whether an admin may read its certificate, which names all that it erased.
    pub fn is_visible(&self, directory: &Directory, permit: &Permit<can::Manage>) -> bool {
        permit.key().access.contains(directory, &self.order.reach)
    }
}

/// A caller's order. What it names must exist, in any state or simulation, within the caller's grants.
pub fn order(
    state: &State,
    permit: &Permit<can::Manage>,
    id: ErasureId,
    selector: Selector,
    cascade: bool,
) -> Result<Order, Refusal> {
    let directory = state.directory();
    match &selector {
        Selector::Memories(ids) => {
            let is_hidden = |id: &&MemoryId| !state.memory(**id).is_some_and(|memory| permit.is_near(state, memory));
            ids.iter().find(is_hidden).map_or(Ok(()), |id| Err(Refusal::no_memory(*id)))?;
        }
        _ if permit.pin().is_some() => {
            return Err(Refusal::invalid("Send this erasure without `Oml-Subject`. It says itself what it covers."));
        }
        Selector::Workarea(name) => drop(permit.workarea(directory, name)?),
        Selector::Name(_) => {
            permit.recheck::<can::Oversee>(directory, permit.now())?;
        }
        Selector::Subject | Selector::Author(_) => {}
    }
    Ok(Order { id, selector, cascade, reach: permit.key().access.clone(), within: None })
}

/// Starts an erasure, or proposes it if any of the workareas that it touches asks for a second identity.
pub fn request(
    directory: &Directory,
    caller: &Caller,
    order: Order,
    touched: BTreeSet<Name>,
    proposal: ProposalId,
) -> Result<Event, Refusal> {
    if touched.iter().filter_map(|name| directory.workarea(name)).any(|workarea| workarea.policy.erase_needs_second) {
        return Ok(Event::Proposed {
            proposal,
            proposer: caller.identity(),
            act: Act::Erasure { order: Order { within: Some(touched), ..order } },
        });
    }
    start(directory, caller, order)
}

pub(crate) fn start(directory: &Directory, caller: &Caller, order: Order) -> Result<Event, Refusal> {
    if let Selector::Name(principal) = order.selector {
        key::check_still_governed(directory, caller.now(), |key| key.principal == principal)?;
    }
    Ok(Event::ErasureStarted(order))
}

/// One step: erases some of what is selected, and demotes or erases what derives from that.
pub fn step(state: &State, erasure: &Erasure, selected: &[MemoryId], descendants: &[MemoryId]) -> Vec<Event> {
    let Erasure { order, finished, .. } = erasure;
    if finished.is_some() {
        return Vec::new();
    }
    let loaded = |ids: &'_ [MemoryId]| ids.iter().filter_map(|id| state.memory(*id)).collect::<Vec<_>>();
    let (selected, descendants) = (loaded(selected), loaded(descendants));
    let doomed = selected.iter().chain(descendants.iter().filter(|_| order.cascade));
    let memories: BTreeSet<_> =
        doomed.filter(|memory| order.reaches(state.directory(), memory)).map(|memory| memory.id).collect();
    let demoted =
        retire(descendants.into_iter().filter(|memory| !memories.contains(&memory.id)), Cause::Erasure(order.id));
    let erased =
        (!memories.is_empty()).then(|| Event::Erased { erasure: order.id, memories: memories.into_iter().collect() });
    erased.into_iter().chain(demoted).collect()
}

/// The last step. For a name it is the only one, and `held` must be all of that principal's held work.
pub fn finish(state: &State, erasure: &Erasure, held: &[MemoryId], key_generation: i32) -> Vec<Event> {
    let (id, mut events) = (erasure.order.id, Vec::new());
    if erasure.finished.is_some() {
        return events;
    }
    if let Selector::Name(principal) = erasure.order.selector {
        let keys = state.directory().keys().filter(|key| key.principal == principal && key.revoked_at.is_none());
        events.extend(keys.map(|key| Event::KeyRevoked { key: key.id }));
        let held = held.iter().filter_map(|id| state.memory(*id)).filter(|memory| memory.state == MemoryState::Held);
        events.extend(retire(held, Cause::Erasure(id)));
        events.push(Event::NameErased { erasure: id, principal });
    }
    events.push(Event::ErasureFinished { erasure: id, key_generation });
    events
}
