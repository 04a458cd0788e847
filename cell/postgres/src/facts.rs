//! Look-ups by id.

use std::collections::HashSet;

use async_trait::async_trait;
use oml_app::{
    Result,
    ports::{Facts, Head, JournalRow, Note, Replay, Row, SealedName, Wanted, WrappedKeys},
};
use oml_domain::{Fingerprint, Listing, MemoryId, Name, Seq, ServeId, review::Serve};
use tokio_postgres::Row as PgRow;
use uuid::Uuid;

use crate::{
    connection::Conn,
    rows::{self, With, memory_at},
    sql::Value,
};

impl Conn {
    /// Runs `look_up` once for each key, which it calls `u.key`.
    pub async fn each_key<K: Value>(&self, keys: Vec<K>, look_up: &str) -> Result<Vec<PgRow>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let mut sql = self.sql();
        let keys = sql.bind(keys);
        self.query(
            sql.text(format!(
                "select r.* from (select distinct unnest({keys})) u (key), lateral ({look_up} offset 0) r"
            )),
        )
        .await
    }

    async fn memories_by(&self, ids: impl IntoIterator<Item = &MemoryId>, with: With, from: &str) -> Result<Vec<Row>> {
        self.memories_for(ids.into_iter().map(|id| id.uuid()).collect(), with, from).await
    }

    async fn memories_for(&self, ids: Vec<Uuid>, with: With, from: &str) -> Result<Vec<Row>> {
        self.each_key(ids, &rows::select_memories(with, "", from, "")).await?.iter().map(rows::memory).collect()
    }

    async fn lineages(&self, ids: &HashSet<MemoryId>) -> Result<Vec<Row>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut sql = self.sql();
        let (ids, memory) = (sql.each(ids, |id| id.uuid()), memory_at("line.id"));
        let from = format!(
            "(with recursive line (id) as (select unnest({ids}) union select unnest(m.parents) from line, {memory})
              select id from line) line, {memory}"
        );
        self.select_memories(sql, With::Labels, &from, "").await
    }

    async fn labelled(&self, column: &str, labels: &HashSet<(Name, Fingerprint)>) -> Result<Vec<Row>> {
        if labels.is_empty() {
            return Ok(Vec::new());
        }
        let mut sql = self.sql();
        let (workareas, labels) = (sql.each(labels, |(name, _)| name.as_str()), sql.each(labels, |(_, label)| *label));
        let from = format!(
            "unnest({workareas}, {labels}) u (workarea, label),
             lateral (select memory from labels where {column} = u.label and tenant = $1 offset 0) same, {}",
            memory_at("same.memory")
        );
        self.select_memories(
            sql,
            With::Labels,
            &from,
            "where m.workarea = u.workarea and m.state in ('held', 'promoted')",
        )
        .await
    }
}

#[async_trait]
impl Facts for Conn {
    async fn head(&self) -> Result<Option<Head>> {
        self.query(self.sql().text(rows::HEAD)).await?.first().map(rows::head).transpose()
    }

    async fn wrapped_keys(&self) -> Result<Vec<WrappedKeys>> {
        let rows =
            self.query(self.sql().text("select * from tenant_keys where tenant = $1 order by generation")).await?;
        let keys = |row: &PgRow| WrappedKeys {
            generation: row.get("generation"),
            tenant_key: row.get("tenant_key"),
            index_key: row.get("index_key"),
        };
        Ok(rows.iter().map(keys).collect())
    }

    async fn directory(&self, after: Seq) -> Result<(Vec<Listing>, Vec<SealedName>)> {
        let since = |table| {
            let mut sql = self.sql();
            let after = sql.bind(after);
            self.query(sql.text(format!("select * from {table} where tenant = $1 and seq > {after}")))
        };
        // Names second, so that no key is read without its principal's.
        let (listings, names) = (since("directory").await?, since("names").await?);
        Ok((
            listings.iter().map(|row| serde_json::from_str(row.get("record"))).collect::<Result<_, _>>()?,
            names
                .iter()
                .map(|row| SealedName {
                    id: row.get("id"),
                    seq: row.get("seq"),
                    is_principal: row.get("is_principal"),
                    sealed: row.get("sealed"),
                })
                .collect(),
        ))
    }

