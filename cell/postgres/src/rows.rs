//! Reading rows into the app's types.

use std::time::SystemTime;

use oml_app::{
    Error, Result,
    ports::{Content, Head, JournalRow, Row},
};
use oml_domain::{
    Blind, Digest, Labels, Timestamp,
    recall::{Place, Spot},
    tenure::Tenure,
};
use tokio_postgres::Row as PgRow;
use uuid::Uuid;

use crate::{connection::Conn, packed, sql::Sql};

/// Differs after a restore of any kind: a dump makes new tables, and a base backup or a standby is another start.
macro_rules! incarnation {
    () => {
        "current_setting('oml.start') || pg_relation_filenode('heads')"
    };
}

pub const INCARNATION: &str = incarnation!();

pub const HEAD: &str = concat!(
    "select *, (select lost from site where one) as is_lost, vouched is not distinct from ",
    incarnation!(),
    " as is_vouched from heads where tenant = $1"
);

pub fn tenure(row: &PgRow) -> Result<Tenure> {
    let tenure = Tenure::ALL.into_iter().find(|tenure| tenure.as_str() == row.get::<_, &str>("tenure"));
    tenure.ok_or_else(|| Error::broken("a head has a tenure that this program does not know"))
}

pub fn digest(row: &PgRow, column: &str) -> Result<Digest> {
    Ok(Digest(row.get::<_, &[u8]>(column).try_into().map_err(Error::broken)?))
}

pub fn head(row: &PgRow) -> Result<Head> {
    Ok(Head {
        epoch: row.get("epoch"),
        tenure: tenure(row)?,
        transit: row.get::<_, Option<_>>("transit").map(serde_json::from_str).transpose()?,
        is_vouched: row.get("is_vouched"),
        is_lost: row.get("is_lost"),
        seq: row.get("seq"),
        hash: digest(row, "hash")?,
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

pub fn place(row: &PgRow) -> Option<Place> {
    packed::place(row.get("attachment"), row.get::<_, Option<_>>("place")?)
}

pub fn spot(row: &PgRow) -> Spot {
    Spot { doc: row.get("doc"), passage: row.get("passage") }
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
