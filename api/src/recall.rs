//! Searching promoted memories.

use oml_domain::{
    MemoryId, Name, Timestamp,
    attachment::FileDigest,
    recall::{Filter, Mode},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, memories::Memory, null_as_default};

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Recall {
    /// At most 8 KiB.
    pub query: String,
    /// This workarea and those below it. By default, all that the key reads.
    pub workarea: Option<Name>,
    /// 10 by default, 100 at most.
    pub limit: Option<usize>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub mode: Mode,
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub filter: Filter,
    /// What was true at this time. By default now, or `as_of` if that is given.
    pub valid_at: Option<Timestamp>,
    /// What was promoted and not yet superseded at this time.
    pub as_of: Option<Timestamp>,
    /// Roughly the most tokens that the answer may take.
    pub max_tokens: Option<usize>,
    /// After this many milliseconds it stops waiting, and answers `degraded` with what it has.
    pub deadline_ms: Option<u64>,
    /// Has a cross-encoder order the best 30 again, which is more exact and far slower.
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub rerank: bool,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Recalled {
    /// Standing instructions, in the order of their promotion.
    pub steering: Vec<Memory>,
    /// Best first.
    pub hits: Vec<Hit>,
    /// How many of the caller's own claims here await review, and so cannot be recalled yet. Counted up to 1,000.
    pub own_held: u64,
    /// Whether a model failed or the deadline passed, so that a part of the search was left out.
    pub degraded: bool,
    /// How many rules and hits were left out for lack of room.
    pub omitted: usize,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Hit {
    #[serde(flatten)]
    pub memory: Memory,
    /// From 0 to 1. It orders the hits of one answer, and means nothing across answers.
    pub score: f32,
    /// The part that matched, of an attachment or of a text that is searched in parts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passage: Option<Passage>,
    /// The promoted memories that seem to contradict it, where no reviewer has settled that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<MemoryId>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Passage {
    /// Among the passages of its text, counted from 0.
    pub number: usize,
    /// Where it lies in the whole text, in bytes of UTF-8.
    pub start: usize,
    pub end: usize,
    /// The headings that it is under, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headings: Vec<String>,
    /// The file whose text it is of, if it is not of the memory's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachment: Option<FileDigest>,
    /// The passage itself, if it is of a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl Client {
    pub async fn recall(&self, request: &Recall) -> Result<Recalled, ClientError> {
        self.post("/v1/recall", request).await
    }
}
