//! The review queue and its leases.
//!
//! Statements that change several leases lock them in the order of their memories, so they cannot deadlock.

use std::time::SystemTime;

use async_trait::async_trait;
use oml_app::{Result, ports::Reviews};
use oml_domain::{FileId, KeyId, MemoryId, ReadScope, Seq, ServeId, Timestamp, review::Serve};

use crate::{
    connection::Conn,
    rows,
    sql::{Slot, literal},
};

/// The live serves with these ids, locked, as `s`.
fn locked(ids: Slot) -> String {
    format!(
        "(select one.id from (
            select s.id from unnest({ids}) u (id), lateral (select * from serves where id = u.id and tenant = $1 limit 1) s
            order by s.memory
          ) ordered, lateral (select id from serves where id = ordered.id and tenant = $1 for no key update) one) s"
    )
}

impl Conn {
    /// Ends the leases of these reviewers.
    pub async fn dismiss(&self, reviewers: &[KeyId]) -> Result<()> {
        let reviewers = reviewers.iter().map(|key| key.uuid()).collect();
        let leases = self
            .each_key(reviewers, "select id from serves where tenant = $1 and reviewer = u.key and not used")
            .await?;
        self.close(&leases.iter().map(|row| rows::id(row, "id")).collect::<Vec<_>>()).await
    }
}

#[async_trait]
impl Reviews for Conn {
    async fn queue(
        &self,
        scope: &ReadScope,
        after: (Seq, MemoryId),
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<(Seq, MemoryId)>> {
        let mut sql = self.sql();
        let (workareas, within, reviewer) =
            (sql.names(&scope.workareas), sql.memory_within(scope), sql.bind(scope.principal.uuid()));
        let (after, id, now, limit) = (sql.bind(after.0), sql.bind(after.1.uuid()), sql.time(now), sql.count(limit));
        let text = format!(
            "select m.* from unnest({workareas}) w (name), lateral (
               select m.held_seq, m.id from memories m
               where m.state = 'held' and not m.working and m.workarea = w.name and m.held_seq >= {after} and (m.held_seq > {after} or m.id > {id})
                 and m.author <> {reviewer} and {within}
                 and not exists (
                   select from serves s where s.memory = m.id and s.tenant = $1 and not s.used
                     and s.round = m.held_seq and s.expires_at + '0s' > {now} offset 0
                 )
               order by m.held_seq, m.id limit {limit}
             ) m order by m.held_seq, m.id limit {limit}"
        );
        Ok(self.query(sql.text(text)).await?.iter().map(|row| (row.get("held_seq"), rows::id(row, "id"))).collect())
    }

    async fn lease(&self, serves: &[Serve], now: Timestamp) -> Result<Vec<ServeId>> {
        let mut sql = self.sql();
        let (id, memory) = (sql.each(serves, |serve| serve.id.uuid()), sql.each(serves, |serve| serve.memory.uuid()));
        let (reviewer, round) =
            (sql.each(serves, |serve| serve.reviewer.uuid()), sql.each(serves, |serve| serve.round));
        let (expires_at, now) = (sql.each(serves, |serve| SystemTime::from(serve.expires_at)), sql.time(now));
        let text = format!(
            "insert into serves (tenant, id, memory, reviewer, round, expires_at)
             select $1, * from unnest({id}, {memory}, {reviewer}, {round}, {expires_at}) order by 3
             on conflict (memory, tenant) where not used do update
               set (id, reviewer, round, expires_at, shown, fetched, sent) =
                 (excluded.id, excluded.reviewer, excluded.round, excluded.expires_at, default, default, default)
               where serves.expires_at <= {now} or serves.round < excluded.round
             returning id"
        );
        Ok(self.query(sql.text(text)).await?.iter().map(|row| rows::id(row, "id")).collect())
    }

    async fn record_shown(&self, serves: &[Serve]) -> Result<()> {
        if serves.is_empty() {
            return Ok(());
        }
        let mut sql = self.sql();
        let (ids, shown) = (sql.each(serves, |serve| serve.id.uuid()), sql.each(serves, |serve| literal(&serve.shown)));
        let text = format!(
            "update serves set sent = true, shown = ({shown})[array_position({ids}, s.id)]::uuid[] from {} where serves.id = s.id",
            locked(ids)
        );
        self.execute(sql.text(text)).await
    }

    async fn mark_fetched(&self, serve: ServeId, file: FileId) -> Result<()> {
        let mut sql = self.sql();
        let (serve, file) = (sql.bind(serve.uuid()), sql.bind(file.uuid()));
        let text = format!(
            "update serves set fetched = array_remove(fetched, {file}) || {file} where id = {serve} and tenant = $1"
        );
        self.execute(sql.text(text)).await
    }

    async fn close(&self, serves: &[ServeId]) -> Result<()> {
        if serves.is_empty() {
            return Ok(());
        }
        let mut sql = self.sql();
        let serves = locked(sql.each(serves, |id| id.uuid()));
        self.execute(sql.text(format!("update serves set used = true from {serves} where serves.id = s.id"))).await
    }

    async fn sweep(&self, before: Timestamp) -> Result<()> {
        for (table, end) in [("serves", "expires_at"), ("replays", "at")] {
            let mut sql = self.sql();
            let before = sql.time(before);
            let ended =
                format!("select ctid from {table} where tenant = $1 and {end} < {before} for update skip locked");
            self.execute(sql.text(format!("delete from {table} where ctid = any(array({ended}))"))).await?;
        }
        Ok(())
    }
}
