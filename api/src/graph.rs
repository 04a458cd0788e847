//! Walking from a memory or an entity to what it is linked with.

use oml_domain::{MemoryId, MemoryState, Name, proposal::Relation};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError};

/// Give either `id` or `entity`.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTrace {
    pub id: Option<MemoryId>,
    /// In any case.
    pub entity: Option<String>,
    /// Stay within this workarea and those below it. By default, all that the key reads.
    pub workarea: Option<Name>,
    /// How many steps to take: 2 by default, 6 at most. From one memory to another by an entity is one step.
    pub depth: Option<usize>,
    /// The most memories: 30 by default, 500 at most.
    pub limit: Option<usize>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Trace {
    /// Nearest first.
    pub memories: Vec<Node>,
    pub edges: Vec<Arrow>,
    /// Whether `limit` left any out.
    pub truncated: bool,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Node {
    pub id: MemoryId,
    /// Promoted or superseded.
    pub state: MemoryState,
    pub kind: Name,
    /// Its title, or else the start of its text.
    pub title: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entities: Vec<String>,
    /// How many steps it is from the start.
    pub depth: usize,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Arrow {
    pub source: MemoryId,
    pub relation: Tie,
    pub target: MemoryId,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Tie {
    Lineage(Descent),
    Edge(Relation),
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Descent {
    DerivesFrom,
    Supersedes,
}

impl Client {
    pub async fn trace(&self, request: &NewTrace) -> Result<Trace, ClientError> {
        self.post("/v1/trace", request).await
    }
}
