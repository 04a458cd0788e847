//! What the search index holds of a claim.

use std::collections::HashMap;

use oml_domain::{Blind, Claim, FileId, Memory, Shelf, recall, text};

use crate::{
    Result,
    keys::Keyring,
    ports::{Content, Document, Files, Passage, Words},
};

/// The sealed text of the files of some memories.
pub struct Extracts(HashMap<FileId, Vec<u8>>);

impl Extracts {
    pub async fn load<'a>(files: &dyn Files, memories: impl IntoIterator<Item = &'a Memory>) -> Result<Self> {
        let ids: Vec<_> =
            memories.into_iter().flat_map(|memory| &memory.origin.files).map(|citation| citation.file).collect();
        Ok(Self(files.extracts(&ids).await?.into_iter().collect()))
    }

    pub fn bytes(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    /// A memory's claim, and the text of each of its attachments: empty for one that has none.
    pub fn open(&self, keyring: &Keyring, memory: &Memory, content: &Content) -> Result<(Claim, Vec<String>)> {
        let (claim, keys) = keyring.data_key(memory.id, content)?.open(&content.sealed)?;
        let texts =
            keys.iter().map(|key| self.0.get(&key.file).map_or(Ok(String::new()), |sealed| key.open_text(sealed)));
        Ok((claim, texts.collect::<Result<_>>()?))
    }

    /// Splits a memory into passages, and blinds their terms.
    pub fn words(&self, keyring: &Keyring, memory: &Memory, content: &Content) -> Result<Words> {
        let ((claim, extracts), envelope) = (self.open(keyring, memory, content)?, &memory.origin.envelope);
        let passages = recall::passages(&claim, envelope, &extracts).into_iter().map(|(place, texts)| {
            let mut terms: Vec<_> = texts.into_iter().flat_map(text::terms).collect();
            terms.sort_unstable();
            let count = |terms: &[String]| u16::try_from(terms.len()).unwrap_or(u16::MAX);
            let counted: Vec<(Blind, u16)> =
                terms.chunk_by(PartialEq::eq).map(|same| (keyring.term(&same[0]), count(same))).collect();
            Passage { place, terms: counted, length: count(&terms) }
        });
        Ok(Words {
            subject: keyring.subject(claim.subject.as_deref()),
            facets: keyring.facets(&recall::facets(&claim, envelope)),
            passages: passages.collect(),
        })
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
