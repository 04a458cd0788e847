//! Loading the search index, and fetching what a search has found. The caller's scope is part of every fetch.

use std::time::SystemTime;

use async_trait::async_trait;
use half::slice::HalfFloatSliceExt;
use oml_app::{
    Error, Result,
    ports::{Edition, Found, Indexed, Listed, Row, Search, Since},
};
use oml_domain::{
    Blind, Fence, MemoryId, ReadScope, Seq, Timestamp,
    conflict::Statement,
    recall::{Card, Part, Spot, Times, Traits},
};

use tokio_postgres::Row as PgRow;

use crate::{
    connection::Conn,
    packed,
    rows::{self, INCARNATION, With, memory_at},
    sql::Sql,
};

/// The document that `doc` gives, as `d`.
fn document_at(doc: &str) -> String {
    format!("lateral (select * from documents where doc = {doc} and tenant = $1 limit 1) d")
}

fn listed(row: &PgRow) -> Result<Listed> {
    let (time, blind) =
        (|column| row.get::<_, Option<SystemTime>>(column).map(Timestamp::from), |column| Blind(row.get(column)));
    let statement = |words| Statement { words: packed::numbers(words).collect(), negated: row.get("negated") };
    let card = Card {
        doc: row.get("doc"),
        memory: rows::id(row, "memory"),
        workarea: row.get::<_, &str>("workarea").parse().map_err(Error::broken)?,
        fence: Fence(row.get("fence")),
        steering: row.get("steering"),
        times: Times {
            served_from: rows::time(row, "served_from"),
            served_until: time("served_until"),
            valid_from: time("valid_from"),
            valid_until: time("valid_until"),
            occurred_at: rows::time(row, "occurred_at"),
        },
        traits: Traits {
            subject: blind("subject"),
            thread: blind("thread"),
            speaker: blind("speaker"),
            asks: row.get("asks"),
            facets: packed::blinds(row.get("facets")),
            statement: row.get::<_, Option<_>>("statement").map(statement),
        },
    };
    let size = |column| row.get::<_, i32>(column).unsigned_abs() as usize;
    Ok(Listed { part: size("part"), version: row.get("version"), card, passages: size("passages") })
}

impl Conn {
    /// The memories `m` of `from` that are in scope and in the index.
    async fn in_index<'a>(&self, mut sql: Sql<'a>, scope: &'a ReadScope, from: &str, limit: usize) -> Result<Vec<Row>> {
        let (in_scope, limit) = (sql.in_scope(scope, "d"), sql.count(limit));
        let from = format!(
            "(select m.* from {from}, {} where m.shelved and {in_scope} order by m.seq limit {limit}) m",
            document_at("m.seq")
        );
        self.select_memories(sql, With::Content, &from, "order by m.seq").await
    }
}

#[async_trait]
impl Search for Conn {
    async fn edition(&self) -> Result<Edition> {
        let text = format!("select {INCARNATION} || era::text as era, version from editions where tenant = $1");
        let edition = |row: &PgRow| Edition { era: row.get("era"), version: row.get("version") };
        Ok(self.query(self.sql().text(text)).await?.first().map(edition).unwrap_or_default())
    }

