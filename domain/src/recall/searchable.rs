//! Which parts of a claim are searched.

use std::ops::Range;

use crate::{Claim, Envelope, attachment::SEARCHED_TEXT, text};

/// Where a passage lies: in the claim's own text, or in the text of one of its attachments.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub attachment: Option<usize>,
    /// In bytes.
    pub span: Range<usize>,
}

/// Each passage, with all the texts whose words count as its own. `extracts` has the text of each attachment.
///
/// Steering has none: it is served whatever the query, and never as a hit.
pub fn passages<'a>(claim: &'a Claim, envelope: &Envelope, extracts: &'a [String]) -> Vec<(Place, Vec<&'a str>)> {
    if envelope.is_steering() {
        return Vec::new();
    }
    let (mut passages, mut room) = (Vec::new(), SEARCHED_TEXT);
    for span in text::passages(&claim.text) {
        let names = claim.attachments.iter().map(|file| &file.name);
        let labels = claim.tags.iter().chain(&claim.entities).chain(names).filter(|_| passages.is_empty());
        let texts = claim.title.iter().chain(labels).map(String::as_str).chain([&claim.text[span.clone()]]).collect();
        passages.push((Place { attachment: None, span }, texts));
    }
    for (number, extract) in extracts.iter().enumerate() {
        let searched = &extract[..extract.floor_char_boundary(room)];
        room -= searched.len();
        let spans = text::passages(searched).into_iter().filter(|span| !searched[span.clone()].trim().is_empty());
        passages
            .extend(spans.map(|span| (Place { attachment: Some(number), span: span.clone() }, vec![&searched[span]])));
    }
    passages
}

/// The text whose vector stands for a passage.
pub fn meaning(claim: &Claim, passage: &str) -> String {
    claim.title.as_ref().map_or_else(|| passage.to_owned(), |title| format!("{title}\n{passage}"))
}
