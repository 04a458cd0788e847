//! Filters, as exact values that a memory must have.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use unicode_normalization::UnicodeNormalization;
use utoipa::ToSchema;

use crate::{Claim, Envelope, Name, Refusal, Tier, Timestamp, claim, limits, text};

/// Narrows a recall's hits. Every part that is given must hold.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// A hit has all of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// A hit names this entity, in any case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity: Option<String>,
    /// It, or one of its sub-kinds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// A hit has each of these values at the same path, alone or in a list.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub metadata: Map<String, Value>,
    /// Inclusive. A memory with no `occurred_at` counts as occurring when it was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred_after: Option<Timestamp>,
    /// Exclusive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred_before: Option<Timestamp>,
}

impl Filter {
    pub fn normalized(self) -> Result<Self, Refusal> {
        if self.tier == Some(Tier::Working) {
            return Err(Refusal::invalid("Working memories are never recalled. List your own work with that tier."));
        }
        Ok(Self {
            subject: self.subject.map(|subject| claim::label("subject", subject)).transpose()?,
            entity: self.entity.map(|entity| claim::label("entity", entity)).transpose()?,
            tags: claim::labels("tags", self.tags, limits::TAGS)?,
            metadata: claim::metadata(self.metadata)?,
            ..self
        })
    }

    /// The values that a hit must have among its own. The subject is matched apart, as part of the index's key.
    pub fn facets(&self) -> Vec<String> {
        let named = self.kind.iter().map(kind_facet).chain(self.entity.as_deref().map(entity_facet));
        named.chain(spell(&self.tags, self.tier, &self.metadata)).collect()
    }
}

/// The values by which a memory can be filtered.
pub fn facets(claim: &Claim, envelope: &Envelope) -> Vec<String> {
    let named = envelope.kinds().map(kind_facet).chain(claim.entities.iter().map(|entity| entity_facet(entity)));
    named.chain(spell(&claim.tags, envelope.tier, &claim.metadata)).collect()
}

pub fn kind_facet(kind: &Name) -> String {
    json!(["kind", kind]).to_string()
}

pub fn entity_facet(entity: &str) -> String {
    json!(["entity", text::folded(entity)]).to_string()
}

/// Each value is spelled as a JSON list, so that no two different ones can be spelled alike.
fn spell(tags: &[String], tier: Option<Tier>, metadata: &Map<String, Value>) -> Vec<String> {
    let mut facets: Vec<_> = tags.iter().map(|tag| json!(["tag", tag])).collect();

    facets.extend(tier.map(|tier| json!(["tier", tier])));
    for (name, value) in metadata {
        leaves(&mut vec![name], value, &mut facets);
    }
    facets.iter().map(Value::to_string).collect()
}

fn leaves<'a>(path: &mut Vec<&'a str>, value: &'a Value, facets: &mut Vec<Value>) {
    let leaf = match value {
        Value::Array(items) if !items.is_empty() => return items.iter().for_each(|item| leaves(path, item, facets)),
        Value::Object(fields) if !fields.is_empty() => {
            for (name, inner) in fields {
                path.push(name);
                leaves(path, inner, facets);
                path.pop();
            }
            return;
        }
        Value::String(text) => text.nfc().collect::<String>().into(),
        // 1 and 1.0 are one number.
        Value::Number(number) => json!({"number": number.to_string().trim_end_matches(".0")}),
        other => other.clone(),
    };
    facets.push(json!(["metadata", path, leaf]));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_matches_values_at_their_own_path_and_of_their_own_type() {
        let claim = json!({"text": "x", "tags": ["a", "b"], "metadata": {"n": 1.0, "who": {"team": ["red", "blue"]}}});
        let has = facets(&serde_json::from_value(claim).unwrap(), &Envelope::default());
        let matches =
            |filter| serde_json::from_value::<Filter>(filter).unwrap().facets().iter().all(|facet| has.contains(facet));
        assert!(matches(json!({"tags": ["b"], "kind": "fact", "metadata": {"n": 1, "who": {"team": "red"}}})));
        for other in [
            json!({"tags": ["a", "c"]}),
            json!({"tags": ["fact"]}),
            json!({"tier": "episodic"}),
            json!({"metadata": {"n": "1"}}),
            json!({"metadata": {"team": "red"}}),
            json!({"metadata": {"who.team": "red"}}),
            json!({"metadata": {"absent": {}}}),
        ] {
            assert!(!matches(other.clone()), "{other}");
        }
    }
}
