//! The tree of workareas.

use oml_domain::{Name, Policy, PolicyChange, Status};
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
    pub policy: PolicyChange,
}

impl NewWorkarea {
    pub fn new(name: Name, parent: Option<Name>) -> Self {
        Self { name, parent, policy: PolicyChange::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Workarea {
    pub name: Name,
    /// Null for the root, and where the key does not reach the parent.
    pub parent: Option<Name>,
    pub status: Status,
    pub policy: Policy,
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

    pub async fn set_policy(&self, name: &Name, change: &PolicyChange) -> Result<Workarea, ClientError> {
        self.post(&format!("/v1/workareas/{name}/policy"), change).await
    }
}
