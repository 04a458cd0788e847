//! The model: what exists, and who reads it. Memories, workareas and simulations go by their position.

use std::collections::{BTreeMap, BTreeSet};

use crate::world::User;

pub const AREAS: [&str; 4] = ["main", "narrow", "strict", "cold"];
/// The one workarea of the narrow key, so a move into it widens the audience.
pub const NARROW: usize = 1;
/// It needs two approvals.
pub const STRICT: usize = 2;
/// The one that may be validated, so that the others stay of use.
pub const COLD: usize = 3;
/// The last is a sub-kind of the first, where a workarea has added it.
pub const KINDS: [&str; 4] = ["fact", "steering", "episode", "stripe"];
pub const LADDER: [&str; 3] = ["development", "committed", "validated"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Reader,
    Writer,
    Dreamer,
    Admin,
}

#[derive(Clone)]
pub struct Key {
    pub user: User,
    pub role: Role,
    pub principal: &'static str,
    /// Its single grant, if that is not the root.
    pub only: Option<usize>,
    pub attends: BTreeSet<usize>,
}

impl Key {
    pub fn reaches(&self, area: usize) -> bool {
        self.only.is_none_or(|only| only == area)
    }

    pub fn writes(&self) -> bool {
        matches!(self.role, Role::Writer | Role::Dreamer)
    }

    pub fn governs(&self) -> bool {
        matches!(self.role, Role::Dreamer | Role::Admin)
    }

    pub fn passes(&self, memory: &Memory) -> bool {
        self.reaches(memory.area) && memory.fence.is_none_or(|simulation| self.attends.contains(&simulation))
    }

    /// Whether it gets the memory by id, in a read that names this workarea or none.
    pub fn gets(&self, memory: &Memory, named: Option<usize>) -> bool {
        let in_this_state = match memory.state {
            State::Erased => return self.role == Role::Admin,
            _ if self.writes() && memory.author == self.principal => true,
            _ if memory.working => false,
            _ if memory.promoted.is_some() => {
                !memory.self_signed || (named.or(self.only) == Some(memory.area) && !memory.committed)
            }
            State::Rejected => self.role == Role::Dreamer,
            State::Demoted => self.governs(),
            _ => false,
        };
        in_this_state && self.passes(memory)
    }

