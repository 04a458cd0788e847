//! What a writer says: the part that is sealed, and the envelope that stays in the clear.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use unicode_normalization::{UnicodeNormalization, is_nfc};
use utoipa::ToSchema;

use crate::{
    MemoryId, Name, Refusal, Timestamp,
    attachment::Attachment,
    limits::{self, Limit},
    ontology,
};

/// The user's own words. Sealed under the memory's data key, and never changed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(test, derive(Debug))]
pub struct Claim {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Whom or what the memory is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The caller's name for a chain of versions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub metadata: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entities: Vec<String>,
    /// The conversation or document that the memory is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub causation_id: Option<String>,
    #[serde(default)]
    pub attachments: Vec<Attachment>,
}

impl Claim {
    /// The claim within its limits, and in the one form in which equal claims are equal bytes.
    pub fn normalized(self) -> Result<Self, Refusal> {
        let optional = |field, value: Option<String>| value.map(|value| label(field, value)).transpose();
        Ok(Self {
            text: prose("text", self.text, limits::TEXT)?,
            title: optional("title", self.title)?,
            subject: optional("subject", self.subject)?,
            key: optional("key", self.key)?,
            tags: labels("tags", self.tags, limits::TAGS)?,
            metadata: metadata(self.metadata)?,
            entities: labels("entities", self.entities, limits::ENTITIES)?,
            thread: optional("thread", self.thread)?,
            correlation_id: optional("correlation_id", self.correlation_id)?,
            causation_id: optional("causation_id", self.causation_id)?,
            attachments: (self.attachments.into_iter())
                .map(|file| Ok(Attachment { name: label("attachments.name", file.name)?, ..file }))
                .collect::<Result<_, Refusal>>()?,
        })
    }

    /// Gives the claim the subject that the request is pinned to.
    pub fn pin_to(&mut self, subject: &str) -> Result<(), Refusal> {
        if self.subject.get_or_insert_with(|| subject.to_owned()) != subject {
            return Err(Refusal::invalid("This request is pinned to another subject. Leave `subject` out."));
        }
        Ok(())
    }

    /// A correction keeps the subject and key of the version that it replaces, unless it gives its own.
    pub fn inherit(&mut self, replaced: &Self) {
        self.subject = self.subject.take().or_else(|| replaced.subject.clone());
        self.key = self.key.take().or_else(|| replaced.key.clone());
    }

    /// What two writes must share to be duplicates: every field but the correlation ids.
    pub fn identity(&self, envelope: &Envelope) -> impl Serialize {
        let Self {
            text,
            title,
            subject,
            key,
            tags,
            metadata,
            entities,
            thread,
            attachments,
            correlation_id: _,
            causation_id: _,
        } = self;
        let files: Vec<_> = attachments.iter().map(|file| (file.digest, &file.name)).collect();
        (text, title, subject, key, sorted(tags), metadata, sorted(entities), thread, files, envelope)
    }
}

fn sorted(labels: &[String]) -> Vec<&String> {
    let mut labels: Vec<_> = labels.iter().collect();
    labels.sort_unstable();
    labels
}

/// Text that is not blank and is within its limit, as NFC.
pub fn prose(field: &str, text: String, limit: Limit) -> Result<String, Refusal> {
    limit.check(field, text.len())?;
    if text.trim().is_empty() {
        return Err(Refusal::invalid(format!("`{field}` is empty. Give it a value.")));
    }
    // It can be longer in that form, in which it is given back and may be sent again.
    let text = nfc(text);
    limit.check(field, text.len()).map(|()| text)
}

/// The form in which text is stored.
pub fn nfc(text: String) -> String {
    if is_nfc(&text) { text } else { text.nfc().collect() }
}

/// A short value that is matched exactly.
pub fn label(field: &str, value: String) -> Result<String, Refusal> {
    prose(field, value, limits::LABEL)
}

pub(crate) fn labels(field: &str, values: Vec<String>, limit: Limit) -> Result<Vec<String>, Refusal> {
    limit.check(field, values.len())?;
    let mut values = values.into_iter().map(|value| label(field, value)).collect::<Result<Vec<_>, _>>()?;
    let mut seen = HashSet::new();
    values.retain(|value| seen.insert(value.clone()));
    Ok(values)
}

/// The JSON library reads an object that starts with such a name as something else, so it could not be read back.
const RESERVED: &str = "$serde_json::private";

pub(crate) fn metadata(mut map: Map<String, Value>) -> Result<Map<String, Value>, Refusal> {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    fn paths(above: usize, value: &Value) -> usize {
        let below = match value {
            Value::Array(items) => items.iter().map(|item| paths(above, item)).sum(),
            Value::Object(fields) => fields.iter().map(|(name, inner)| paths(above + name.len(), inner)).sum(),
            _ => 0,
        };
        above.max(below)
    }
    fn is_reserved(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(is_reserved),
            Value::Object(fields) => {
                fields.iter().any(|(name, inner)| name.starts_with(RESERVED) || is_reserved(inner))
            }
            _ => false,
        }
    }
    if map.values().any(is_reserved) {
        return Err(Refusal::invalid(format!("A name in `metadata` cannot start with `{RESERVED}`.")));
    }
    limits::METADATA_DEPTH.check("metadata", 1 + map.values().map(depth).max().unwrap_or(0))?;
    limits::METADATA.check("metadata", serde_json::to_vec(&map).map_or(usize::MAX, |json| json.len()))?;
    limits::METADATA_PATHS.check("metadata", map.iter().map(|(name, value)| paths(name.len(), value)).sum())?;
    map.sort_keys();
    map.values_mut().for_each(Value::sort_all_objects);
    Ok(map)
}

