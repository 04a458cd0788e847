//! Searching the index. The caller's scope is part of every statement.

use std::collections::HashMap;

use async_trait::async_trait;
use oml_app::{
    Result,
    ports::{Conditions, Found, Row, Search},
};
use oml_domain::{
    Blind, ReadScope,
    recall::{Posting, Postings, Spot, Totals},
};
use pgvector::HalfVector;
use tokio_postgres::Row as PgRow;

use crate::{
    connection::Conn,
    rows::{self, With, memory_at},
    sql::Sql,
};

/// The condition that the document `d` meets the conditions.
fn meets(sql: &mut Sql<'_>, conditions: &Conditions) -> String {
    let at = sql.time(conditions.valid_at);
    let mut all = vec![format!(
        "(d.valid_from is null or d.valid_from <= {at}) and (d.valid_until is null or d.valid_until > {at})"
    )];
    all.push(match conditions.as_of.map(|then| sql.time(then)) {
        Some(then) => format!("d.served_from <= {then} and (d.served_until is null or d.served_until > {then})"),
        None => "d.served_until is null".to_owned(),
    });
    all.extend(conditions.subject.map(|subject| format!("d.subject = {}", sql.bind(subject.0))));
    all.extend(conditions.occurred_after.map(|after| format!("d.occurred_at >= {}", sql.time(after))));
    all.extend(conditions.occurred_before.map(|before| format!("d.occurred_at < {}", sql.time(before))));
    if !conditions.facets.is_empty() {
        all.push(format!("d.facets @> {}", sql.each(&conditions.facets, |facet| facet.0)));
    }
    all.join(" and ")
}

/// The condition that the document of the posting or passage `p` meets the conditions.
fn eligible(sql: &mut Sql<'_>, conditions: &Conditions) -> String {
    let Conditions { valid_at: _, as_of, subject, facets, occurred_after, occurred_before } = conditions;
    let look_up = format!("(select {} from documents d where d.tenant = $1 and d.doc = p.doc)", meets(sql, conditions));
    let plain = as_of.is_none() && facets.is_empty() && occurred_after.is_none() && occurred_before.is_none();
    let condition = if plain { format!("(not p.timed or {look_up})") } else { look_up };
    subject.map_or(condition.clone(), |subject| format!("p.subject = {} and {condition}", sql.bind(subject.0)))
}

pub fn spot(row: &PgRow) -> Spot {
    Spot { doc: row.get("doc"), passage: row.get("passage") }
}

pub fn half(vector: &[f32]) -> HalfVector {
    vector.iter().copied().map(half::f16::from_f32).collect::<Vec<_>>().into()
}

/// The condition that `p` is a passage or a posting of the document `d`.
pub const OF_DOCUMENT: &str =
    "p.tenant = $1 and p.workarea = d.workarea and p.fence = d.fence and p.subject = d.subject and p.doc = d.doc";

/// The document that `doc` gives, as `d`.
pub fn document_at(doc: &str) -> String {
    format!("lateral (select * from documents where tenant = $1 and doc = {doc} limit 1) d")
}

#[async_trait]
impl Search for Conn {
    async fn totals(&self, scope: &ReadScope) -> Result<Totals> {
        let mut sql = self.sql();
        let text = format!(
            "select coalesce(sum(passages), 0)::bigint as passages, coalesce(sum(length), 0)::bigint as length from totals t where {}",
            sql.totals_in_scope(scope)
        );
        let row = self.query_one(sql.text(text)).await?;
        Ok(Totals { passages: row.get("passages"), length: row.get("length") })
    }

