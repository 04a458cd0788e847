//! A tenant's tree of workareas, and the ladder that each climbs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Code, Directory, Event, Name, Permit, Policy, PolicyChange, PrincipalId, Refusal, TextId, can, limits, ontology,
    proposal::Relation,
};

/// How settled a workarea is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Development,
    Committed,
    /// Frozen: it can be read, and its memories demoted and erased.
    Validated,
}

/// Who looks after a workarea.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crew {
    pub name: Name,
    /// The URI of its charter.
    pub charter: Option<TextId>,
    pub manager: Option<PrincipalId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workarea {
    pub name: Name,
    /// `None` for the root alone.
    pub parent: Option<Name>,
    pub status: Status,
    pub policy: Policy,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crew: Option<Crew>,
    /// Its ratified edges to other workareas, which grant no access.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub edges: BTreeSet<(Relation, Name)>,
    /// The sub-kinds that it adds, each with the kinds above it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kinds: BTreeMap<Name, Vec<Name>>,
}

impl Workarea {
    /// The name of the top of every tree.
    pub fn root() -> Name {
        Name::builtin("root")
    }

    pub(crate) fn new(name: Name, parent: Option<Name>, status: Status, policy: Policy) -> Self {
        Self { name, parent, status, policy, crew: None, edges: BTreeSet::new(), kinds: BTreeMap::new() }
    }

    /// Refuses unless memories may be put here.
    pub(crate) fn check_open(&self) -> Result<(), Refusal> {
        if self.parent.is_none() {
            return Err(Refusal::invalid("`root` holds no memories. Name a workarea below it."));
        }
        self.check_not_frozen()
    }

    pub(crate) fn check_not_frozen(&self) -> Result<(), Refusal> {
        if self.status == Status::Validated {
            return Err(Refusal::new(
                Code::Frozen,
                format!("`{}` is validated, and so takes no change. Use another workarea.", self.name),
            ));
        }
        Ok(())
    }

    /// Refuses unless this is the next step of the ladder, and all that it needs is in place.
    pub(crate) fn check_transition(&self, directory: &Directory, to: Status) -> Result<(), Refusal> {
        let name = &self.name;
        let why = match (self.status, to) {
            _ if self.parent.is_none() => "`root` is committed for good.".to_owned(),
            (Status::Development, Status::Committed) => return Ok(()),
            (Status::Committed, Status::Validated) => {
                if directory.children(name).any(|child| child.status != Status::Validated) {
                    format!("Every workarea below `{name}` must be validated first.")
                } else if directory
                    .simulations()
                    .any(|simulation| simulation.is_live() && simulation.workareas.contains(name))
                {
                    format!("A live simulation has memories in `{name}`. End it first.")
                } else {
                    return Ok(());
                }
            }
            _ => "A workarea goes from development to committed to validated, one step at a time.".to_owned(),
        };
        Err(Refusal::wrong_state(why))
    }
}

/// Adds a workarea, which starts from its parent's policy.
pub fn create(
    directory: &Directory,
    permit: &Permit<can::Manage>,
    name: Name,
    parent: Option<Name>,
    policy: PolicyChange,
    crew: Option<Crew>,
) -> Result<Event, Refusal> {
    let parent = permit.workarea(directory, &parent.unwrap_or_else(Workarea::root))?;
    parent.check_not_frozen()?;
    limits::WORKAREA_DEPTH.check("parent", directory.path(&parent.name).count())?;
    if directory.workarea(&name).is_some() {
        return Err(Refusal::new(Code::AlreadyExists, format!("The name `{name}` is taken. Choose another.")));
    }
    let policy = Policy { self_sign: false, ..parent.policy.clone() }.changed(policy)?;
    check_kinds(directory, &parent.name, &policy)?;
    Ok(Event::WorkareaCreated(Workarea {
        crew,
        ..Workarea::new(name, Some(parent.name.clone()), Status::Development, policy)
    }))
}

/// Changes one workarea's policy. Its children keep their own.
pub fn set_policy(
    directory: &Directory,
    permit: &Permit<can::Manage>,
    name: &Name,
    change: PolicyChange,
) -> Result<Event, Refusal> {
    let workarea = permit.workarea(directory, name)?;
    workarea.check_not_frozen()?;
    let policy = workarea.policy.changed(change)?;
    check_kinds(directory, name, &policy)?;
    if policy.self_sign && workarea.status != Status::Development {
        return Err(Refusal::wrong_state("Only a workarea in development can have `self_sign`."));
    }
    Ok(Event::PolicySet { workarea: name.clone(), policy })
}

fn check_kinds(directory: &Directory, workarea: &Name, policy: &Policy) -> Result<(), Refusal> {
    policy.human_required.kinds.iter().try_for_each(|kind| ontology::above(directory, workarea, kind).map(drop))
}

pub fn set_crew(
    directory: &Directory,
    permit: &Permit<can::Manage>,
    name: &Name,
    crew: Option<Crew>,
) -> Result<Event, Refusal> {
    Ok(Event::CrewSet { workarea: permit.workarea(directory, name)?.name.clone(), crew })
}