    async fn memories(&self, wanted: &Wanted) -> Result<Vec<Row>> {
        let by_id = memory_at("u.key");
        let correcting =
            "(select * from memories where supersedes = u.key and state = 'held' and tenant = $1 offset 0) m";
        let citer = |condition| {
            format!(
                "(select memory from citations c where tenant = $1 and file = u.key {condition} order by seq limit 1)"
            )
        };
        let real = citer("and (select fence <= 0 from memories where id = c.memory and tenant = $1)");
        let first_citer = format!("({} union {real}) first, {}", citer(""), memory_at("first.memory"));
        let children = format!(
            "(select child from descents where tenant = $1 and parent = u.key offset 0) d, {}",
            memory_at("d.child")
        );
        let found: [_; 7] = tokio::try_join!(
            self.memories_by(&wanted.children, With::Labels, &children),
            self.memories_for(wanted.first_citers.iter().map(|file| file.uuid()).collect(), With::Labels, &first_citer),
            self.memories_by(&wanted.memories, With::Labels, &by_id),
            self.memories_by(&wanted.corrections, With::Labels, correcting),
            self.lineages(&wanted.lineages),
            self.labelled("fingerprint", &wanted.duplicates),
            self.labelled("chain", &wanted.chains),
        )?
        .into();
        Ok(found.into_iter().flatten().collect())
    }

    async fn contents(&self, ids: &[MemoryId]) -> Result<Vec<Row>> {
        self.memories_by(ids, With::Content, &memory_at("u.key")).await
    }

    async fn notes(&self, ids: &[MemoryId]) -> Result<Vec<Note>> {
        let ids = ids.iter().map(|id| id.uuid()).collect();
        let rows = self.each_key(ids, "select * from notes where tenant = $1 and memory = u.key").await?;
        Ok(rows
            .iter()
            .map(|row| Note { memory: rows::id(row, "memory"), seq: row.get("seq"), sealed: row.get("sealed") })
            .collect())
    }

    async fn entries(&self, seqs: &[Seq]) -> Result<Vec<JournalRow>> {
        let rows = self.each_key(seqs.to_vec(), "select * from journal where tenant = $1 and seq = u.key").await?;
        let mut entries: Vec<_> = rows.iter().map(rows::entry).collect();
        entries.sort_unstable_by_key(|entry| entry.seq);
        Ok(entries)
    }

    async fn serves(&self, ids: &[ServeId]) -> Result<Vec<Serve>> {
        let ids = ids.iter().map(|id| id.uuid()).collect();
        let serve = |row: &PgRow| Serve {
            id: rows::id(row, "id"),
            memory: rows::id(row, "memory"),
            reviewer: rows::id(row, "reviewer"),
            round: row.get("round"),
            expires_at: rows::time(row, "expires_at"),
            shown: rows::ids(row, "shown"),
            fetched: rows::ids(row, "fetched"),
            used: row.get("used"),
        };
        Ok(self
            .each_key(ids, "select * from serves where id = u.key and tenant = $1")
            .await?
            .iter()
            .map(serve)
            .collect())
    }

    async fn replays(&self, ids: &[Fingerprint]) -> Result<Vec<Replay>> {
        let replay = |row: &PgRow| Replay {
            id: row.get("id"),
            request: row.get("request"),
            at: rows::time(row, "at"),
            receipts: row.get("receipts"),
        };
        Ok(self
            .each_key(ids.to_vec(), "select * from replays where id = u.key and tenant = $1")
            .await?
            .iter()
            .map(replay)
            .collect())
    }
}
