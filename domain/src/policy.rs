//! What a workarea asks of a claim before it is served, and how long it keeps it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Name, Origin, Refusal, limits, scan::FindingClass};

macro_rules! policy {
    ($($(#[$doc:meta])* $field:ident: $type:ty = $default:expr,)*) => {
        /// A workarea's policy. It is journalled, and copied into every promotion.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
        pub struct Policy {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl Default for Policy {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        /// The parts of a policy to change. What is left out stays as it is.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        pub struct PolicyChange {
            $($(#[$doc])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)*
        }

        impl PolicyChange {
            fn over(self, policy: Policy) -> Policy {
                Policy { $($field: self.$field.unwrap_or(policy.$field),)* }
            }
        }
    };
}

policy! {
    /// How many distinct principals must approve, from 1 to 10.
    #[schema(minimum = 1, maximum = 10)]
    approvals: u8 = 1,
    independence: Independence = Independence::Principal,
    /// Which claims need a person among their approvers.
    human_required: HumanRequired = HumanRequired::default(),
    /// After how many seconds a claim that is still held expires. 0 is never.
    held_ttl: u64 = 0,
    /// After how many seconds a working memory expires.
    working_ttl: u64 = 86_400,
    /// Whether a write is promoted at once, for reads of exactly this workarea. Only in `development`; never inherited.
    self_sign: bool = false,
    /// Whether a reader or writer that pins no subject sees only memories with none.
    subject_required: bool = false,
    /// Whether an erasure here is a proposal that a second identity must ratify.
    erase_needs_second: bool = false,
    /// The classes of finding that reviewers are shown. A credential vetoes whatever this says.
    raise: BTreeSet<FindingClass> = FindingClass::ADVISORY.into(),
    /// The lifetime of each retention class. A class that is not here is kept.
    retention: BTreeMap<Name, Lifetime> = BTreeMap::new(),
}

/// What a reviewer may not share with the authors of a claim and its lineage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Independence {
    Principal,
    /// The principal or the crew. A reviewer must have a crew.
    Crew,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct HumanRequired {
    pub kinds: BTreeSet<Name>,
    pub findings: BTreeSet<FindingClass>,
}

/// How long after it is written a memory ends, and how.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Lifetime {
    pub seconds: u64,
    pub then: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Demote,
    Erase,
}

impl Policy {
    pub(crate) fn changed(&self, change: PolicyChange) -> Result<Self, Refusal> {
        let policy = change.over(self.clone());
        if !(1..=10).contains(&policy.approvals) {
            return Err(Refusal::invalid("`approvals` must be from 1 to 10."));
        }
        if policy.working_ttl == 0 {
            return Err(Refusal::invalid("`working_ttl` is at least 1 second."));
        }
        limits::RETENTION_CLASSES.check("retention", policy.retention.len())?;
        if policy.retention.values().any(|lifetime| lifetime.seconds == 0) {
            return Err(Refusal::invalid(
                "A lifetime is at least 1 second. To keep a class, leave it out of `retention`.",
            ));
        }
        Ok(policy)
    }

    /// Whether a finding of this class is shown to reviewers. One that calls for a person always is.
    pub fn raises(&self, class: FindingClass) -> bool {
        self.raise.contains(&class) || self.human_required.findings.contains(&class)
    }

    pub(crate) fn needs_human(&self, origin: &Origin) -> bool {
        let HumanRequired { kinds, findings } = &self.human_required;
        origin.envelope.kinds().any(|kind| kinds.contains(kind))
            || origin.findings.iter().any(|finding| findings.contains(&finding.class))
    }

    /// Whether a review under `other` falls short of one under this.
    pub(crate) fn is_stricter_than(&self, other: &Self) -> bool {
        self.approvals > other.approvals
            || self.independence > other.independence
            || !self.human_required.kinds.is_subset(&other.human_required.kinds)
            || !self.human_required.findings.is_subset(&other.human_required.findings)
            || !self.raise.is_subset(&other.raise)
    }
}
