//! Lists and counts.

use async_trait::async_trait;
use oml_app::{
    Result,
    ports::{Backlog, JournalRow, Lists, Row},
};
use oml_domain::{MemoryState, Name, Permit, ReadScope, Seq, can};

use crate::{
    connection::Conn,
    rows::{self, With},
    tallies,
};

#[async_trait]
impl Lists for Conn {
    async fn promoted(&self, scope: &ReadScope, after: Option<(Name, Seq)>, limit: usize) -> Result<Vec<Row>> {
        let (first, seq) = after.as_ref().map_or(("", 0), |(workarea, seq)| (workarea.as_str(), *seq));
        let mut sql = self.sql();
        let workareas = sql.names(&scope.workareas[scope.workareas.partition_point(|name| name.as_str() < first)..]);
        let (first, seq, limit, within) = (sql.bind(first), sql.bind(seq), sql.count(limit), sql.memory_within(scope));
        // The workareas are in order and the loop over them is nested, so it stops as soon as the page is full.
        let from = format!(
            "(select m.* from unnest({workareas}) w (name), lateral (
                select * from memories m
                where m.state = 'promoted' and m.workarea = w.name and {within}
                  and m.seq > case when w.name = {first} then {seq} else 0 end
                order by m.seq limit {limit}
              ) m limit {limit}) m"
        );
        self.select_memories(sql, With::Content, &from, "order by m.workarea, m.seq").await
    }

    async fn own(
        &self,
        scope: &ReadScope,
        states: &[MemoryState],
        working: bool,
        before: Option<Seq>,
        limit: usize,
    ) -> Result<Vec<Row>> {
        let mut sql = self.sql();
        let (author, workareas) = (sql.bind(scope.principal.uuid()), sql.names(&scope.workareas));
        // `|| ''` keeps the planner off the indexes that start with the workarea.
        let own = format!(
            "not m.shelved and m.working = {working} and m.author = {author} and m.workarea || '' = any({workareas}) and {}",
            sql.memory_within(scope)
        );
        let states = sql.each(states, |state| state.as_str());
        let (before, limit) = (sql.bind(before.unwrap_or(Seq::MAX)), sql.count(limit));
        let from = format!(
            "(select m.* from unnest({states}) s (state), lateral (
                select * from memories m where {own} and m.state = s.state and m.seq < {before} order by m.seq desc limit {limit}
              ) m order by m.seq desc limit {limit}) m"
        );
        self.select_memories(sql, With::Content, &from, "order by m.seq desc").await
    }

    async fn own_held(&self, scope: &ReadScope, most: usize) -> Result<u64> {
        self.tally(scope, most).await
    }

    async fn backlog(&self, scope: &ReadScope) -> Result<Backlog> {
        let mut sql = self.sql();
        let (held, workareas) = (tallies::held_in(&mut sql, scope), sql.names(&scope.workareas));
        let unembedded = self.unembedded("offset 0");
        let text = format!(
            "select ({held}) as held,
               (select count(*) from {unembedded}
                     where (select workarea from documents where doc = p.doc and tenant = $1) = any({workareas})) as index,
               coalesce((select seq from heads where tenant = $1) + 1 - (select min(first_seq) from outbox where tenant = $1), 0) as lake,
               (select at from outbox where tenant = $1 order by first_seq limit 1) as lake_since,
               (select count(*) from set_aside where tenant = $1) as set_aside"
        );
        let row = self.query_one(sql.text(text)).await?;
        Ok(Backlog {
            held: rows::count(&row, "held"),
            index: rows::count(&row, "index"),
            lake: rows::count(&row, "lake"),
            lake_since: row.get::<_, Option<std::time::SystemTime>>("lake_since").map(Into::into),
            set_aside: rows::count(&row, "set_aside"),
        })
    }

    async fn journal(&self, _: &Permit<can::Audit>, after: Seq, limit: usize) -> Result<Vec<JournalRow>> {
        let mut sql = self.sql();
        let (after, limit) = (sql.bind(after), sql.count(limit));
        let text = format!("select * from journal where tenant = $1 and seq > {after} order by seq limit {limit}");
        Ok(self.query(sql.text(text)).await?.iter().map(rows::entry).collect())
    }
}
