//! Putting memories into the search index, and taking them out.

use std::{collections::BTreeSet, time::SystemTime};

use oml_app::{
    Result,
    ports::{Document, Passage},
};
use oml_domain::{Seq, Timestamp};

use crate::{
    connection::Conn,
    search::{OF_DOCUMENT, document_at},
    sql::{Slot, literal, zip},
};

/// Only these count toward the totals, so that a version is not made common by the ones that it replaced.
const CURRENT: &str = "served_until is null";

/// The condition that a row of `postings` or `passages` belongs to one of the documents.
fn rows_of(table: &str, docs: Slot) -> String {
    let document = document_at("u.doc");
    let (terms, term) =
        if table == "postings" { (", unnest(d.terms) t (term)", "and p.term = t.term") } else { ("", "") };
    format!(
        "ctid = any(array(
           select p.ctid from unnest({docs}) u (doc), {document} {terms},
           lateral (select ctid from {table} p where {OF_DOCUMENT} {term} for no key update) p
         ))"
    )
}

/// Adds those of the documents `d` that meet a condition to the totals, or takes them off.
fn count(sign: char, condition: &str) -> String {
    format!(
        "insert into totals select $1, workarea, fence, subject, {sign}sum(passages), {sign}sum(length) from d where {condition} group by 2, 3, 4
         on conflict (tenant, workarea, fence, subject)
         do update set passages = totals.passages + excluded.passages, length = totals.length + excluded.length"
    )
}

impl Conn {
    /// Runs a statement on the documents' postings, and one on their passages.
    ///
    /// The passages are locked in a statement before, since the indexer can move a row while a statement waits for it.
    async fn on_rows(&self, docs: &[Seq], statement: impl Fn(&str) -> String) -> Result<()> {
        let run = |statement: String, table| {
            let mut sql = self.sql();
            let docs = sql.bind(docs.to_vec());
            self.execute(sql.text(format!("{statement} where {}", rows_of(table, docs))))
        };
        run("select from passages".to_owned(), "passages").await?;
        tokio::try_join!(run(statement("postings"), "postings"), run(statement("passages"), "passages")).map(drop)
    }

    pub async fn unshelve(&self, docs: &[Seq]) -> Result<()> {
        if docs.is_empty() {
            return Ok(());
        }
        self.on_rows(docs, |table| format!("delete from {table}")).await?;
        let mut sql = self.sql();
        let docs = sql.bind(docs.to_vec());
        let text = format!(
            "with d as (delete from documents where tenant = $1 and doc = any({docs}) returning *) {}",
            count('-', CURRENT)
        );
        self.execute(sql.text(text)).await
    }