    async fn departures(&self, after: i64, up_to: i64) -> Result<Vec<(i64, Seq)>> {
        let mut sql = self.sql();
        let (after, up_to) = (sql.bind(after), sql.bind(up_to));
        let text = format!(
            "select version, doc from departures where tenant = $1 and version > {after} and version <= {up_to}"
        );
        Ok(self.query(sql.text(text)).await?.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    async fn listed(&self, parts: &[(&Part, Since)], limit: usize) -> Result<Vec<Listed>> {
        let mut sql = self.sql();
        let workareas = sql.each(parts, |(part, _)| match part {
            Part::Common(name) | Part::Personal(name) => name.as_str(),
            Part::Subject(_) => "",
        });
        let subjects = sql.each(parts, |(part, _)| match part {
            Part::Common(_) => Some(0),
            Part::Personal(_) => None,
            Part::Subject(subject) => Some(subject.0),
        });
        let (versions, docs) = (sql.each(parts, |(_, since)| since.version), sql.each(parts, |(_, since)| since.doc));
        let limit = sql.count(limit);
        // Each sort of part has an index of its own. The loop over the parts is nested, so they come in order.
        let sorts = [
            "u.subject = 0 and subject = 0 and workarea = u.workarea",
            "u.subject is null and subject <> 0 and workarea = u.workarea",
            "u.subject <> 0 and subject <> 0 and version > 0 and subject = u.subject",
        ];
        let sorts = sorts.map(|sort| {
            format!("(select * from documents where {sort} and tenant = $1 and (version, doc) > (u.version, u.doc) order by version, doc limit {limit})")
        });
        let text = format!(
            "select (u.number - 1)::integer as part, d.*
             from unnest({workareas}, {subjects}, {versions}, {docs}) with ordinality u (workarea, subject, version, doc, number),
             lateral ({}) d limit {limit}",
            sorts.join(" union all ")
        );
        self.query(sql.text(text)).await?.iter().map(listed).collect()
    }

    async fn indexed(&self, docs: &[Seq]) -> Result<Vec<(Seq, Indexed)>> {
        let look_up = format!(
            "select doc, terms, case when space = {} then {} end from passages where doc = u.key and tenant = $1 order by passage",
            self.space,
            packed::VECTOR
        );
        let vector = |row: &PgRow| row.get::<_, Option<_>>(2).map(|sent| packed::halves(sent).to_f32_vec());
        let rows = self.each_key(docs.to_vec(), &look_up).await?;
        Ok(rows.iter().map(|row| (row.get(0), (packed::terms(row.get(1)), vector(row)))).collect())
    }

    async fn fetch(&self, scope: &ReadScope, spots: &[Spot]) -> Result<Vec<Found>> {
        if spots.is_empty() {
            return Ok(Vec::new());
        }
        let mut sql = self.sql();
        let (docs, passages) = (sql.each(spots, |spot| spot.doc), sql.each(spots, |spot| spot.passage));
        let from = format!(
            "unnest({docs}, {passages}) u (doc, passage) cross join {} cross join {} left join lateral (
               select attachment, place from passages where doc = u.doc and tenant = $1 and passage = u.passage limit 1
             ) p on true",
            document_at("u.doc"),
            memory_at("d.memory")
        );
        let rest = format!("where m.shelved and {}", sql.in_scope(scope, "d"));
        let text = rows::select_memories(With::Content, ", u.doc, u.passage, p.attachment, p.place", &from, &rest);
        let found = |row: &PgRow| Ok(Found { spot: rows::spot(row), place: rows::place(row), row: rows::memory(row)? });
        self.query(sql.text(text)).await?.iter().map(found).collect()
    }

    async fn steering(&self, scope: &ReadScope, with_replaced: bool) -> Result<Vec<Row>> {
        let mut sql = self.sql();
        let (in_scope, current) =
            (sql.in_scope(scope, "d"), if with_replaced { "" } else { "and d.served_until is null" });
        let from = format!(
            "(select * from documents d where d.steering and {in_scope} {current} offset 0) d, {}",
            memory_at("d.memory")
        );
        self.select_memories(sql, With::Content, &from, "order by d.promoted_seq").await
    }

    async fn shelved(&self, scope: &ReadScope, ids: &[MemoryId]) -> Result<Vec<Row>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut sql = self.sql();
        let from = format!("(select distinct unnest({})) u (id), {}", sql.each(ids, |id| id.uuid()), memory_at("u.id"));
        self.in_index(sql, scope, &from, ids.len()).await
    }

    async fn linked(&self, scope: &ReadScope, ids: &[MemoryId], limit: usize) -> Result<Vec<Row>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut sql = self.sql();
        let from = format!(
            "(select distinct l.id from unnest({}) u (id), lateral (
                select child from descents where tenant = $1 and parent = u.id
                union select source from edges where tenant = $1 and target = u.id
              ) l (id)) l, {}",
            sql.each(ids, |id| id.uuid()),
            memory_at("l.id")
        );
        self.in_index(sql, scope, &from, limit).await
    }
}