    async fn postings(
        &self,
        scope: &ReadScope,
        conditions: &Conditions,
        terms: &[Blind],
        most: Option<usize>,
    ) -> Result<HashMap<Blind, Postings>> {
        if terms.is_empty() {
            return Ok(HashMap::new());
        }
        let mut sql = self.sql();
        let (terms, in_scope, eligible) =
            (sql.each(terms, |term| term.0), sql.in_scope(scope, "p"), eligible(&mut sql, conditions));
        let newest = most.map_or("offset 0".to_owned(), |most| {
            format!("order by p.workarea desc, p.fence desc, p.subject desc, p.doc desc limit {}", sql.count(most))
        });
        // A posting's small fields travel as one number, since each array costs as much as the scan.
        let text = format!(
            "select t.term, r.* from unnest({terms}) t (term), lateral (
               select count(*) filter (where eligible or not timed) as frequency,
                 array_agg(doc) filter (where eligible) as docs, array_agg(rest) filter (where eligible) as rest
               from (
                 select p.doc, p.timed, (p.passage::bigint << 32) | (p.count::integer << 16) | p.length as rest, {eligible} as eligible
                 from postings p where p.term = t.term and {in_scope} {newest}
               ) p
             ) r where r.docs is not null"
        );
        let posting = |(doc, rest): (i64, i64)| Posting {
            spot: Spot { doc, passage: (rest >> 32) as i32 },
            count: (rest >> 16) as u16,
            length: rest as u16,
        };
        let postings = |row: &PgRow| {
            let postings =
                row.get::<_, Vec<i64>>("docs").into_iter().zip(row.get::<_, Vec<i64>>("rest")).map(posting).collect();
            (Blind(row.get("term")), Postings { frequency: row.get("frequency"), postings })
        };
        Ok(self.query(sql.text(text)).await?.iter().map(postings).collect())
    }

    async fn nearest(
        &self,
        scope: &ReadScope,
        conditions: &Conditions,
        vector: &[f32],
        limit: usize,
    ) -> Result<Vec<(Spot, f32)>> {
        let mut sql = self.sql();
        let (vector, limit) = (sql.bind(half(vector)), sql.count(limit));
        let (in_scope, eligible) = (sql.in_scope(scope, "p"), eligible(&mut sql, conditions));
        // The vectors have unit length, so the inner product is the cosine. `<#>` gives its negative.
        let text = format!(
            "select p.doc, p.passage, p.embedding <#> {vector} as distance from passages p
             where p.embedding is not null and {in_scope} and {eligible} order by 3, 1 desc, 2 limit {limit}"
        );
        Ok(self
            .query(sql.text(text))
            .await?
            .iter()
            .map(|row| (spot(row), -row.get::<_, f64>("distance") as f32))
            .collect())
    }

    async fn fetch(&self, scope: &ReadScope, conditions: &Conditions, spots: &[Spot]) -> Result<Vec<Found>> {
        if spots.is_empty() {
            return Ok(Vec::new());
        }
        let mut sql = self.sql();
        let (docs, passages) = (sql.each(spots, |spot| spot.doc), sql.each(spots, |spot| spot.passage));
        let from = format!(
            "unnest({docs}, {passages}) u (doc, passage), {},
             lateral (select * from passages p where {OF_DOCUMENT} and p.passage = u.passage limit 1) p, {}",
            document_at("u.doc"),
            memory_at("d.memory")
        );
        let rest = format!("where m.shelved and {} and {}", sql.in_scope(scope, "d"), meets(&mut sql, conditions));
        let text = rows::select_memories(
            With::Content,
            ", p.doc, p.passage, p.attachment, p.span_start, p.span_end",
            &from,
            &rest,
        );
        let found = |row: &PgRow| Ok(Found { spot: spot(row), place: rows::place(row), row: rows::memory(row)? });
        self.query(sql.text(text)).await?.iter().map(found).collect()
    }

    async fn steering(&self, scope: &ReadScope, conditions: &Conditions) -> Result<Vec<Row>> {
        let mut sql = self.sql();
        let (in_scope, meets) = (sql.in_scope(scope, "d"), meets(&mut sql, conditions));
        let from = format!(
            "(select * from documents d where d.steering and {in_scope} and {meets} offset 0) d, {}",
            memory_at("d.memory")
        );
        self.select_memories(sql, With::Content, &from, "order by d.promoted_seq").await
    }
}