    /// To act on a memory by its id is to name its workarea.
    pub fn handles(&self, memory: &Memory) -> bool {
        self.gets(memory, Some(memory.area))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Held,
    Promoted,
    Superseded,
    Demoted,
    Rejected,
    Erased,
}

/// The API's word for a state or a role.
pub fn word(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

/// Times are counted in successful acts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    pub id: String,
    pub text: String,
    pub author: &'static str,
    pub area: usize,
    pub state: State,
    /// One of [`KINDS`].
    pub kind: &'static str,
    pub working: bool,
    /// Whether it names the one entity.
    pub names: bool,
    /// The targets of its ratified edges.
    pub edges: BTreeSet<usize>,
    /// With each other memory: the resolution, and the claim that is to merge them.
    pub settlements: BTreeMap<usize, (&'static str, Option<usize>)>,
    pub subject: Option<&'static str>,
    pub key: Option<&'static str>,
    pub file: Option<usize>,
    pub derives_from: Vec<usize>,
    pub supersedes: Option<usize>,
    /// The rest of its lineage: the claim that it withdrew, and the edges that count.
    pub links: BTreeSet<usize>,
    /// The simulation's mark, which stays when the fence is lifted.
    pub mark: Option<usize>,
    pub fence: Option<usize>,
    pub self_signed: bool,
    /// Whether its workarea left development while it was self-signed.
    pub committed: bool,
    pub held: usize,
    pub approvers: BTreeSet<&'static str>,
    /// Set while it can be recalled, now or as of the past.
    pub promoted: Option<usize>,
    pub successor: Option<(usize, usize)>,
}

impl Memory {
    /// Puts it in a state in which it is not served.
    pub fn unserve(&mut self, state: State) {
        (self.state, self.promoted, self.self_signed) = (state, None, false);
    }

    pub fn hold(&mut self, now: usize) {
        self.unserve(State::Held);
        (self.held, self.approvers) = (now, BTreeSet::new());
        self.settlements.retain(|_, (resolution, _)| *resolution == "keep_both");
    }

    pub fn steers(&self) -> bool {
        self.kind == "steering"
    }

    pub fn retire(&mut self) {
        if self.state == State::Held {
            self.unserve(State::Rejected);
        } else if self.promoted.is_some() {
            self.unserve(State::Demoted);
        }
    }

    pub fn supersede(&mut self, by: usize, now: usize) {
        self.successor = Some((by, now));
        if matches!(self.state, State::Held | State::Promoted) {
            self.state = State::Superseded;
        }
    }

    pub fn shares_key_with(&self, other: &Self) -> bool {
        self.key.is_some() && (self.key, self.subject) == (other.key, other.subject)
    }
}

#[derive(Clone, Default)]
pub struct Area {
    pub rung: usize,
    pub has_sub_kind: bool,
    pub self_sign: bool,
}

#[derive(Clone, Default)]
pub struct Simulation {
    pub id: String,
    pub ended: bool,
    pub areas: BTreeSet<usize>,
    /// The real versions that it has replaced, each with its correction and the time.
    pub shadows: Vec<(usize, usize, usize)>,
}

#[derive(Clone)]
pub struct File {
    pub digest: String,
    pub bytes: String,
    pub uploader: &'static str,
}

#[derive(Clone, Default)]
pub struct Model {
    pub now: usize,
    pub areas: [Area; 4],
    pub memories: Vec<Memory>,
    pub simulations: Vec<Simulation>,
    pub files: Vec<File>,
}

impl Model {
    pub fn all(&self, fits: impl Fn(usize, &Memory) -> bool) -> Vec<usize> {
        (0..self.memories.len()).filter(|m| fits(*m, &self.memories[*m])).collect()
    }

    pub fn ids(&self, memories: &[usize]) -> Vec<String> {
        memories.iter().map(|m| self.memories[*m].id.clone()).collect()
    }

    pub fn is_frozen(&self, area: usize) -> bool {
        LADDER[self.areas[area].rung] == "validated"
    }

    pub fn is_stranded(&self, memory: &Memory) -> bool {
        memory.fence.is_some_and(|simulation| self.simulations[simulation].ended)
    }

    /// The correction that stands in for a real version in one simulation, and since when.
    pub fn shadow(&self, simulation: usize, m: usize) -> Option<(usize, usize)> {
        self.simulations[simulation].shadows.iter().find(|shadow| shadow.0 == m).map(|shadow| (shadow.1, shadow.2))
    }

    /// Whether a list, a search or the queue may touch a memory, whatever its state.
    pub fn in_scope(&self, key: &Key, m: usize, named: Option<usize>, then: usize) -> bool {
        let memory = &self.memories[m];
        let is_exact = named.or(key.only) == Some(memory.area) && self.areas[memory.area].rung == 0;
        key.passes(memory)
            && named.is_none_or(|named| named == memory.area)
            && (!memory.self_signed || is_exact)
            && !key.attends.iter().any(|simulation| self.shadow(*simulation, m).is_some_and(|(_, at)| at <= then))
    }

    /// What a key is served as of some time, in the order of promotion.
    pub fn served(&self, key: &Key, named: Option<usize>, then: usize) -> Vec<usize> {
        let mut served = self.all(|m, memory| {
            memory.promoted.is_some_and(|at| at <= then)
                && memory.successor.is_none_or(|(_, at)| at > then)
                && self.in_scope(key, m, named, then)
        });
        served.sort_by_key(|m| self.memories[*m].promoted);
        served
    }

    /// R2: whether a principal wrote the memory or anything in its lineage.
    pub fn bars(&self, principal: &str, m: usize) -> bool {
        let parents = |m: usize| {
            let memory = &self.memories[m];
            memory.derives_from.iter().chain(&memory.supersedes).chain(&memory.links).copied().collect()
        };
        closure(&[m], parents).iter().any(|m| self.memories[*m].author == principal)
    }

    /// The memories, and all that derives from them.
    pub fn with_descendants(&self, memories: &[usize]) -> BTreeSet<usize> {
        closure(memories, |parent| self.all(|_, child| child.derives_from.contains(&parent)))
    }

    /// Whether another version has taken its place, or the place that it was to take.
    pub fn is_outdated(&self, m: usize) -> bool {
        let memory = &self.memories[m];
        let rival = memory.supersedes.and_then(|old| self.memories[old].successor);
        let under_its_key = self.all(|o, other| {
            (other.state, other.area, other.fence) == (State::Promoted, memory.area, memory.fence)
                && other.shares_key_with(memory)
                && memory.supersedes != Some(o)
        });
        memory.successor.is_some() || rival.is_some_and(|(by, _)| by != m) || !under_its_key.is_empty()
    }
}

fn closure(start: &[usize], next: impl Fn(usize) -> Vec<usize>) -> BTreeSet<usize> {
    let (mut found, mut open) = (BTreeSet::new(), start.to_vec());
    while let Some(m) = open.pop() {
        if found.insert(m) {
            open.extend(next(m));
        }
    }
    found
}
