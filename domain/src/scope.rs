//! What a caller may read: as a test of one memory, and as a scope for a query.

use crate::{
    Blind, Caller, Directory, Fence, Memory, MemoryId, MemoryState, Name, PrincipalId, Refusal, Role, Seq, State,
    Status, Timestamp, Workarea, simulation::Shadow,
};

/// The rows that a query may touch. No other crate can make one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadScope {
    pub principal: PrincipalId,
    /// In order.
    pub workareas: Vec<Name>,
    pub fences: Vec<Fence>,
    /// The one workarea whose self-signed memories are in scope.
    pub self_signed: Option<Name>,
    /// With a pin, only that subject's memories and those with none are in scope.
    pub pin: Option<Blind>,
    /// The workareas in which only memories with no subject are in scope, in order.
    pub subjectless: Vec<Name>,
    /// Real versions that a simulation has replaced for this caller.
    pub shadows: Vec<Shadow>,
}

impl ReadScope {
    /// Whether a memory that was written at `doc` is in scope. The store's statements say the same.
    pub fn covers(&self, workarea: &Name, fence: Fence, subject: Blind, doc: Seq) -> bool {
        let is_subjects =
            || self.pin.is_none_or(|pin| pin == subject) && self.subjectless.binary_search(workarea).is_err();
        self.fences.contains(&fence)
            && (fence != Fence::SELF_SIGNED || self.self_signed.as_ref() == Some(workarea))
            && (subject == Blind::NONE || is_subjects())
            && self.shadows.iter().all(|shadow| shadow.doc != doc)
            && self.workareas.binary_search(workarea).is_ok()
    }

    /// The part of it that is about one subject or about none.
    #[must_use]
    pub fn about(mut self, subject: Blind) -> Self {
        self.pin = Some(if self.pin.is_none_or(|pin| pin == subject) { subject } else { Blind::NONE });
        self
    }

    /// The scope of a read of the past, in which a version that was replaced since is still there.
    #[must_use]
    pub fn as_of(mut self, then: Option<Timestamp>) -> Self {
        self.shadows.retain(|shadow| then.is_none_or(|then| shadow.since <= then));
        self
    }
}

impl Caller {
    /// The readable part of a workarea's subtree, or with none named, all that the key reads.
    pub fn scope(&self, directory: &Directory, named: Option<&Name>) -> Result<ReadScope, Refusal> {
        let tops: Vec<_> = match named {
            Some(name) => vec![&self.workarea(directory, name)?.name],
            None => self.key().access.grants.iter().map(|grant| &grant.workarea).collect(),
        };
        Ok(self.scope_of(directory, named, tops.into_iter().flat_map(|top| directory.subtree(top))))
    }

    /// Where a recall's steering comes from: the named workarea and its readable ancestors, or all that it searched.
    pub fn steering_scope(&self, directory: &Directory, named: Option<&Name>) -> Result<ReadScope, Refusal> {
        match named {
            Some(name) => Ok(self.scope_of(directory, named, directory.path(&self.workarea(directory, name)?.name))),
            None => self.scope(directory, None),
        }
    }

    /// Where claims can be reviewed: nothing promotes in a validated workarea.
    pub fn review_scope(&self, directory: &Directory, named: Option<&Name>) -> Result<ReadScope, Refusal> {
        let mut scope = self.scope(directory, named)?;
        scope
            .workareas
            .retain(|name| directory.workarea(name).is_some_and(|workarea| workarea.status != Status::Validated));
        Ok(scope)
    }

    /// One workarea, without those below it.
    pub fn scope_at(&self, directory: &Directory, name: &Name) -> Result<ReadScope, Refusal> {
        Ok(self.scope_of(directory, Some(name), [self.workarea(directory, name)?].into_iter()))
    }

