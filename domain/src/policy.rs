//! What a workarea asks of a claim before it is served.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Refusal;

/// A workarea's review policy. It is journalled, and copied into every promotion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Policy {
    /// How many distinct principals must approve.
    pub approvals: u8,
    /// Whether a reader or writer that pins no subject sees only memories with none.
    pub subject_required: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self { approvals: 1, subject_required: false }
    }
}

/// The parts of a policy to change. What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyChange {
    /// From 1 to 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvals: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject_required: Option<bool>,
}

impl Policy {
    pub(crate) fn changed(&self, change: PolicyChange) -> Result<Self, Refusal> {
        let policy = Self {
            approvals: change.approvals.unwrap_or(self.approvals),
            subject_required: change.subject_required.unwrap_or(self.subject_required),
        };
        if !(1..=10).contains(&policy.approvals) {
            return Err(Refusal::invalid("`approvals` must be from 1 to 10."));
        }
        Ok(policy)
    }
}
