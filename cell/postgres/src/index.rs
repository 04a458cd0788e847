//! Putting memories into the search index, and taking them out.

use std::time::SystemTime;

use oml_app::{
    Result,
    ports::{Batch, Document},
};
use oml_domain::{Seq, Timestamp};

use crate::{
    connection::Conn,
    packed,
    sql::{Slot, zip},
};

/// It must come before any change to the index. Its lock also keeps the server and the indexer out of each other's way.
pub const NEXT_VERSION: &str = "update editions set version = version + 1 where tenant = $1 returning version";
pub const VERSION: &str = "(select version from editions where tenant = $1)";

/// The condition that a row of `documents` or `passages` belongs to one of the documents.
pub fn rows_of(table: &str, docs: Slot) -> String {
    format!(
        "ctid = any(array(
           select t.ctid from unnest({docs}) u (doc), lateral (select ctid from {table} where doc = u.doc and tenant = $1 offset 0) t
         ))"
    )
}

impl Conn {
    pub async fn change_index(&self, Batch { unshelved, ended, shelved, .. }: &Batch) -> Result<()> {
        if unshelved.is_empty() && ended.is_empty() && shelved.is_empty() {
            return Ok(());
        }
        let next = "insert into editions values ($1) on conflict (tenant) do update set version = editions.version + 1";
        self.execute(self.sql().text(next)).await?;
        self.unshelve(unshelved).await?;
        tokio::try_join!(self.end_service(ended), self.insert_documents(shelved), self.insert_passages(shelved))
            .map(drop)
    }

    async fn unshelve(&self, docs: &[Seq]) -> Result<()> {
        if docs.is_empty() {
            return Ok(());
        }
        let mut sql = self.sql();
        let docs = sql.bind(docs.to_vec());
        let text = format!(
            "with d as (delete from documents where {}), p as (delete from passages where {})
             insert into departures select $1, {VERSION}, unnest({docs})",
            rows_of("documents", docs),
            rows_of("passages", docs)
        );
        self.execute(sql.text(text)).await
    }

    /// Ends the interval in which documents are served.
    async fn end_service(&self, ended: &[(Seq, Timestamp)]) -> Result<()> {
        if ended.is_empty() {
            return Ok(());
        }
        let mut sql = self.sql();
        let (docs, times) = (sql.each(ended, |(doc, _)| *doc), sql.each(ended, |(_, at)| SystemTime::from(*at)));
        let text = format!(
            "update documents set version = {VERSION}, served_until = ({times})[array_position({docs}, doc)] where {}",
            rows_of("documents", docs)
        );
        self.execute(sql.text(text)).await
    }

    async fn insert_documents(&self, documents: &[Document]) -> Result<()> {
        if documents.is_empty() {
            return Ok(());
        }
        let (mut sql, cards) = (self.sql(), || documents.iter().map(|document| &document.card));
        let columns = [
            sql.each(cards(), |c| c.doc),
            sql.each(cards(), |c| c.memory.uuid()),
            sql.each(cards(), |c| c.fence.0),
            sql.each(cards(), |c| c.traits.subject.0),
            sql.each(cards(), |c| c.traits.thread.0),
            sql.each(cards(), |c| c.traits.speaker.0),
            sql.each(documents, |d| d.promoted),
            sql.each(cards(), |c| SystemTime::from(c.times.served_from)),
            sql.each(cards(), |c| c.times.served_until.map(SystemTime::from)),
            sql.each(cards(), |c| c.times.valid_from.map(SystemTime::from)),
            sql.each(cards(), |c| c.times.valid_until.map(SystemTime::from)),
            sql.each(cards(), |c| SystemTime::from(c.times.occurred_at)),
            sql.each(documents, |d| d.passages.len() as i32),
            sql.each(cards(), |c| c.steering),
            sql.each(cards(), |c| c.traits.asks),
            sql.each(cards(), |c| c.traits.statement.as_ref().is_some_and(|statement| statement.negated)),
            sql.each(cards(), |c| c.workarea.as_str()),
            sql.each(cards(), |c| packed::of_blinds(&c.traits.facets)),
            sql.each(cards(), |c| {
                c.traits.statement.as_ref().map(|statement| packed::of_numbers(statement.words.iter().copied()))
            }),
        ];
        self.execute(sql.text(format!("insert into documents select $1, {VERSION}, {}", zip(columns, "")))).await
    }

    async fn insert_passages(&self, documents: &[Document]) -> Result<()> {
        let mut passages = Vec::new();
        for Document { card, passages: own, .. } in documents {
            passages.extend((0..).zip(own).map(|(number, (place, terms))| (card.doc, number, place, terms)));
        }
        if passages.is_empty() {
            return Ok(());
        }
        let mut sql = self.sql();
        let columns = [
            sql.each(&passages, |(doc, ..)| *doc),
            sql.each(&passages, |(_, number, ..)| -> i32 { *number }),
            sql.each(&passages, |(.., place, _)| place.attachment.map(|number| number as i32)),
            sql.each(&passages, |(.., place, _)| packed::of_place(place)),
            sql.each(&passages, |(.., terms)| packed::of_terms(terms)),
        ];
        self.execute(sql.text(format!("insert into passages select $1, {}", zip(columns, "")))).await
    }
}