/// What sort of memory it is, in the terms of cognitive science.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// Its author's own notes: never reviewed, never shown to anyone else, and soon expired.
    Working,
    Episodic,
    Semantic,
    Procedural,
    Profile,
    Relational,
    Graph,
    Temporal,
}

/// What a writer says about a claim. It holds no free text, so it goes into the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Envelope {
    pub kind: Name,
    /// The kinds above a sub-kind, nearest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kind_of: Vec<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// The writer's own estimate, from 0 to 1. It never enters a score.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_from: Option<Timestamp>,
    /// Exclusive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<Timestamp>,
    /// A class whose lifetime the workarea's policy sets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<Name>,
    /// The memories that this one was concluded from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub derives_from: Vec<MemoryId>,
}

impl Default for Envelope {
    fn default() -> Self {
        Self {
            kind: ontology::fact(),
            kind_of: Vec::new(),
            tier: None,
            confidence: None,
            occurred_at: None,
            valid_from: None,
            valid_until: None,
            retention: None,
            derives_from: Vec::new(),
        }
    }
}

impl Envelope {
    pub fn normalized(mut self) -> Result<Self, Refusal> {
        if self.confidence.is_some_and(|confidence| !(0.0..=1.0).contains(&confidence)) {
            return Err(Refusal::invalid("`confidence` must be from 0 to 1."));
        }
        if self.valid_from.zip(self.valid_until).is_some_and(|(from, until)| from >= until) {
            return Err(Refusal::invalid("`valid_until` must be later than `valid_from`."));
        }
        limits::SOURCES.check("derives_from", self.derives_from.len())?;
        self.derives_from.sort_unstable();
        self.derives_from.dedup();
        Ok(self)
    }

    /// Its kind, and those above that.
    pub fn kinds(&self) -> impl Iterator<Item = &Name> {
        [&self.kind].into_iter().chain(&self.kind_of)
    }

    pub fn is_a(&self, kind: &Name) -> bool {
        self.kinds().any(|own| own == kind)
    }

    pub(crate) fn is_steering(&self) -> bool {
        self.is_a(&ontology::steering())
    }

    pub fn is_working(&self) -> bool {
        self.tier == Some(Tier::Working)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Code;

    fn claim(fields: Value) -> Result<Claim, Refusal> {
        serde_json::from_value::<Claim>(fields).unwrap().normalized()
    }

    fn identity(fields: Value) -> String {
        serde_json::to_string(&claim(fields).unwrap().identity(&Envelope::default())).unwrap()
    }

    #[test]
    fn spelling_order_and_correlation_ids_do_not_make_a_new_claim() {
        let first = json!({"text": "caf\u{e9}", "tags": ["a", "b"], "metadata": {"x": {"p": 1, "q": 2}, "y": 0}});
        let again = json!({"text": "cafe\u{301}", "tags": ["b", "a", "b"], "metadata": {"y": 0, "x": {"q": 2, "p": 1}}, "correlation_id": "c"});
        assert_eq!(identity(first), identity(again));
        assert_ne!(identity(json!({"text": "a", "title": "t"})), identity(json!({"text": "a", "subject": "t"})));
    }

    #[test]
    fn a_limit_admits_its_own_size_and_no_more() {
        let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!({"a": inner}));
        let under = |values| json!({"n".repeat(1024): vec![0; values]});
        let tags = |count| (0..count).map(|n: usize| n.to_string()).collect::<Vec<_>>();
        for (fits, over) in [
            (json!({"text": "x".repeat(65_536)}), json!({"text": "x".repeat(65_537)})),
            (json!({"text": "x", "metadata": nested(16)}), json!({"text": "x", "metadata": nested(17)})),
            (json!({"text": "\u{958}".repeat(10_922)}), json!({"text": "\u{958}".repeat(10_923)})),
            (json!({"text": "x", "metadata": under(1024)}), json!({"text": "x", "metadata": under(1025)})),
            (json!({"text": "x", "tags": tags(64)}), json!({"text": "x", "tags": tags(65)})),
        ] {
            assert!(claim(fits).is_ok());
            assert_eq!(claim(over).unwrap_err().code, Code::TooLarge);
        }
    }

    #[test]
    fn blank_values_and_reserved_names_are_refused() {
        for fields in [
            json!({"text": " \n"}),
            json!({"text": "x", "subject": ""}),
            json!({"text": "x", "tags": [""]}),
            json!({"text": "x", "metadata": {"a": [{"!": 1, "$serde_json::private::RawValue": 5}]}}),
        ] {
            assert_eq!(claim(fields).unwrap_err().code, Code::Invalid);
        }
    }
}
