//! Writing and reading memories.

use oml_domain::{
    Claim, Envelope, MemoryId, MemoryState, Name, Seq, SimulationId, Tier, Timestamp, ontology, proposal::Relation,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use crate::{Client, ClientError, Page, Results, attachments::Cited, null_as_default};

/// A claim to hold for review.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMemory {
    /// By default the workarea of the memory that it supersedes, or else the key's one grant.
    pub workarea: Option<Name>,
    /// At most 64 KiB.
    pub text: String,
    pub title: Option<String>,
    /// Whom or what the memory is about.
    pub subject: Option<String>,
    /// A name for a chain of versions, unique per workarea and subject. Writing to it again supersedes.
    pub key: Option<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub tags: Vec<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(value_type = Object, nullable)]
    pub metadata: Map<String, Value>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub entities: Vec<String>,
    /// The conversation or document that the memory is part of.
    pub thread: Option<String>,
    /// By default that of the memory that it supersedes, or else `fact`. `steering` makes it a standing instruction.
    pub kind: Option<Name>,
    /// `working` keeps it to its author, unreviewed, until it expires.
    pub tier: Option<Tier>,
    /// From 0 to 1.
    pub confidence: Option<f64>,
    pub occurred_at: Option<Timestamp>,
    pub valid_from: Option<Timestamp>,
    pub valid_until: Option<Timestamp>,
    /// The memories that this one was concluded from.
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub derives_from: Vec<MemoryId>,
    /// The promoted memory that this corrects, or the caller's own held claim that this withdraws.
    pub supersedes: Option<MemoryId>,
    pub correlation_id: Option<String>,
    pub causation_id: Option<String>,
    /// A class whose lifetime the workarea's policy sets.
    pub retention: Option<Name>,
    /// Files that this key has uploaded or can read.
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub attachments: Vec<Cited>,
    /// Writes it into a simulation that this key is in the audience of.
    pub simulation: Option<SimulationId>,
}

impl NewMemory {
    /// A claim that says all that another does, but for what it descends from and its correlation ids.
    pub fn copy_of(claim: Claim, envelope: Envelope) -> Self {
        let Claim { text, title, subject, key, tags, metadata, entities, thread, attachments, .. } = claim;
        let Envelope { kind, tier, confidence, occurred_at, valid_from, valid_until, retention, .. } = envelope;
        let attachments = attachments.into_iter().map(|file| Cited { digest: file.digest, name: file.name }).collect();
        Self {
            text,
            title,
            subject,
            key,
            tags,
            metadata,
            entities,
            thread,
            attachments,
            kind: Some(kind),
            tier,
            confidence,
            occurred_at,
            valid_from,
            valid_until,
            retention,
            ..Self::default()
        }
    }

    /// The part to seal, as yet without attachments, and the part that stays in the clear.
    pub fn split(self) -> (Claim, Envelope) {
        let Self { text, title, subject, key, tags, metadata, entities, thread, correlation_id, causation_id, .. } =
            self;
        let Self { kind, tier, confidence, occurred_at, valid_from, valid_until, retention, derives_from, .. } = self;
        let kind = kind.unwrap_or_else(ontology::fact);
        (
            Claim {
                text,
                title,
                subject,
                key,
                tags,
                metadata,
                entities,
                thread,
                correlation_id,
                causation_id,
                attachments: Vec::new(),
            },
            Envelope {
                kind,
                kind_of: Vec::new(),
                tier,
                confidence,
                occurred_at,
                valid_from,
                valid_until,
                retention,
                derives_from,
            },
        )
    }
}

/// Up to 500 claims. Each is accepted or refused on its own.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMemories<T = NewMemory> {
    #[schema(value_type = Vec<NewMemory>)]
    pub items: Vec<T>,
}

/// The answer to a write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Written {
    pub id: MemoryId,
    pub state: MemoryState,
    /// The journal entry that holds it.
    pub seq: Seq,
    /// Whether an equal memory existed already, so that nothing was written.
    pub duplicate: bool,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Memory {
    pub id: MemoryId,
    pub state: MemoryState,
    pub workarea: Name,
    /// The principal that wrote it.
    pub author: String,
    pub created_at: Timestamp,
    #[serde(flatten)]
    pub claim: Claim,
    #[serde(flatten)]
    pub envelope: Envelope,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supersedes: Option<MemoryId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<MemoryId>,
    /// The simulation that it was written in or is tainted by. The mark stays for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulation: Option<SimulationId>,
    /// Whether it is served without having been reviewed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub self_signed: bool,
    /// Its ratified edges. Like `derives_from`, they name only memories that the caller may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<Link>,
    /// Whether a proposal to demote it awaits a decision.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disputed: bool,
    /// Whether it was cut to fit a token budget.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// What has happened to it, oldest first. Given when one memory is asked for, and for one's own work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Step>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Link {
    pub relation: Relation,
    pub target: MemoryId,
}

