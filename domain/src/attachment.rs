//! Files that claims cite.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Digest, FileId, Refusal};

/// How long its uploader may cite a file. If nothing does by then, it is swept away.
pub const UPLOAD_WINDOW: Duration = Duration::from_secs(24 * 3600);
/// How much of a file's text is kept and searched. All of it is scanned.
pub const KEPT_TEXT: usize = 2 << 20;
/// How much of the text of one memory's files is searched.
pub(crate) const SEARCHED_TEXT: usize = 4 << 20;

/// The SHA-256 of a file, by which clients name it: `sha256:HEX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, pattern = "^sha256:[0-9a-f]{64}$")]
pub struct FileDigest(pub Digest);

impl fmt::Display for FileDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

impl FromStr for FileDigest {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let digest = text.strip_prefix("sha256:").and_then(|hex| hex.parse().ok());
        digest.map(Self).ok_or_else(|| Refusal::invalid("a file's digest is `sha256:` and 64 hexadecimal digits"))
    }
}

impl TryFrom<String> for FileDigest {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        text.parse()
    }
}

impl From<FileDigest> for String {
    fn from(digest: FileDigest) -> Self {
        digest.to_string()
    }
}

/// What there is of a file for a scanner to read and a search to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reviewed {
    Text,
    /// All of its text was scanned, but only the start is shown and searched.
    TextInPart,
    /// It has no text that can be read, as with an image or a scanned page.
    OriginDigestAndScanOnly,
}

/// A file as a claim describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attachment {
    pub digest: FileDigest,
    pub name: String,
    pub size: u64,
    /// As its uploader gave it.
    pub media_type: String,
    pub reviewed: Reviewed,
}

/// A file as the journal knows it. A memory's citations are in the order of its attachments.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    pub file: FileId,
    pub reviewed: Reviewed,
}

/// The one answer for a file that is absent and for one that is hidden.
pub fn no_file() -> Refusal {
    Refusal::new(
        crate::Code::NotFound,
        "There is no file with that digest that this key uploaded or can read. Upload it first.",
    )
}
