//! Demoting, reopening and moving memories.

use oml_domain::{KeyId, MemoryId, MemoryState, Name, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, Empty, null_as_default, reviews::Standing};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Demote {
    pub reason: String,
    /// Also take out all that derives from it.
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub cascade: bool,
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub dry_run: bool,
}

/// Takes out all that one key has written.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DemoteAuthor {
    /// The key, which stands for its whole line of rotations.
    pub author: KeyId,
    /// Only what it wrote from this time on.
    pub since: Option<Timestamp>,
    pub reason: String,
    /// Also take out all that derives from those.
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub cascade: bool,
    pub dry_run: bool,
}

/// What one act took out of service, or would.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Demoted {
    /// The memory that was named, and its state now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<MemoryId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<MemoryState>,
    pub count: usize,
    pub demoted: Vec<MemoryId>,
    /// Those that were still held.
    pub rejected: Vec<MemoryId>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub workarea: Name,
}

impl Client {
    pub async fn demote(&self, id: MemoryId, request: &Demote) -> Result<Demoted, ClientError> {
        self.post(&format!("/v1/memories/{id}/demote"), request).await
    }

    pub async fn demote_author(&self, request: &DemoteAuthor) -> Result<Demoted, ClientError> {
        self.post("/v1/demotions", request).await
    }

    pub async fn reopen(&self, id: MemoryId) -> Result<Standing, ClientError> {
        self.post(&format!("/v1/memories/{id}/reopen"), &Empty {}).await
    }

    pub async fn move_memory(&self, id: MemoryId, workarea: Name) -> Result<Standing, ClientError> {
        self.post(&format!("/v1/memories/{id}/move"), &Destination { workarea }).await
    }
}
