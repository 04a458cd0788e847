//! What a caller may read: as a test of one memory, and as a scope for a query.

use crate::{
    Blind, Caller, Directory, Fence, Memory, MemoryId, MemoryState, Name, PrincipalId, Refusal, Role, State, Workarea,
};

/// The rows that a query may touch. Only this module can make one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadScope {
    pub principal: PrincipalId,
    pub workareas: Vec<Name>,
    pub fences: Vec<Fence>,
    /// With a pin, only that subject's memories and those with none are in scope.
    pub pin: Option<Blind>,
    /// The workareas in which only memories with no subject are in scope.
    pub subjectless: Vec<Name>,
}

impl Caller {
    /// The readable part of a workarea's subtree, or with none named, all that the key reads.
    pub fn scope(&self, directory: &Directory, named: Option<&Name>) -> Result<ReadScope, Refusal> {
        let tops: Vec<_> = match named {
            Some(name) => vec![&self.workarea(directory, name)?.name],
            None => self.key().access.grants.iter().map(|grant| &grant.workarea).collect(),
        };
        Ok(self.scope_of(directory, tops.into_iter().flat_map(|top| directory.subtree(top))))
    }

    /// Where a recall's steering comes from: the named workarea and its readable ancestors, or all that it searched.
    pub fn steering_scope(&self, directory: &Directory, named: Option<&Name>) -> Result<ReadScope, Refusal> {
        match named {
            Some(name) => Ok(self.scope_of(directory, directory.path(&self.workarea(directory, name)?.name))),
            None => self.scope(directory, None),
        }
    }

    /// One workarea, without those below it.
    pub fn scope_at(&self, directory: &Directory, name: &Name) -> Result<ReadScope, Refusal> {
        Ok(self.scope_of(directory, [self.workarea(directory, name)?].into_iter()))
    }

    fn scope_of<'a>(&self, directory: &Directory, candidates: impl Iterator<Item = &'a Workarea>) -> ReadScope {
        let mut reached: Vec<_> = candidates.filter(|workarea| self.reaches(directory, &workarea.name)).collect();
        reached.sort_unstable_by_key(|workarea| &workarea.name);
        reached.dedup_by_key(|workarea| workarea.name.clone());
        let name = |workarea: &&Workarea| workarea.name.clone();
        ReadScope {
            principal: self.key().principal,
            workareas: reached.iter().map(name).collect(),
            fences: vec![Fence::REAL],
            pin: self.pin(),
            subjectless: reached.iter().filter(|workarea| self.lacks_pin_for(workarea)).map(name).collect(),
        }
    }

    fn lacks_pin_for(&self, workarea: &Workarea) -> bool {
        workarea.policy.subject_required
            && self.pin().is_none()
            && matches!(self.key().role, Role::Reader | Role::Writer)
    }

    /// Whether a memory is within the caller's workareas and subject, whatever its state.
    pub(crate) fn is_near(&self, state: &State, memory: &Memory) -> bool {
        let subject = state.labels(memory.id).map_or(Blind::NONE, |labels| labels.subject);
        self.workarea(state.directory(), &memory.workarea).is_ok_and(|workarea| {
            subject == Blind::NONE || self.pin().map_or(!self.lacks_pin_for(workarea), |pin| pin == subject)
        })
    }

    /// Whether the caller may read a memory, outside a serve.
    pub fn sees(&self, state: &State, memory: &Memory) -> bool {
        let role = self.key().role;
        let own = memory.is_by(self.key().principal) && self.writes();
        let reopenable = role == Role::Dreamer && memory.state == MemoryState::Rejected;
        self.is_near(state, memory) && (memory.shelf().is_some() || own || reopenable)
    }

    /// A memory that the caller may read. One that it may not is as good as absent.
    pub fn memory<'a>(&self, state: &'a State, id: MemoryId) -> Result<&'a Memory, Refusal> {
        let memory = state.memory(id).filter(|memory| self.sees(state, memory));
        memory.ok_or_else(|| Refusal::no_memory(id))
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
