//! The rows of the three tables. Each is also partitioned by `tenant`.

use oml_domain::{
    Actor, Entry, Memory, Seq, Timestamp,
    lake::{Day, Figures},
};

use crate::ports::{Heading, JournalRow, Promoted};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BronzeRow {
    pub seq: Seq,
    pub epoch: i64,
    pub at: Timestamp,
    pub kind: String,
    pub principal: Option<String>,
    pub event: String,
    pub signature: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SilverRow {
    pub memory_id: String,
    pub seq: Seq,
    pub workarea: String,
    pub kind: String,
    pub tier: Option<String>,
    pub confidence: Option<f64>,
    pub author: String,
    pub simulation: Option<String>,
    pub supersedes: Option<String>,
    pub retention: Option<String>,
    pub written_at: Timestamp,
    pub promoted_at: Timestamp,
    pub occurred_at: Option<Timestamp>,
    pub valid_from: Option<Timestamp>,
    pub valid_until: Option<Timestamp>,
    pub attachments: i64,
    pub ciphertext: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GoldRow {
    pub day: Day,
    pub workarea: String,
    pub simulated: bool,
    pub figures: Figures,
}

pub enum Rows {
    Bronze(Vec<BronzeRow>),
    Silver(Vec<SilverRow>),
    Gold(Vec<GoldRow>),
}

impl BronzeRow {
    /// `None` for a row that is to be set aside.
    pub fn of(JournalRow { seq, event, signature }: JournalRow) -> Option<Self> {
        let Heading { epoch, at, actor, kind, .. } = serde_json::from_str(&event).ok()?;
        let principal = if let Actor::Member(identity) = actor { Some(identity.principal.to_string()) } else { None };
        Some(Self { seq, epoch, at, kind, principal, event, signature })
    }

    /// `None` for an event that this build does not know.
    pub fn entry(&self) -> Option<Entry> {
        serde_json::from_str(&self.event).ok()
    }
}

impl SilverRow {
    /// `None` for a row that is to be set aside.
    pub fn of(Promoted { id, seq, record, sealed }: Promoted) -> Option<Self> {
        let Memory { workarea, origin, written, promoted, .. } = serde_json::from_str(&record).ok()?;
        let envelope = origin.envelope;
        let tier = envelope.tier.and_then(|tier| Some(serde_json::to_value(tier).ok()?.as_str()?.to_owned()));
        Some(Self {
            memory_id: id.to_string(),
            seq,
            workarea: workarea.to_string(),
            kind: envelope.kind.to_string(),
            tier,
            confidence: envelope.confidence,
            author: origin.author.principal.to_string(),
            simulation: origin.simulation.map(|id| id.to_string()),
            supersedes: origin.supersedes.map(|id| id.to_string()),
            retention: envelope.retention.map(|class| class.to_string()),
            written_at: written.at,
            promoted_at: promoted?.at,
            occurred_at: envelope.occurred_at,
            valid_from: envelope.valid_from,
            valid_until: envelope.valid_until,
            attachments: origin.files.len() as i64,
            ciphertext: sealed?,
        })
    }
}
