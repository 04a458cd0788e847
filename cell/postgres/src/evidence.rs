//! Anchors of the read log, the journal's tree, and what an export walks over.

use async_trait::async_trait;
use oml_api::{bundle::LoggedRead, merkle::Subtree};
use oml_app::{
    Result,
    ports::{Evidence, Extent, Row},
};
use oml_domain::{Digest, Permit, ProposalId, ReadId, Seq, Timestamp, can};

use crate::{
    connection::Conn,
    rows::{self, With, memory_at},
    sql::Sql,
};

/// How many reads one statement looks through, so that none runs long.
const READS_AT_ONCE: usize = 5000;

fn read(row: &tokio_postgres::Row) -> LoggedRead {
    LoggedRead {
        id: rows::id(row, "id"),
        at: rows::time(row, "at"),
        key: rows::id(row, "key"),
        principal: rows::id(row, "principal"),
        path: row.get("path"),
        memories: rows::ids(row, "memories"),
    }
}

/// The condition that the read `r` gave out a memory of the extent.
fn touches<'a>(sql: &mut Sql<'a>, extent: &'a Extent) -> String {
    let any = |condition| format!("exists (select from unnest(r.memories) u (id) where {condition})");
    match extent {
        Extent::Tenant => "true".to_owned(),
        Extent::Memory(id) => format!("{} = any(r.memories)", sql.bind(id.uuid())),
        Extent::Workareas(names) => {
            any(format!("(select workarea from memories where id = u.id and tenant = $1) = any({})", sql.names(names)))
        }
        Extent::Subject(subject) => {
            any(format!("(select subject from labels where memory = u.id and tenant = $1) = {}", sql.bind(subject.0)))
        }
    }
}

#[async_trait]
impl Evidence for Conn {
    async fn unanchored(&self, limit: usize) -> Result<Vec<LoggedRead>> {
        let mut sql = self.sql();
        let text =
            format!("select * from reads where anchor is null and tenant = $1 order by id limit {}", sql.count(limit));
        Ok(self.query(sql.text(text)).await?.iter().map(read).collect())
    }

    async fn mark_anchored(&self, reads: &[ReadId], anchor: Seq) -> Result<()> {
        let mut sql = self.sql();
        let (ids, anchor) = (sql.each(reads, |id| id.uuid()), sql.bind(anchor));
        let text =
            format!("update reads set anchor = {anchor} where anchor is null and tenant = $1 and id = any({ids})");
        self.execute(sql.text(text)).await
    }

    async fn drop_oldest_reads(&self, before: Timestamp) -> Result<bool> {
        let mut sql = self.sql();
        let text = format!(
            "with oldest as (select anchor from reads where anchor is not null and tenant = $1 order by anchor limit 1),
             gone as (
               delete from reads where tenant = $1 and anchor = (select anchor from oldest) and not exists (
                 select from reads where tenant = $1 and anchor = (select anchor from oldest) and at >= {}
               ) returning 1
             ) select count(*) from gone",
            sql.time(before)
        );
        Ok(rows::count(&self.query_one(sql.text(text)).await?, "count") > 0)
    }

