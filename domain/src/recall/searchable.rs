//! Which parts of a claim are searched.

use std::ops::Range;

use crate::{Claim, Envelope, text};

/// Each passage of the text, with the other fields whose words count as its own.
///
/// Steering has none: it is served whatever the query, and never as a hit.
pub fn passages<'a>(
    claim: &'a Claim,
    envelope: &Envelope,
) -> impl Iterator<Item = (Range<usize>, Vec<&'a str>)> + use<'a> {
    let spans = if envelope.is_steering() { Vec::new() } else { text::passages(&claim.text) };
    spans.into_iter().enumerate().map(|(number, span)| {
        let labels = claim.tags.iter().chain(&claim.entities).filter(|_| number == 0);
        (span, claim.title.iter().chain(labels).map(String::as_str).collect())
    })
}

/// The text whose vector stands for a passage.
pub fn meaning(claim: &Claim, span: Range<usize>) -> String {
    let passage = claim.text.get(span).unwrap_or_default();
    claim.title.as_ref().map_or_else(|| passage.to_owned(), |title| format!("{title}\n{passage}"))
}