impl Memory {
    /// Its title, or else the start of its text, on one line.
    pub fn headline(&self, tokens: usize) -> String {
        let whole = self.claim.title.as_ref().unwrap_or(&self.claim.text).trim();
        let start = oml_domain::text::prefix_within(whole, tokens);
        start.split_whitespace().collect::<Vec<_>>().join(" ") + if start.len() < whole.len() { "…" } else { "" }
    }

    /// A claim that says the same, to be changed and written as its correction.
    pub fn correction(self) -> NewMemory {
        let derives_from = self.envelope.derives_from.clone();
        NewMemory { supersedes: Some(self.id), derives_from, ..NewMemory::copy_of(self.claim, self.envelope) }
    }

    /// Roughly what it costs a model to read.
    pub fn tokens(&self) -> usize {
        serde_json::to_string(self).map_or(0, |json| oml_domain::text::estimate_tokens(&json))
    }

    /// Leaves out the fields that can be long besides the text, if with them it costs more than this without its text.
    pub fn slim(&mut self, tokens: usize) {
        let text = std::mem::take(&mut self.claim.text);
        if self.tokens() > tokens {
            let Claim { title, subject, key, .. } = std::mem::take(&mut self.claim);
            (self.claim, self.truncated) = (Claim { title, subject, key, ..Claim::default() }, true);
            self.envelope.derives_from.clear();
            self.edges.clear();
        }
        self.claim.text = text;
    }

    /// Cuts the text to about this many tokens, and the rest to a few times that.
    pub fn shorten(&mut self, tokens: usize) {
        self.slim(4 * tokens);
        let length = oml_domain::text::prefix_within(&self.claim.text, tokens).len();
        self.truncated |= length < self.claim.text.len();
        self.claim.text.truncate(length);
    }
}

/// One journal entry about a memory.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub seq: Seq,
    pub at: Timestamp,
    /// The entry's type, such as `memory.rejected`.
    pub event: String,
    /// The principal that acted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// How a memory is asked for by its id.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Within {
    /// A self-signed memory is served only to a read that names its workarea.
    pub workarea: Option<Name>,
}

/// Which memories to list.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct MemoryQuery {
    /// This workarea and those below it. By default, all that the key reads.
    pub workarea: Option<Name>,
    /// Only the current version under this key: the caller's own held one, or else the promoted one.
    pub key: Option<String>,
    /// The subject that `key` belongs to.
    pub subject: Option<String>,
    pub cursor: Option<String>,
    /// 100 by default, 1,000 at most.
    pub limit: Option<usize>,
}

/// Which of one's own unpromoted claims to list.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WorkQuery {
    pub workarea: Option<Name>,
    /// Only those in this state.
    pub state: Option<MemoryState>,
    /// `working` lists the working memories that have not expired, which are otherwise left out.
    pub tier: Option<Tier>,
    pub cursor: Option<String>,
    /// 100 by default, 1,000 at most.
    pub limit: Option<usize>,
}

/// A page of one workarea and those below it.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AreaPage {
    /// By default, all that the key reads.
    pub workarea: Option<Name>,
    pub cursor: Option<String>,
    /// 100 by default, 1,000 at most.
    pub limit: Option<usize>,
}

impl Client {
    /// The promoted episodes that nothing derives from yet, oldest first.
    pub async fn episodes(&self, query: &AreaPage) -> Result<Page<Memory>, ClientError> {
        self.get("/v1/episodes", query).await
    }

    pub async fn remember(&self, memory: &NewMemory) -> Result<Written, ClientError> {
        self.post("/v1/memories", memory).await
    }

    pub async fn remember_all(&self, items: &[NewMemory]) -> Result<Results<Written>, ClientError> {
        self.post("/v1/memories/batch", &NewMemories { items: items.iter().collect() }).await
    }

    pub async fn memory(&self, id: MemoryId) -> Result<Memory, ClientError> {
        self.memory_within(id, &Within::default()).await
    }

    pub async fn memory_within(&self, id: MemoryId, within: &Within) -> Result<Memory, ClientError> {
        self.get(&format!("/v1/memories/{id}"), within).await
    }

    pub async fn memories(&self, query: &MemoryQuery) -> Result<Page<Memory>, ClientError> {
        self.get("/v1/memories", query).await
    }

    pub async fn my_work(&self, query: &WorkQuery) -> Result<Page<Memory>, ClientError> {
        self.get("/v1/my-work", query).await
    }
}
