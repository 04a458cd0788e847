//! What scanners report, and what follows from it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A sort of thing that a scan can find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingClass {
    /// A secret. This class vetoes the write; the others are shown to the reviewer.
    Credential,
    /// Words that try to instruct a model.
    Injection,
    /// A token of a chat template.
    ChatTemplate,
    /// Invisible or direction-changing characters.
    Invisible,
    PersonalData,
    /// A file that should have text, but could not be read.
    Unreadable,
}

/// A place in a text where a scanner's rule matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Match {
    pub class: FindingClass,
    /// A stable name, such as `private_key`.
    pub rule: &'static str,
    /// In bytes.
    pub at: usize,
}
