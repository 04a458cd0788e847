//! Reading rows into the app's types.

use std::time::SystemTime;

use oml_app::{
    Error, Result,
    ports::{Content, Head, JournalRow, Row},
};
use oml_domain::{Blind, Digest, Labels, Timestamp, recall::Place};
use tokio_postgres::Row as PgRow;
use uuid::Uuid;

use crate::{connection::Conn, sql::Sql};

pub const HEAD: &str = "select epoch, owned, seq, hash, at, key_generation, directory_seq from heads where tenant = $1";

pub fn head(row: &PgRow) -> Result<Head> {
    Ok(Head {
        epoch: row.get("epoch"),
        owned: row.get("owned"),
        seq: row.get("seq"),
        hash: Digest(row.get::<_, &[u8]>("hash").try_into().map_err(Error::broken)?),
        at: time(row, "at"),
        key_generation: row.get("key_generation"),
        directory_seq: row.get("directory_seq"),
    })
}

pub fn time(row: &PgRow, column: &str) -> Timestamp {
    row.get::<_, SystemTime>(column).into()
}

pub fn id<T: From<Uuid>>(row: &PgRow, column: &str) -> T {
    row.get::<_, Uuid>(column).into()
}

pub fn count(row: &PgRow, column: &str) -> u64 {
    row.get::<_, i64>(column).unsigned_abs()
}

pub fn ids<T: From<Uuid>>(row: &PgRow, column: &str) -> Vec<T> {
    row.get::<_, Vec<Uuid>>(column).into_iter().map(T::from).collect()
}

pub fn place(row: &PgRow) -> Place {
    let size = |number: i32| number.unsigned_abs() as usize;
    Place {
        attachment: row.get::<_, Option<_>>("attachment").map(size),
        span: size(row.get("span_start"))..size(row.get("span_end")),
    }
}

pub fn entry(row: &PgRow) -> JournalRow {
    JournalRow { seq: row.get("seq"), event: row.get("event"), signature: row.get("signature") }
}

pub fn content(row: &PgRow) -> Option<Content> {
    Some(Content { wrapped_key: row.get::<_, Option<_>>("wrapped_key")?, sealed: row.get("sealed") })
}

/// The memory with the id that `id` gives, as `m`. `limit 1` keeps it a look-up by key, whatever the planner expects.
pub fn memory_at(id: &str) -> String {
    format!("lateral (select * from memories where id = {id} and tenant = $1 limit 1) m")
}

#[derive(Clone, Copy, PartialEq)]
pub enum With {
    Labels,
    Content,
}

/// Selects what [`memory`] reads, and `more`, for the memories `m` of `from`. `rest` follows the joins.
pub fn select_memories(with: With, more: &str, from: &str, rest: &str) -> String {
    let (columns, contents) = match with {
        With::Labels => ("null::bytea as wrapped_key", ""),
        With::Content => (
            "c.wrapped_key, c.sealed",
            "left join lateral (select * from contents where tenant = $1 and memory = m.id limit 1) c on true",
        ),
    };
    format!(
        "select m.record, l.subject, l.fingerprint, l.chain, {columns} {more} from {from}
         left join lateral (select * from labels where memory = m.id and tenant = $1 limit 1) l on true {contents} {rest}"
    )
}

pub fn memory(row: &PgRow) -> Result<Row> {
    let labels = |fingerprint| Labels { subject: Blind(row.get("subject")), fingerprint, chain: row.get("chain") };
    Ok(Row {
        memory: serde_json::from_str(row.get("record"))?,
        labels: row.get::<_, Option<_>>("fingerprint").map(labels),
        content: content(row),
    })
}

impl Conn {
    pub async fn select_memories(&self, sql: Sql<'_>, with: With, from: &str, rest: &str) -> Result<Vec<Row>> {
        self.query(sql.text(select_memories(with, "", from, rest))).await?.iter().map(memory).collect()
    }
}
