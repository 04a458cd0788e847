//! Sums over the read log and the journal. They scan: an index would tax every read for the sake of a rare report.

use std::time::SystemTime;

use async_trait::async_trait;
use oml_app::{
    Result,
    ports::{Readership, Reports, Row, Tally},
};
use oml_domain::{MemoryId, Permit, Timestamp, can};

use crate::{
    connection::Conn,
    rows::{self, With, memory_at},
};

#[async_trait]
impl Reports for Conn {
    async fn readerships(&self, _: &Permit<can::Audit>, of: &[MemoryId], limit: usize) -> Result<Vec<Readership>> {
        let mut sql = self.sql();
        let (ids, limit) = (sql.each(of, |id| id.uuid()), sql.count(limit));
        // `is true` keeps the test a look-up in a hash table, however few ids the planner expects.
        let text = format!(
            "select r.principal, array_agg(distinct r.key) as keys, array_agg(distinct given.id) as memories,
                    count(distinct r.id) as reads, min(r.at) as first_at, max(r.at) as last_at
             from reads r, unnest(r.memories) given (id)
             where r.tenant = $1 and (given.id in (select unnest({ids}))) is true
             group by r.principal order by first_at, r.principal limit {limit}"
        );
        let readership = |row| Readership {
            principal: rows::id(row, "principal"),
            keys: rows::ids(row, "keys"),
            memories: rows::ids(row, "memories"),
            reads: rows::count(row, "reads"),
            first_at: rows::time(row, "first_at"),
            last_at: rows::time(row, "last_at"),
        };
        Ok(self.query(sql.text(text)).await?.iter().map(readership).collect())
    }

    async fn written_after(
        &self,
        _: &Permit<can::Audit>,
        readers: &[Readership],
        except: &[MemoryId],
        limit: usize,
    ) -> Result<Vec<Row>> {
        let mut sql = self.sql();
        let authors = sql.each(readers, |reader| reader.principal.uuid());
        let times = sql.each(readers, |reader| SystemTime::from(reader.first_at));
        let (except, limit) = (sql.each(except, |id| id.uuid()), sql.count(limit));
        let from = format!(
            "(select * from memories
              where tenant = $1 and seq > 0 and state <> 'erased'
                and written_at >= ({times})[array_position({authors}, author)] and id not in (select unnest({except}))
              order by seq limit {limit}) m"
        );
        self.select_memories(sql, With::Labels, &from, "order by m.seq").await
    }

    async fn tallies(&self, _: &Permit<can::Audit>, since: Option<Timestamp>) -> Result<Vec<Tally>> {
        let mut sql = self.sql();
        let since = sql.bind(since.map(SystemTime::from));
        // The pattern only spares the other entries from being parsed.
        let text = format!(
            r#"select (entry #>> '{{actor,principal}}')::uuid as reviewer, m.author,
                      count(*) filter (where entry ->> 'type' = 'memory.approved') as approved,
                      count(*) filter (where entry ->> 'type' = 'memory.rejected') as rejected
               from (select event::jsonb as entry from journal
                     where tenant = $1 and event ~ '"memory[.](approved|rejected)"' offset 0) verdicts, {}
               where entry ->> 'type' in ('memory.approved', 'memory.rejected')
                 and ({since} is null or (entry ->> 'at')::timestamptz >= {since})
               group by 1, 2"#,
            memory_at("(entry #>> '{data,memory}')::uuid"),
        );
        let tally = |row| Tally {
            reviewer: rows::id(row, "reviewer"),
            author: rows::id(row, "author"),
            approved: rows::count(row, "approved"),
            rejected: rows::count(row, "rejected"),
        };
        Ok(self.query(sql.text(text)).await?.iter().map(tally).collect())
    }
}
