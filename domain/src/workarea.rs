//! A tenant's tree of workareas.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Code, Directory, Event, Name, Permit, Policy, PolicyChange, Refusal, can, limits};

/// How settled a workarea is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Development,
    Committed,
    Validated,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workarea {
    pub name: Name,
    /// `None` for the root alone.
    pub parent: Option<Name>,
    pub status: Status,
    pub policy: Policy,
}

impl Workarea {
    /// The name of the top of every tree.
    pub fn root() -> Name {
        Name::builtin("root")
    }

    /// Refuses unless memories may be put here.
    pub(crate) fn check_open(&self) -> Result<(), Refusal> {
        if self.parent.is_none() {
            return Err(Refusal::invalid("`root` holds no memories. Name a workarea below it."));
        }
        Ok(())
    }
}

/// Adds a workarea, which starts from its parent's policy.
pub fn create(
    directory: &Directory,
    permit: &Permit<can::Manage>,
    name: Name,
    parent: Option<Name>,
    policy: PolicyChange,
) -> Result<Event, Refusal> {
    let parent = permit.workarea(directory, &parent.unwrap_or_else(Workarea::root))?;
    limits::WORKAREA_DEPTH.check("parent", directory.path(&parent.name).count())?;
    if directory.workarea(&name).is_some() {
        return Err(Refusal::new(Code::AlreadyExists, format!("The name `{name}` is taken. Choose another.")));
    }
    let policy = parent.policy.changed(policy)?;
    Ok(Event::WorkareaCreated(Workarea {
        name,
        parent: Some(parent.name.clone()),
        status: Status::Development,
        policy,
    }))
}

/// Changes one workarea's policy. Its children keep their own.
pub fn set_policy(
    directory: &Directory,
    permit: &Permit<can::Manage>,
    name: &Name,
    change: PolicyChange,
) -> Result<Event, Refusal> {
    let policy = permit.workarea(directory, name)?.policy.changed(change)?;
    Ok(Event::PolicySet { workarea: name.clone(), policy })
}
