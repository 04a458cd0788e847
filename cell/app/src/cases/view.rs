//! Stored memories, opened for a caller that may see them.

use std::collections::HashMap;

use oml_api::memories::{Memory, Step};
use oml_domain::{Action, Actor, Seq, Timestamp};
use serde::Deserialize;

use crate::{
    Error, Result, Session,
    ports::{Facts, Row},
};

/// What every journal entry has, whatever its type.
#[derive(Deserialize)]
struct Heading {
    at: Timestamp,
    actor: Actor,
    r#type: String,
}

impl<A: Action> Session<A> {
    pub(crate) fn view(&self, Row { memory, content, .. }: &Row) -> Result<Memory> {
        let content =
            content.as_ref().ok_or_else(|| Error::broken(format_args!("memory {} has no content", memory.id)))?;
        Ok(Memory {
            id: memory.id,
            state: memory.state,
            workarea: memory.workarea.clone(),
            author: self.snapshot.names.of(memory.origin.author.principal),
            created_at: memory.written.at,
            claim: self.keyring.open(memory.id, content)?,
            envelope: memory.origin.envelope.clone(),
            supersedes: memory.origin.supersedes,
            superseded_by: memory.successor.map(|(id, _)| id),
            truncated: false,
            history: Vec::new(),
        })
    }

    /// The memories with all that has happened to them.
    pub(crate) async fn histories(&self, facts: &dyn Facts, rows: &[Row]) -> Result<Vec<Memory>> {
        let ids: Vec<_> = rows.iter().map(|row| row.memory.id).collect();
        let seqs: Vec<Seq> = rows.iter().flat_map(|row| &row.memory.entries).copied().collect();
        let (entries, notes) = tokio::try_join!(facts.entries(&seqs), facts.notes(&ids))?;
        let entries: HashMap<_, _> = entries.into_iter().map(|entry| (entry.seq, entry.event)).collect();
        let notes: HashMap<_, _> = notes.iter().map(|note| ((note.memory, note.seq), note)).collect();

        let step = |row: &Row, seq: Seq| {
            let entry =
                entries.get(&seq).ok_or_else(|| Error::broken(format_args!("journal entry {seq} is missing")))?;
            let Heading { at, actor, r#type: event } = serde_json::from_str(entry)?;
            let by = if let Actor::Member(who) = actor { Some(self.snapshot.names.of(who.principal)) } else { None };
            let note = notes.get(&(row.memory.id, seq)).zip(row.content.as_ref());
            let reason = note.map(|(note, content)| self.keyring.data_key(row.memory.id, content)?.open_note(note));
            Ok(Step { seq, at, event, by, reason: reason.transpose()? })
        };
        let with_history = |row: &Row| {
            let history = row.memory.entries.iter().map(|seq| step(row, *seq)).collect::<Result<_>>()?;
            Ok(Memory { history, ..self.view(row)? })
        };
        rows.iter().map(with_history).collect()
    }
}
