//! What the search index holds of a claim.

use oml_domain::{Blind, Claim, Envelope, Memory, Shelf, recall, text};

use crate::{
    keys::Keyring,
    ports::{Document, Passage, Words},
};

/// Splits a claim into passages, and blinds their terms.
pub fn words(keyring: &Keyring, claim: &Claim, envelope: &Envelope) -> Words {
    let passages = recall::passages(claim, envelope).map(|(span, beside)| {
        let texts = beside.into_iter().chain([&claim.text[span.clone()]]);
        let mut terms: Vec<_> = texts.flat_map(text::terms).collect();
        terms.sort_unstable();
        let count = |terms: &[String]| u16::try_from(terms.len()).unwrap_or(u16::MAX);
        let counted: Vec<(Blind, u16)> =
            terms.chunk_by(PartialEq::eq).map(|same| (keyring.term(&same[0]), count(same))).collect();
        Passage { span, terms: counted, length: count(&terms) }
    });
    Words {
        subject: keyring.subject(claim.subject.as_deref()),
        facets: keyring.facets(&recall::facets(claim, envelope)),
        passages: passages.collect(),
    }
}

pub fn document(memory: &Memory, shelf: Shelf, words: Words) -> Document {
    let envelope = &memory.origin.envelope;
    Document {
        doc: memory.written.seq,
        memory: memory.id,
        shelf,
        steering: envelope.is_steering(),
        occurred_at: envelope.occurred_at.unwrap_or(memory.written.at),
        valid_from: envelope.valid_from,
        valid_until: envelope.valid_until,
        words,
    }
}
