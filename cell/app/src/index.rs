//! What the search index holds of a claim.

use std::collections::HashMap;

use oml_domain::{Claim, FileId, Memory, recall, text};

use crate::{
    Result,
    keys::Keyring,
    ports::{Content, Document, Files, Words},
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
            let count = |same: &[String]| (keyring.term(&same[0]), u16::try_from(same.len()).unwrap_or(u16::MAX));
            (place, terms.chunk_by(PartialEq::eq).map(count).collect())
        });
        Ok(Words { traits: keyring.traits(&claim, envelope), passages: passages.collect() })
    }
}

/// `None` unless the memory belongs in the index.
pub fn document(memory: &Memory, Words { traits, passages }: Words) -> Option<Document> {
    Some(Document { card: recall::Card::new(memory, traits)?, promoted: memory.promoted?.seq, passages })
}
