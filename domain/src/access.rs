//! Which workareas a key reaches.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Directory, Name, Workarea};

/// A workarea's subtree, less the subtrees in `except`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub workarea: Name,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<Name>,
}

/// The union of the grants, less the subtrees in `deny`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Access {
    pub grants: Vec<Grant>,
    #[serde(default)]
    pub deny: Vec<Name>,
}

impl Access {
    /// The whole subtree of one workarea.
    pub fn to(workarea: Name) -> Self {
        Self { grants: vec![Grant { workarea, except: Vec::new() }], deny: Vec::new() }
    }

    pub fn covers(&self, directory: &Directory, workarea: &Name) -> bool {
        let path: Vec<&Name> = directory.path(workarea).map(|step| &step.name).collect();
        let on_path = |name: &Name| path.contains(&name);
        !self.deny.iter().any(on_path)
            && self.grants.iter().any(|grant| on_path(&grant.workarea) && !grant.except.iter().any(on_path))
    }

    /// Whether this reaches all that `other` does, now and after any workarea is added.
    ///
    /// Coverage changes only at a workarea that one of the two names, so those are all that need checking.
    pub fn contains(&self, directory: &Directory, other: &Self) -> bool {
        self.named().chain(other.named()).all(|name| self.covers(directory, name) || !other.covers(directory, name))
    }

    /// Every workarea that a grant, an exception or a denial names.
    pub fn named(&self) -> impl Iterator<Item = &Name> {
        self.grants.iter().flat_map(|grant| grant.except.iter().chain([&grant.workarea])).chain(&self.deny)
    }

    /// The workarea of a key that has exactly one grant, not counting one on the root, which holds no memories.
    pub(crate) fn single_grant(&self) -> Option<&Name> {
        let mut granted = self.grants.iter().map(|grant| &grant.workarea).filter(|name| **name != Workarea::root());
        granted.next().filter(|_| granted.next().is_none())
    }
}
