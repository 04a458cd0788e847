//! Promoted memories that repeat or contradict each other.

use oml_domain::{
    MemoryId,
    conflict::{Likeness, Resolution},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Client, ClientError, Page,
    memories::{AreaPage, Memory},
    reviews::Standing,
};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Conflict {
    pub likeness: Likeness,
    /// The one that was written later.
    pub new: Memory,
    pub old: Memory,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Settle {
    /// The two memories, in any order.
    #[schema(min_items = 2, max_items = 2)]
    pub between: [MemoryId; 2],
    pub resolution: Resolution,
    /// For `merge`: the claim that is to replace both.
    pub text: Option<String>,
    pub reason: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Revert {
    #[schema(min_items = 2, max_items = 2)]
    pub between: [MemoryId; 2],
    pub reason: Option<String>,
}

/// Where the memories of a conflict stand after an act.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Settled {
    pub new: Standing,
    pub old: Standing,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged: Option<Standing>,
}

impl Client {
    pub async fn conflicts(&self, query: &AreaPage) -> Result<Page<Conflict>, ClientError> {
        self.get("/v1/conflicts", query).await
    }

    pub async fn settle(&self, request: &Settle) -> Result<Settled, ClientError> {
        self.post("/v1/conflicts/settle", request).await
    }

    pub async fn revert(&self, request: &Revert) -> Result<Settled, ClientError> {
        self.post("/v1/conflicts/revert", request).await
    }
}
