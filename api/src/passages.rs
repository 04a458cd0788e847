//! Reading a part of a long text.

use oml_domain::{MemoryId, Name, attachment::FileDigest};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Client, ClientError};

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PassageQuery {
    /// The file whose text to read. By default a document's one file if `passage` is given, and else the memory's own text.
    pub attachment: Option<FileDigest>,
    /// Counted from 0, as a hit names it.
    pub passage: Option<usize>,
    /// How many passages to add on each side. Without it, the text goes on from `passage` as far as it fits.
    pub around: Option<usize>,
    /// 4,000 by default.
    pub max_tokens: Option<usize>,
    /// A self-signed memory is served only to a read that names its workarea.
    pub workarea: Option<Name>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Excerpt {
    pub id: MemoryId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachment: Option<FileDigest>,
    /// It runs to the start of the next passage, so that excerpts add up to the whole.
    pub text: String,
    /// The headings that the passage asked for is under, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headings: Vec<String>,
    pub first_passage: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_passage: Option<usize>,
    /// Whether there is more text than this.
    pub truncated: bool,
}

impl Client {
    pub async fn passages(&self, id: MemoryId, query: &PassageQuery) -> Result<Excerpt, ClientError> {
        self.get(&format!("/v1/memories/{id}/passages"), query).await
    }
}
