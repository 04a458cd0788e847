//! What an agent is told before it starts a task.

use oml_domain::{MemoryId, Name};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, memories::Memory};

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBrief {
    /// This workarea and those below it. By default, all that the key reads.
    pub workarea: Option<Name>,
    /// Roughly the most tokens that the answer may take: 2,000 by default.
    pub max_tokens: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Brief {
    /// Standing instructions, in the order of their promotion.
    pub steering: Vec<Memory>,
    /// What else is known, newest first, with episodes last.
    pub manifest: Vec<ManifestEntry>,
    /// How many rules and entries were left out for lack of room.
    pub omitted: usize,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct ManifestEntry {
    pub kind: Name,
    /// Its title, or else the start of its text.
    pub title: String,
    pub id: MemoryId,
}

impl Client {
    pub async fn brief(&self, request: &NewBrief) -> Result<Brief, ClientError> {
        self.post("/v1/brief", request).await
    }
}
