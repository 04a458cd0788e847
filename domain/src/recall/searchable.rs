//! Which parts of a claim are searched.

use super::{Traits, filter};
use crate::{Blind, Claim, Envelope, attachment::SEARCHED_TEXT, conflict::Statement, ontology, text};

/// What a short passage counts for, since each takes a row and a vector.
const LEAST_COST: usize = 256;

/// Where a passage lies: in the claim's own text, or in the text of one of its attachments.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub attachment: Option<usize>,
    /// Among the passages of that text.
    pub number: usize,
    pub passage: text::Passage,
}

/// Each passage, with all the texts whose words count as its own. `extracts` has the text of each attachment.
///
/// Steering has none: it is served whatever the query, and never as a hit.
pub fn passages<'a>(claim: &'a Claim, envelope: &Envelope, extracts: &'a [String]) -> Vec<(Place, Vec<&'a str>)> {
    if envelope.is_steering() {
        return Vec::new();
    }
    let (mut passages, mut room) = (Vec::new(), SEARCHED_TEXT);
    let texts =
        [(None, &claim.text)].into_iter().chain(extracts.iter().enumerate().map(|(file, text)| (Some(file), text)));
    for (attachment, whole) in texts.filter(|(_, whole)| !whole.trim().is_empty()) {
        for (number, passage) in text::passages(whole).into_iter().enumerate() {
            let above = passage.headings.iter().filter(|heading| heading.start < passage.span.start);
            let mut words: Vec<_> = above.chain([&passage.span]).map(|span| &whole[span.clone()]).collect();
            words.extend(claim.title.as_deref().filter(|_| attachment.is_none()));
            if passages.is_empty() {
                let names = claim.attachments.iter().map(|file| &file.name);
                words.extend(claim.tags.iter().chain(&claim.entities).chain(names).map(String::as_str));
            }
            let cost = words.iter().map(|words| words.len()).sum::<usize>().max(LEAST_COST);
            let Some(left) = room.checked_sub(cost) else { return passages };
            room = left;
            passages.push((Place { attachment, number, passage }, words));
        }
    }
    passages
}

/// The text whose vector stands for a passage of `whole`.
pub fn meaning(claim: &Claim, whole: &str, passage: &text::Passage) -> String {
    let nearest = passage.headings.last().filter(|heading| heading.start < passage.span.start);
    let parts = nearest.into_iter().chain([&passage.span]).filter_map(|span| whole.get(span.clone()));
    claim.title.as_deref().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}

/// `term` blinds a word, and `facet` any other value.
pub fn traits(
    claim: &Claim,
    envelope: &Envelope,
    subject: Blind,
    term: impl Fn(&str) -> Blind,
    facet: impl Fn(&str) -> Blind,
) -> Traits {
    let thread = claim.thread.as_ref().map(|thread| serde_json::json!(["thread", claim.subject, thread]).to_string());
    let speaker = thread.as_ref().and_then(|_| text::speaker(&claim.text));
    // What was said or done at some time, or stands for a file, cannot be contradicted by another of its sort.
    let is_record = speaker.is_some() || envelope.is_a(&ontology::episode()) || !claim.attachments.is_empty();
    Traits {
        subject,
        asks: thread.is_some() && claim.text.contains(['?', '？', '؟']),
        thread: thread.map_or(Blind::NONE, |thread| facet(&thread)),
        speaker: speaker
            .and_then(|name| text::query_terms(name).first().map(|first| term(first)))
            .unwrap_or(Blind::NONE),
        facets: filter::facets(claim, envelope).iter().map(|value| facet(value)).collect(),
        statement: if is_record { None } else { Statement::of(&claim.text, term) },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiny_sections_make_no_more_passages_than_the_limit_pays_for() {
        let extracts = vec!["# a\nb\n".repeat(4000); 5];
        assert_eq!(passages(&Claim::default(), &Envelope::default(), &extracts).len(), SEARCHED_TEXT / LEAST_COST);
    }
}
