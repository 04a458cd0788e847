//! Proposals, erasures, and the searches that sweeping acts make.

use async_trait::async_trait;
use oml_app::{
    Error, Result,
    ports::{Governance, Picked, Selection},
};
use oml_domain::{ErasureId, MemoryId, MemoryState, ProposalId, Seq, erasure::Erasure, proposal::Proposal};
use serde::de::DeserializeOwned;
use tokio_postgres::Row;
use uuid::Uuid;

use crate::{
    connection::Conn,
    rows::{self, memory_at},
    sql::Sql,
};

const IN_PLAY: &str = "(m.shelved or m.state = 'held')";

fn records<T: DeserializeOwned>(rows: &[Row]) -> Result<Vec<T>> {
    rows.iter().map(|row| Ok(serde_json::from_str(row.get("record"))?)).collect()
}

impl Conn {
    async fn pick(&self, sql: Sql<'_>, from: &str, conditions: &str) -> Result<Vec<Picked>> {
        let text = format!(
            "select m.id, m.workarea, {IN_PLAY} as in_play from {from} where m.state <> 'erased' {conditions} order by m.seq"
        );
        let picked = |row: &Row| {
            let workarea = row.get::<_, &str>("workarea").parse().map_err(Error::broken)?;
            Ok(Picked { id: rows::id(row, "id"), workarea, in_play: row.get("in_play") })
        };
        self.query(sql.text(text)).await?.iter().map(picked).collect()
    }
}

#[async_trait]
impl Governance for Conn {
    async fn select(&self, selection: &Selection) -> Result<Vec<Picked>> {
        let Selection { ids, workareas, subject, author, fence, state, in_play, written_before, held_until, retention } =
            selection;
        let mut sql = self.sql();
        let workareas = workareas.as_ref().map(|names| sql.names(names));
        // The rows come by the narrowest index that the selection allows, and are then checked against all of it.
        let rows = |condition: String| format!("(select * from memories where tenant = $1 and {condition} offset 0) m");
        let from = match (ids, subject, retention, workareas, state) {
            (Some(ids), ..) => {
                format!("(select distinct unnest({})) u (id), {}", sql.each(ids, |id| id.uuid()), memory_at("u.id"))
            }
            (_, Some(subject), ..) => {
                let subject = sql.bind(subject.0);
                format!(
                    "(select memory from labels where subject <> 0 and subject = {subject} and tenant = $1 offset 0) l, {}",
                    memory_at("l.memory")
                )
            }
            (_, _, Some((class, until)), Some(workareas), _) => {
                let (class, until) = (sql.bind(class.as_str()), sql.time(*until));
                rows(format!(
                    "retention = {class} and state <> 'erased' and workarea = any({workareas}) and written_at <= {until}"
                ))
            }
            (.., Some(workareas), Some(state @ (MemoryState::Held | MemoryState::Promoted))) => {
                let working = held_until.map_or(String::new(), |(_, working)| format!("and working = {working}"));
                rows(format!("state = '{}' and workarea = any({workareas}) {working}", state.as_str()))
            }
            _ if fence.is_some_and(|fence| fence.is_simulation()) => rows("fence > 0".to_owned()),
            _ => rows("seq > 0".to_owned()),
        };
        let mut conditions = Vec::from_iter(workareas.map(|workareas| format!("m.workarea = any({workareas})")));
        conditions.extend(subject.map(|subject| {
            format!("(select subject from labels where memory = m.id and tenant = $1) = {}", sql.bind(subject.0))
        }));
        conditions.extend(author.map(|author| format!("m.author = {}", sql.bind(author.uuid()))));
        conditions.extend(fence.map(|fence| format!("m.fence = {}", sql.bind(fence.0))));
        conditions.extend(state.map(|state| format!("m.state = {}", sql.bind(state.as_str()))));
        conditions.extend(in_play.then(|| IN_PLAY.to_owned()));
        conditions.extend(written_before.map(|seq| format!("m.seq < {}", sql.bind(seq))));
        conditions.extend(
            held_until.map(|(until, working)| format!("m.working = {working} and m.held_at <= {}", sql.time(until))),
        );
        if let Some((class, until)) = retention {
            conditions.push(format!(
                "m.retention = {} and m.written_at <= {}",
                sql.bind(class.as_str()),
                sql.time(*until)
            ));
        }
        self.pick(sql, &from, &conditions.iter().flat_map(|condition| [" and ", condition]).collect::<String>()).await
    }

    async fn descendants(&self, ids: &[MemoryId]) -> Result<Vec<Picked>> {
        let mut sql = self.sql();
        let children = "lateral (select child from descents where tenant = $1 and parent = above.id offset 0) d";
        let from = format!(
            "(with recursive below (id) as (
                select d.child from unnest({}) above (id), {children} union select d.child from below above, {children}
              ) select id from below) below, {}",
            sql.each(ids, |id| id.uuid()),
            memory_at("below.id"),
        );
        self.pick(sql, &from, "").await
    }

    async fn proposals(&self, ids: &[ProposalId]) -> Result<Vec<Proposal>> {
        let ids = ids.iter().map(|id| id.uuid()).collect();
        records(&self.each_key(ids, "select record from proposals where tenant = $1 and id = u.key").await?)
    }

    async fn pending_proposals(&self, after: Seq, limit: usize) -> Result<Vec<Proposal>> {
        let mut sql = self.sql();
        let (after, limit) = (sql.bind(after), sql.count(limit));
        let text = format!(
            "select record from proposals where pending and tenant = $1 and seq > {after} order by seq limit {limit}"
        );
        records(&self.query(sql.text(text)).await?)
    }

    async fn pending_about(&self, memories: &[MemoryId]) -> Result<Vec<Proposal>> {
        let ids = memories.iter().map(|id| id.uuid()).collect();
        records(
            &self
                .each_key(ids, "select record from proposals where pending and memory = u.key and tenant = $1")
                .await?,
        )
    }

    async fn erasures(&self, ids: &[ErasureId]) -> Result<Vec<Erasure>> {
        let ids = ids.iter().map(|id| id.uuid()).collect();
        records(&self.each_key(ids, "select record from erasures where tenant = $1 and id = u.key").await?)
    }

    async fn open_erasures(&self) -> Result<Vec<ErasureId>> {
        let rows = self.query(self.sql().text("select id from erasures where open and tenant = $1")).await?;
        Ok(rows.iter().map(|row| rows::id(row, "id")).collect())
    }

    async fn aside(&self, id: Uuid) -> Result<Option<Vec<u8>>> {
        let rows = self.each_key(vec![id], "select sealed from asides where tenant = $1 and id = u.key").await?;
        Ok(rows.first().map(|row| row.get("sealed")))
    }
}