    fn scope_of<'a>(
        &self,
        directory: &Directory,
        named: Option<&Name>,
        candidates: impl Iterator<Item = &'a Workarea>,
    ) -> ReadScope {
        let mut reached: Vec<_> = candidates.filter(|workarea| self.reaches(directory, &workarea.name)).collect();
        reached.sort_unstable_by_key(|workarea| &workarea.name);
        reached.dedup_by(|a, b| a.name == b.name);
        let name = |workarea: &&Workarea| workarea.name.clone();
        let exactly = self.exactly(directory, named);
        let simulations = self.simulations(directory).map(|simulation| simulation.fence);
        ReadScope {
            principal: self.key().principal,
            workareas: reached.iter().map(name).collect(),
            fences: simulations.chain([Fence::REAL]).chain(exactly.map(|_| Fence::SELF_SIGNED)).collect(),
            self_signed: exactly.cloned(),
            pin: self.pin(),
            subjectless: reached.iter().filter(|workarea| self.lacks_pin_for(workarea)).map(name).collect(),
            shadows: self.simulations(directory).flat_map(|simulation| &simulation.shadows).copied().collect(),
        }
    }

    /// The workarea in development that a read is exactly of. To have one grant is to name it.
    fn exactly<'a>(&'a self, directory: &Directory, named: Option<&'a Name>) -> Option<&'a Name> {
        let name = named.or(self.key().access.single_grant().filter(|_| self.key().access.grants.len() == 1));
        name.filter(|name| directory.workarea(name).is_some_and(|workarea| workarea.status == Status::Development))
    }

    pub(crate) fn lacks_pin_for(&self, workarea: &Workarea) -> bool {
        workarea.policy.subject_required
            && self.pin().is_none()
            && matches!(self.key().role, Role::Reader | Role::Writer)
    }

    /// Whether a memory is within the caller's workareas and subject, whatever its state or fence.
    pub(crate) fn is_near(&self, state: &State, memory: &Memory) -> bool {
        let subject = state.labels(memory.id).map_or(Blind::NONE, |labels| labels.subject);
        self.workarea(state.directory(), &memory.workarea).is_ok_and(|workarea| {
            subject == Blind::NONE || self.pin().map_or(!self.lacks_pin_for(workarea), |pin| pin == subject)
        })
    }

    /// Whether a memory is real, or of a simulation that the caller is in the audience of.
    pub(crate) fn passes_fence(&self, directory: &Directory, memory: &Memory) -> bool {
        memory.fenced_in().is_none_or(|id| directory.simulation(id).is_some_and(|simulation| self.attends(simulation)))
    }

    /// Whether the caller may read a memory outside a serve, in a read that names this workarea or none.
    pub(crate) fn sees_in(&self, state: &State, memory: &Memory, named: Option<&Name>) -> bool {
        let (role, own) = (self.key().role, memory.is_by(self.key().principal) && self.writes());
        let in_this_state = match memory.state {
            // Its tombstone says nothing of it, so it shows whatever the fence.
            MemoryState::Erased => return role == Role::Admin && self.is_near(state, memory),
            _ if own => true,
            _ if memory.is_working() => false,
            _ if memory.is_shelved() => {
                memory.fence != Fence::SELF_SIGNED || self.exactly(state.directory(), named) == Some(&memory.workarea)
            }
            MemoryState::Rejected | MemoryState::Expired => role == Role::Dreamer,
            MemoryState::Demoted => matches!(role, Role::Dreamer | Role::Admin),
            MemoryState::Held | MemoryState::Promoted | MemoryState::Superseded => false,
        };
        in_this_state && self.is_near(state, memory) && self.passes_fence(state.directory(), memory)
    }

    pub fn sees(&self, state: &State, memory: &Memory) -> bool {
        self.sees_in(state, memory, None)
    }

    /// A memory that the caller may read. One that it may not is as good as absent.
    pub fn memory_in<'a>(&self, state: &'a State, id: MemoryId, named: Option<&Name>) -> Result<&'a Memory, Refusal> {
        state.memory(id).filter(|memory| self.sees_in(state, memory, named)).ok_or_else(|| Refusal::no_memory(id))
    }

    pub fn memory<'a>(&self, state: &'a State, id: MemoryId) -> Result<&'a Memory, Refusal> {
        self.memory_in(state, id, None)
    }

    /// A memory that the caller may act on by its id, which is as good as naming its workarea.
    pub fn handle<'a>(&self, state: &'a State, id: MemoryId) -> Result<&'a Memory, Refusal> {
        self.memory_in(state, id, state.memory(id).map(|memory| &memory.workarea))
    }

    /// The workarea that a request means: the one that it names, or else the key's one grant, or the only one it reaches.
    pub fn home<'a>(&self, directory: &'a Directory, named: Option<&Name>) -> Result<&'a Workarea, Refusal> {
        if let Some(name) = named.or(self.key().access.single_grant()) {
            return self.workarea(directory, name);
        }
        let open = directory
            .workareas()
            .filter(|workarea| workarea.parent.is_some() && self.reaches(directory, &workarea.name));
        match open.take(10).collect::<Vec<_>>()[..] {
            [] => Err(Refusal::invalid("There is no workarea yet. Ask an admin to create one.")),
            [only] => Ok(only),
            ref some => {
                let names: Vec<_> = some.iter().map(|workarea| workarea.name.as_str()).collect();
                Err(Refusal::invalid(format!("Name a `workarea`, such as: {}.", names.join(", "))))
            }
        }
    }
}
