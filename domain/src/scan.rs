//! What scanners report, and what follows from it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Claim, Code, Refusal};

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

impl FindingClass {
    /// The classes that do not veto.
    pub(crate) const ADVISORY: [Self; 5] =
        [Self::Injection, Self::ChatTemplate, Self::Invisible, Self::PersonalData, Self::Unreadable];
}

/// What a scan found, and where. It never quotes the text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub class: FindingClass,
    pub rule: String,
    /// Such as `text`, `metadata` or `attachments[0]`.
    pub field: String,
    /// In bytes from the start of the field's text.
    pub at: usize,
}

/// The first finding of each rule in each field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings(Vec<Finding>);

impl Findings {
    /// Adds the matches in a piece of a field that starts `offset` bytes into it.
    pub fn add(&mut self, field: &str, offset: usize, matches: impl IntoIterator<Item = Match>) {
        for Match { class, rule, at } in matches {
            self.push(Finding { class, rule: rule.to_owned(), field: field.to_owned(), at: offset + at });
        }
    }

    /// Adds what was found in a file, under the field that cites it.
    pub fn add_file(&mut self, number: usize, file: &Self) {
        for finding in &file.0 {
            self.push(Finding { field: format!("attachments[{number}]"), ..finding.clone() });
        }
    }

    fn push(&mut self, finding: Finding) {
        if !self.0.iter().any(|known| known.rule == finding.rule && known.field == finding.field) {
            self.0.push(finding);
        }
    }

    pub fn all(&self) -> &[Finding] {
        &self.0
    }

    /// The findings that forbid storing what was scanned.
    pub fn vetoes(&self) -> impl Iterator<Item = &Finding> {
        self.0.iter().filter(|finding| finding.class == FindingClass::Credential)
    }

    pub fn veto(&self) -> Option<Refusal> {
        self.vetoes().next().map(|Finding { field, rule, at, .. }| {
            let detail = format!(
                "`{field}` holds a credential ({rule}, at byte {at}). Nothing was stored. Take it out, and write again."
            );
            Refusal::new(Code::ScanVeto, detail)
        })
    }
}

/// Every piece of a claim that its writer chose, with the name of its field.
pub fn fields(claim: &Claim) -> Vec<(&'static str, Cow<'_, str>)> {
    let Claim {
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
        attachments,
    } = claim;
    let single = [
        ("title", title),
        ("subject", subject),
        ("key", key),
        ("thread", thread),
        ("correlation_id", correlation_id),
        ("causation_id", causation_id),
    ];
    let mut fields = vec![("text", Cow::from(text))];
    fields.extend(single.into_iter().filter_map(|(field, value)| Some((field, value.as_ref()?.into()))));
    fields.extend(tags.iter().map(|tag| ("tags", tag.into())));
    fields.extend(entities.iter().map(|entity| ("entities", entity.into())));
    fields.extend(
        attachments.iter().flat_map(|file| [&file.name, &file.media_type]).map(|text| ("attachments", text.into())),
    );
    if !metadata.is_empty() {
        let mut lines = String::new();
        metadata.iter().for_each(|(name, value)| spell(name, value, &mut lines));
        fields.push(("metadata", lines.into()));
    }
    fields
}

/// Metadata as `name: value` lines, since JSON's escapes would hide line breaks and invisible characters.
fn spell(name: &str, value: &Value, lines: &mut String) {
    lines.extend([name, ": "]);
    match value {
        Value::String(text) => lines.push_str(text),
        Value::Array(items) => items.iter().for_each(|item| spell("", item, lines)),
        Value::Object(fields) => fields.iter().for_each(|(name, inner)| spell(name, inner, lines)),
        other => lines.push_str(&other.to_string()),
    }
    lines.push('\n');
}
