//! Reading a long text a few passages at a time.

use oml_api::{
    memories::Memory,
    passages::{Excerpt, PassageQuery},
};
use oml_domain::{MemoryId, can, ontology, recall::Budget, text};

use crate::{Result, Session, session::compute};

const MAX_TOKENS: usize = 4000;

impl Session<can::Read> {
    pub async fn passages(&self, id: MemoryId, query: PassageQuery) -> Result<Excerpt> {
        self.excerpt(&self.memory(id, query.workarea.as_ref()).await?, query).await
    }

    /// A part of a memory that the caller has just been given, or of one of its files.
    pub async fn excerpt(&self, memory: &Memory, query: PassageQuery) -> Result<Excerpt> {
        let (id, mut budget) = (memory.id, Budget::new(query.max_tokens.unwrap_or(MAX_TOKENS))?);
        let attachment = query.attachment.or(match &memory.claim.attachments[..] {
            [only] if query.passage.is_some() && memory.envelope.is_a(&ontology::document()) => Some(only.digest),
            _ => None,
        });
        let (whole, is_cut) = match attachment {
            Some(digest) => {
                self.extract(id, Some(&memory.workarea), digest).await.map(|file| (file.text, file.truncated))?
            }
            None => (memory.claim.text.clone(), false),
        };
        let read = compute(whole.len(), move || {
            let (passages, wanted) = (text::passages(&whole), query.passage.unwrap_or(0));
            let taken = budget.take_passages(&whole, &passages, wanted, query.around)?;
            let start = if taken.start == 0 { 0 } else { passages[taken.start].span.start };
            let end = passages.get(taken.end).map(|next| next.span.start);
            let (text, headings) =
                (&whole[start..end.unwrap_or(whole.len())], passages.get(wanted).map(|one| one.headings_in(&whole)));
            Ok(Excerpt {
                id,
                attachment,
                text: text.to_owned(),
                headings: headings.into_iter().flatten().map(str::to_owned).collect(),
                first_passage: taken.start,
                next_passage: end.map(|_| taken.end),
                truncated: is_cut || text.len() < whole.len(),
            })
        });
        read.await?
    }
}