    /// Ends the interval in which documents are served.
    pub async fn end_service(&self, ended: &[(Seq, Timestamp)]) -> Result<()> {
        if ended.is_empty() {
            return Ok(());
        }
        let docs: Vec<_> = ended.iter().map(|(doc, _)| *doc).collect();
        self.on_rows(&docs, |table| format!("update {table} set timed = true")).await?;
        let mut sql = self.sql();
        let (docs, times) = (sql.bind(docs), sql.each(ended, |(_, at)| SystemTime::from(*at)));
        let text = format!(
            "with d as (
               update documents set served_until = ({times})[array_position({docs}, doc)] where tenant = $1 and doc = any({docs}) returning *
             ) {}", count('-', "true")
        );
        self.execute(sql.text(text)).await
    }

    pub async fn shelve(&self, documents: &[Document]) -> Result<()> {
        if documents.is_empty() {
            return Ok(());
        }
        let passages: Vec<_> = documents
            .iter()
            .flat_map(|document| (0..).zip(&document.words.passages).map(move |(n, passage)| (document, n, passage)))
            .collect();
        tokio::try_join!(
            self.insert_documents(documents),
            self.insert_passages(&passages),
            self.insert_postings(&passages)
        )
        .map(drop)
    }

    async fn insert_documents(&self, documents: &[Document]) -> Result<()> {
        let mut sql = self.sql();
        let terms = |document: &Document| {
            literal(
                document
                    .words
                    .passages
                    .iter()
                    .flat_map(|passage| &passage.terms)
                    .map(|(term, _)| term.0)
                    .collect::<BTreeSet<_>>(),
            )
        };
        let columns = [
            sql.each(documents, |d| d.doc),
            sql.each(documents, |d| d.memory.uuid()),
            sql.each(documents, |d| d.shelf.workarea.as_str()),
            sql.each(documents, |d| d.shelf.fence.0),
            sql.each(documents, |d| d.words.subject.0),
            sql.each(documents, |d| d.steering),
            sql.each(documents, |d| d.shelf.from.seq),
            sql.each(documents, |d| SystemTime::from(d.shelf.from.at)),
            sql.each(documents, |d| d.shelf.until.map(SystemTime::from)),
            sql.each(documents, |d| d.valid_from.map(SystemTime::from)),
            sql.each(documents, |d| d.valid_until.map(SystemTime::from)),
            sql.each(documents, |d| SystemTime::from(d.occurred_at)),
            sql.each(documents, |d| d.words.passages.len() as i32),
            sql.each(documents, |d| d.words.passages.iter().map(|passage| i64::from(passage.length)).sum::<i64>()),
        ];
        let arrays =
            [sql.each(documents, |d| literal(d.words.facets.iter().map(|facet| facet.0))), sql.each(documents, terms)];
        let (columns, arrays) = (zip(columns, ""), zip(arrays, "::bigint[]"));
        let text = format!(
            "with d as (insert into documents select $1, {columns}, {arrays} returning *) {}",
            count('+', CURRENT)
        );
        self.execute(sql.text(text)).await
    }

    async fn insert_passages(&self, passages: &[(&Document, i32, &Passage)]) -> Result<()> {
        let mut sql = self.sql();
        let columns = [
            sql.each(passages, |(d, ..)| d.words.subject.0),
            sql.each(passages, |(d, ..)| d.shelf.fence.0),
            sql.each(passages, |(d, ..)| d.doc),
            sql.each(passages, |(_, number, _)| *number),
            sql.each(passages, |(.., passage)| passage.place.attachment.map(|number| number as i32)),
            sql.each(passages, |(.., passage)| passage.place.span.start as i32),
            sql.each(passages, |(.., passage)| passage.place.span.end as i32),
            sql.each(passages, |(d, ..)| is_timed(d)),
            sql.each(passages, |(d, ..)| d.shelf.workarea.as_str()),
        ];
        self.execute(sql.text(format!("insert into passages select $1, {}", zip(columns, "")))).await
    }

    async fn insert_postings(&self, passages: &[(&Document, i32, &Passage)]) -> Result<()> {
        let mut postings: Vec<_> =
            passages.iter().flat_map(|at| at.2.terms.iter().map(move |(term, count)| (term.0, *count, at))).collect();
        // In the index's order, so that a term's new postings lie together on disk.
        postings.sort_by_key(|(term, ..)| *term);
        let small = |number: u16| i16::try_from(number).unwrap_or(i16::MAX);
        let mut sql = self.sql();
        let columns = [
            sql.each(&postings, |(term, ..)| *term),
            sql.each(&postings, |(.., (d, ..))| d.words.subject.0),
            sql.each(&postings, |(.., (d, ..))| d.shelf.fence.0),
            sql.each(&postings, |(.., (d, ..))| d.doc),
            sql.each(&postings, |(.., (_, number, _))| *number),
            sql.each(&postings, |(_, count, _)| small(*count)),
            sql.each(&postings, |(.., (.., passage))| small(passage.length)),
            sql.each(&postings, |(.., (d, ..))| is_timed(d)),
            sql.each(&postings, |(.., (d, ..))| d.shelf.workarea.as_str()),
        ];
        self.execute(sql.text(format!("insert into postings select $1, {}", zip(columns, "")))).await
    }
}

fn is_timed(document: &Document) -> bool {
    document.shelf.until.or(document.valid_from).or(document.valid_until).is_some()
}
