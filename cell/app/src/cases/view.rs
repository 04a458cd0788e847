//! Stored memories, opened for a caller that may see them.

use std::collections::HashMap;

use oml_api::memories::{Link, Memory, Step};
use oml_domain::{Action, Actor, Envelope, Fence, MemoryId, Name, Refusal, Seq, can};
use uuid::Uuid;

use crate::{
    Error, Result, Session,
    ports::{Connection, Facts, Heading, Read, ReadPath, Row, Wanted},
};

impl<A: Action> Session<A> {
    /// A memory that the caller may read, with its content.
    pub(crate) async fn readable(&self, facts: &dyn Facts, id: MemoryId, named: Option<&Name>) -> Result<Row> {
        let mut rows = facts.contents(&[id]).await?;
        self.permit.memory_in(&self.state(&rows), id, named)?;
        Ok(rows.pop().ok_or_else(|| Refusal::no_memory(id))?)
    }

    /// Logs that the caller is about to be given these memories. No answer with content goes out before this returns.
    pub(crate) async fn log_read(
        &self,
        connection: &dyn Connection,
        path: ReadPath,
        memories: impl IntoIterator<Item = MemoryId>,
    ) -> Result<()> {
        let (key, mut memories) = (self.permit.key(), Vec::from_iter(memories));
        memories.sort_unstable();
        memories.dedup();
        if memories.is_empty() {
            // There may be nothing because the tenant has just been purged. Writing to the log would have shown that.
            let is_home = connection.head().await?.is_some_and(|head| head.tenure.is_home());
            return if is_home { Ok(()) } else { Err(Refusal::misdirected().into()) };
        }
        connection
            .log(&Read {
                id: Uuid::now_v7(),
                at: self.permit.now(),
                key: key.id,
                principal: key.principal,
                path,
                memories,
            })
            .await
    }

    /// The memories, each with those of its sources and edges that the caller may read.
    pub(crate) async fn views<'a>(
        &self,
        facts: &dyn Facts,
        rows: impl IntoIterator<Item = &'a Row>,
    ) -> Result<Vec<Memory>> {
        let rows = Vec::from_iter(rows);
        let mut wanted = Wanted::default();
        for Row { memory, .. } in &rows {
            wanted.memories.extend(
                memory.origin.envelope.derives_from.iter().chain(memory.ratified_edges().map(|edge| &edge.target)),
            );
        }
        let state = self.state(&facts.memories(&wanted).await?);
        let linked = |row: &Row| {
            let (record, mut memory) = (&row.memory, self.view(row)?);
            let is_seen = |id: &MemoryId| self.permit.memory_in(&state, *id, Some(&record.workarea)).is_ok();
            memory.envelope.derives_from.extend(record.origin.envelope.derives_from.iter().copied().filter(is_seen));
            let edges = record.ratified_edges().filter(|edge| is_seen(&edge.target));
            memory.edges.extend(edges.map(|edge| Link { relation: edge.relation, target: edge.target }));
            Ok(memory)
        };
        rows.into_iter().map(linked).collect()
    }

    /// Without its sources and edges. An erased memory has no content, and so comes out as a tombstone.
    pub(crate) fn view(&self, Row { memory, content, .. }: &Row) -> Result<Memory> {
        Ok(Memory {
            id: memory.id,
            state: memory.state,
            workarea: memory.workarea.clone(),
            author: self.snapshot.names.of(memory.origin.author.principal.uuid()),
            created_at: memory.written.at,
            claim: content
                .as_ref()
                .map(|content| self.keyring.open(memory.id, content))
                .transpose()?
                .unwrap_or_default(),
            envelope: Envelope { derives_from: Vec::new(), ..memory.origin.envelope.clone() },
            supersedes: memory.origin.supersedes,
            superseded_by: memory.successor.map(|(id, _)| id),
            simulation: memory.origin.simulation,
            self_signed: memory.fence == Fence::SELF_SIGNED,
            edges: Vec::new(),
            disputed: memory.is_shelved() && !memory.disputes.is_empty(),
            truncated: false,
            history: Vec::new(),
        })
    }

    /// The memories with all that has happened to them.
    pub(crate) async fn histories(&self, facts: &dyn Facts, rows: &[Row]) -> Result<Vec<Memory>> {
        let ids: Vec<_> = rows.iter().map(|row| row.memory.id).collect();
        let seqs: Vec<Seq> = rows.iter().flat_map(|row| &row.memory.entries).copied().collect();
        let (entries, notes, memories) =
            tokio::try_join!(facts.entries(&seqs), facts.notes(&ids), self.views(facts, rows))?;
        let entries: HashMap<_, _> = entries.into_iter().map(|entry| (entry.seq, entry.event)).collect();
        let notes: HashMap<_, _> = notes.iter().map(|note| ((note.memory, note.seq), note)).collect();

        let step = |row: &Row, seq: Seq| {
            let entry =
                entries.get(&seq).ok_or_else(|| Error::broken(format_args!("journal entry {seq} is missing")))?;
            let Heading { at, actor, kind: event, .. } = serde_json::from_str(entry)?;
            let by =
                if let Actor::Member(who) = actor { Some(self.snapshot.names.of(who.principal.uuid())) } else { None };
            let note = notes.get(&(row.memory.id, seq)).zip(row.content.as_ref());
            let reason = note.map(|(note, content)| self.keyring.data_key(row.memory.id, content)?.open_note(note));
            Ok(Step { seq, at, event, by, reason: reason.transpose()? })
        };
        let governs = self.for_action::<can::Govern>().is_ok();
        let with_history = |(row, memory): (&Row, Memory)| {
            let mut history: Vec<_> = row.memory.entries.iter().map(|seq| step(row, *seq)).collect::<Result<_>>()?;
            // The reason for a dispute is an agent's text that nobody has reviewed, so other agents are not given it.
            history.retain(|step| governs || !step.event.starts_with("proposal."));
            Ok(Memory { history, ..memory })
        };
        rows.iter().zip(memories).map(with_history).collect()
    }
}
