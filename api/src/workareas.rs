//! The tree of workareas.

use std::collections::BTreeMap;

use oml_domain::{Name, Policy, PolicyChange, Status, proposal::Relation};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, Page, Paging, null_as_default};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWorkarea {
    pub name: Name,
    /// `root` by default.
    pub parent: Option<Name>,
    /// How its policy differs from its parent's.
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub policy: PolicyChange,
    pub crew: Option<Crew>,
}

/// Who looks after a workarea.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Crew {
    pub name: Name,
    /// The URI of its charter.
    pub charter: Option<String>,
    /// A principal.
    pub manager: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CrewChange {
    /// Null for none.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    pub crew: Option<Crew>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkareaEdge {
    pub relation: Relation,
    pub target: Name,
}

impl NewWorkarea {
    pub fn new(name: Name, parent: Option<Name>) -> Self {
        Self { name, parent, policy: PolicyChange::default(), crew: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Workarea {
    pub name: Name,
    /// Null for the root, and where the key does not reach the parent.
    pub parent: Option<Name>,
    pub status: Status,
    pub policy: Policy,
    pub crew: Option<Crew>,
    /// To the workareas that the key reaches.
    pub edges: Vec<WorkareaEdge>,
    /// The sub-kinds that it has or inherits, each with the kind that it is a sort of.
    pub kinds: BTreeMap<Name, Name>,
}

impl Client {
    pub async fn create_workarea(&self, workarea: &NewWorkarea) -> Result<Workarea, ClientError> {
        self.post("/v1/workareas", workarea).await
    }

    pub async fn workareas(&self, paging: &Paging) -> Result<Page<Workarea>, ClientError> {
        self.get("/v1/workareas", paging).await
    }

    pub async fn workarea(&self, name: &Name) -> Result<Workarea, ClientError> {
        self.get(&format!("/v1/workareas/{name}"), &()).await
    }

    pub async fn set_crew(&self, name: &Name, crew: Option<Crew>) -> Result<Workarea, ClientError> {
        self.post(&format!("/v1/workareas/{name}/crew"), &CrewChange { crew }).await
    }

    pub async fn set_policy(&self, name: &Name, change: &PolicyChange) -> Result<Workarea, ClientError> {
        self.post(&format!("/v1/workareas/{name}/policy"), change).await
    }
}
