//! Serves and verdicts.

use oml_domain::{
    Digest, MemoryId, MemoryState, Name, ServeId, Timestamp,
    conflict::Likeness,
    review::{Decision, Obstacle},
    scan::Finding,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, Empty, Items, Results, attachments::Extract, memories::Memory};

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NextReviews {
    /// This workarea and those below it. By default, all that the key reviews.
    pub workarea: Option<Name>,
    /// 10 by default, 200 at most.
    pub limit: Option<usize>,
}

/// A held memory, leased to the caller until `expires_at`.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Serve {
    pub serve_id: ServeId,
    /// Send this back with the verdict.
    pub digest: Digest,
    pub expires_at: Timestamp,
    pub memory: Memory,
    /// What the scan found, of the classes that the workarea raises.
    pub findings: Vec<Finding>,
    /// The start of the text of each attachment that has any. Every attachment must still be fetched.
    pub extracts: Vec<Extract>,
    /// The version that it would replace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Memory>,
    /// What it derives from, as far as the caller may read that.
    pub lineage: Vec<Memory>,
    /// Promoted memories of its workarea, about its subject or none, that share its words, nearest first.
    pub similar: Vec<Similar>,
    /// How many approvals it has, and how many it needs.
    pub approvals: usize,
    pub approvals_needed: usize,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Similar {
    #[serde(flatten)]
    pub memory: Memory,
    /// Set if the claim seems to repeat or to contradict it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub likeness: Option<Likeness>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    pub digest: Digest,
    pub decision: Decision,
    /// Shown to the author.
    pub reason: Option<String>,
}

/// A verdict in a batch.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ServeVerdict {
    pub serve_id: ServeId,
    pub digest: Digest,
    pub decision: Decision,
    pub reason: Option<String>,
}

/// Up to 500 verdicts. Each is accepted or refused on its own.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Verdicts<T = ServeVerdict> {
    #[schema(value_type = Vec<ServeVerdict>)]
    pub verdicts: Vec<T>,
}

/// A memory's state after an act.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Standing {
    pub id: MemoryId,
    pub state: MemoryState,
}

/// A workarea's held claims that the live keys cannot promote, for one reason.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct StuckQueue {
    pub workarea: Name,
    pub obstacle: Obstacle,
    pub claims: usize,
    pub oldest: MemoryId,
}

impl Serve {
    pub fn verdict(&self, decision: Decision, reason: Option<String>) -> ServeVerdict {
        ServeVerdict { serve_id: self.serve_id, digest: self.digest, decision, reason }
    }
}

impl Client {
    pub async fn next_reviews(&self, request: &NextReviews) -> Result<Vec<Serve>, ClientError> {
        Ok(self.post::<Items<_>>("/v1/reviews/next", request).await?.items)
    }

    pub async fn verdict(
        &self,
        ServeVerdict { serve_id, digest, decision, reason }: ServeVerdict,
    ) -> Result<Standing, ClientError> {
        self.post(&format!("/v1/reviews/{serve_id}/verdict"), &Verdict { digest, decision, reason }).await
    }

    pub async fn verdicts(&self, verdicts: &[ServeVerdict]) -> Result<Results<Standing>, ClientError> {
        self.post("/v1/reviews/verdicts", &Verdicts { verdicts: verdicts.iter().collect() }).await
    }

    pub async fn stuck_reviews(&self) -> Result<Vec<StuckQueue>, ClientError> {
        Ok(self.get::<Items<_>>("/v1/reviews/stuck", &()).await?.items)
    }

    /// Gives a serve back without a verdict.
    pub async fn release(&self, serve: ServeId) -> Result<Empty, ClientError> {
        self.post(&format!("/v1/reviews/{serve}/release"), &Empty {}).await
    }
}