    async fn anchors(&self, extent: &Extent, after: Seq, until: Seq) -> Result<Vec<(Seq, bool)>> {
        let mut sql = self.sql();
        let (touches, after, until) = (touches(&mut sql, extent), sql.bind(after), sql.bind(until));
        // The limit can cut the last anchor's reads short, so that one is never ruled out.
        let text = format!(
            "select anchor, bool_or({touches}) or anchor = max(anchor) over () as touches from (
               select anchor, memories from reads where tenant = $1 and anchor > {after} and anchor <= {until}
               order by anchor limit {READS_AT_ONCE}
             ) r group by anchor order by anchor"
        );
        Ok(self.query(sql.text(text)).await?.iter().map(|row| (row.get("anchor"), row.get("touches"))).collect())
    }

    async fn anchored(&self, _: &Permit<can::Audit>, extent: &Extent, anchor: Seq) -> Result<Vec<(LoggedRead, bool)>> {
        let mut sql = self.sql();
        let (touches, anchor) = (touches(&mut sql, extent), sql.bind(anchor));
        let text = format!(
            "select r.*, {touches} as touches from (select * from reads where tenant = $1 and anchor = {anchor} offset 0) r order by id"
        );
        Ok(self.query(sql.text(text)).await?.iter().map(|row| (read(row), row.get("touches"))).collect())
    }

    async fn subtree_count(&self, level: u32) -> Result<u64> {
        let mut sql = self.sql();
        let text = format!(
            "select coalesce((select number + 1 from subtrees where tenant = $1 and level = {} order by number desc limit 1), 0) as count",
            sql.bind(level.cast_signed())
        );
        Ok(rows::count(&self.query_one(sql.text(text)).await?, "count"))
    }

    async fn subtrees(&self, wanted: &[Subtree]) -> Result<Vec<(Subtree, Digest)>> {
        let mut sql = self.sql();
        let (levels, numbers) =
            (sql.each(wanted, |at| at.level.cast_signed()), sql.each(wanted, |at| at.number.cast_signed()));
        let text = format!(
            "select s.* from unnest({levels}, {numbers}) u (level, number),
             lateral (select * from subtrees where tenant = $1 and level = u.level and number = u.number limit 1) s"
        );
        let subtree = |row: &tokio_postgres::Row| {
            let at = Subtree { level: row.get::<_, i32>("level").unsigned_abs(), number: rows::count(row, "number") };
            Ok((at, rows::digest(row, "hash")?))
        };
        self.query(sql.text(text)).await?.iter().map(subtree).collect()
    }

    async fn keep_subtrees(&self, subtrees: &[(Subtree, Digest)]) -> Result<()> {
        let mut sql = self.sql();
        let levels = sql.each(subtrees, |(at, _)| at.level.cast_signed());
        let numbers = sql.each(subtrees, |(at, _)| at.number.cast_signed());
        let hashes = sql.each(subtrees, |(_, hash)| &hash.0[..]);
        let text = format!(
            "insert into subtrees select $1, * from unnest({levels}, {numbers}, {hashes}) on conflict do nothing"
        );
        self.execute(sql.text(text)).await
    }

    async fn in_extent(&self, _: &Permit<can::Audit>, extent: &Extent, after: Seq, limit: usize) -> Result<Vec<Row>> {
        let mut sql = self.sql();
        let among = match extent {
            Extent::Tenant => "memories m where m.tenant = $1 and m.seq > 0".to_owned(),
            Extent::Memory(id) => format!("{} where true", memory_at(&sql.bind(id.uuid()).to_string())),
            Extent::Workareas(names) => {
                format!("memories m where m.tenant = $1 and m.seq > 0 and m.workarea || '' = any({})", sql.names(names))
            }
            Extent::Subject(subject) => format!(
                "(select memory from labels where subject <> 0 and subject = {} and tenant = $1 offset 0) s, {} where true",
                sql.bind(subject.0),
                memory_at("s.memory")
            ),
        };
        let (after, limit) = (sql.bind(after), sql.count(limit));
        let from = format!("(select m.* from {among} and m.seq > {after} order by m.seq limit {limit}) m");
        self.select_memories(sql, With::Content, &from, "order by m.seq").await
    }

    async fn open_disclosures(&self) -> Result<Vec<ProposalId>> {
        let found = self.query(self.sql().text("select proposal from disclosures where tenant = $1")).await?;
        Ok(found.iter().map(|row| rows::id(row, "proposal")).collect())
    }

    async fn open_disclosure(&self, proposal: ProposalId) -> Result<()> {
        let mut sql = self.sql();
        let text = format!("insert into disclosures values ($1, {})", sql.bind(proposal.uuid()));
        self.execute(sql.text(text)).await
    }

    async fn close_disclosure(&self, proposal: ProposalId) -> Result<()> {
        let mut sql = self.sql();
        let text = format!("delete from disclosures where tenant = $1 and proposal = {}", sql.bind(proposal.uuid()));
        self.execute(sql.text(text)).await
    }
}
