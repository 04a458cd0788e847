//! What an auditor asks after a bad memory: how far it spread, and how reviewers behave. No report holds a claim's text.

use oml_domain::{KeyId, MemoryId, MemoryState, Name, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Client, ClientError};

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ExposureQuery {
    /// The most items in each list: 1,000 by default and at most.
    pub limit: Option<usize>,
}

/// How far one memory has spread.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Exposure {
    pub memory: Exposed,
    /// What derives from it, directly or not, and is not erased. Oldest first.
    pub derived: Vec<Exposed>,
    /// Who was given it or anything that derives from it, as far as the read log goes back. Earliest first.
    pub readers: Vec<ExposedReader>,
    /// What else the listed readers wrote after their first such read. Oldest first.
    pub written_after: Vec<Exposed>,
    /// The names of the lists that were cut at the limit.
    pub cut: Vec<String>,
}

/// A memory, without its content.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Exposed {
    pub id: MemoryId,
    pub state: MemoryState,
    pub workarea: Name,
    pub author: String,
    /// The API key that wrote it.
    pub author_key: KeyId,
    pub created_at: Timestamp,
    pub derives_from: Vec<MemoryId>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct ExposedReader {
    pub principal: String,
    /// The API keys that it read with.
    pub keys: Vec<KeyId>,
    /// Which of the listed memories it was given.
    pub memories: Vec<MemoryId>,
    /// How many answers held any of them.
    pub reads: u64,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReviewersQuery {
    /// Only the verdicts from this time on.
    pub since: Option<Timestamp>,
    /// The most items in each list: 1,000 by default and at most.
    pub limit: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Reviewers {
    /// Those with the most verdicts first.
    pub reviewers: Vec<ReviewerRecord>,
    /// Principals who have each approved a claim of the other. Those who did so most in both directions come first.
    pub pairs: Vec<MutualPair>,
    /// The names of the lists that were cut at the limit.
    pub cut: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct ReviewerRecord {
    pub principal: String,
    pub approved: u64,
    pub rejected: u64,
    /// From 0 to 1.
    pub approval_rate: f64,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct MutualPair {
    pub first: String,
    pub second: String,
    /// How many of the second's claims the first approved.
    pub first_approved: u64,
    /// How many of the first's claims the second approved.
    pub second_approved: u64,
}

impl Client {
    pub async fn exposure(&self, id: MemoryId, query: &ExposureQuery) -> Result<Exposure, ClientError> {
        self.get(&format!("/v1/audit/exposure/{id}"), query).await
    }

    pub async fn reviewers(&self, query: &ReviewersQuery) -> Result<Reviewers, ClientError> {
        self.get("/v1/audit/reviewers", query).await
    }
}
