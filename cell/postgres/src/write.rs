//! Storing a transaction's batch. Columns are given in the order of their table.

use std::time::SystemTime;

use async_trait::async_trait;
use futures::future::try_join_all;
use oml_app::{
    Result,
    ports::{Batch, Head, Reviews, Transaction},
};
use oml_domain::Memory;

use crate::{
    connection::{Conn, PASSAGES_CHANNEL},
    sql::{Slot, Sql, literal, zip},
};

impl Conn {
    /// A statement that inserts a row for each item, if there are any.
    fn insert<'a, T, const N: usize>(
        &self,
        table: &str,
        items: &'a [T],
        columns: impl FnOnce(&mut Sql<'a>, &'a [T]) -> [Slot; N],
        rest: &str,
    ) -> Option<Sql<'a>> {
        items.first()?;
        let mut sql = self.sql();
        let columns = zip(columns(&mut sql, items), "");
        Some(sql.text(format!("insert into {table} select $1, {columns} {rest}")))
    }

    /// Appends to the journal, moves the head, and leaves the outbox row.
    fn append<'a>(&self, head: &'a Head, batch: &'a Batch) -> Option<Sql<'a>> {
        let (entries, mut sql) = (&batch.entries, self.sql());
        let (first, seq, hash) = (sql.bind(entries.first()?.seq), sql.bind(head.seq), sql.bind(&head.hash.0[..]));
        let (at, directory_seq) = (sql.time(head.at), sql.bind(head.directory_seq));
        let columns = [
            sql.each(entries, |e| e.seq),
            sql.each(entries, |e| e.event.as_str()),
            sql.each(entries, |e| &e.signature[..]),
        ];
        Some(sql.text(format!(
            "with appended as (insert into journal select $1, {}), sent as (insert into outbox values ($1, {first}, {seq}))
             update heads set (seq, hash, at, directory_seq) = ({seq}, {hash}, {at}, {directory_seq}) where tenant = $1",
            zip(columns, "")
        )))
    }

    fn put_memories<'a>(&self, memories: &'a [Memory]) -> Result<Option<Sql<'a>>> {
        if memories.is_empty() {
            return Ok(None);
        }
        let mut sql = self.sql();
        let columns = [
            sql.each(memories, |m| m.id.uuid()),
            sql.each(memories, |m| m.written.seq),
            sql.each(memories, |m| m.workarea.as_str()),
            sql.each(memories, |m| m.state.as_str()),
            sql.each(memories, |m| m.fence().0),
            sql.each(memories, |m| m.origin.author.principal.uuid()),
            sql.each(memories, |m| m.held.seq),
            sql.each(memories, |m| m.shelf().is_some()),
            sql.each(memories, |m| m.origin.supersedes.map(|id| id.uuid())),
        ];
        let parents = sql.each(memories, |m| literal(m.parents()));
        let records = sql.bind(memories.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?);
        Ok(Some(sql.text(format!(
            "insert into memories select $1, {}, unnest({parents})::uuid[], unnest({records})
             on conflict (id, tenant) do update set (workarea, state, fence, held_seq, shelved, parents, record) =
               (excluded.workarea, excluded.state, excluded.fence, excluded.held_seq, excluded.shelved, excluded.parents, excluded.record)",
            zip(columns, "")
        ))))
    }
}

#[async_trait]
impl Transaction for Conn {
    async fn write(&mut self, head: &Head, batch: Batch) -> Result<()> {
        let listings =
            batch.listings.iter().map(|(seq, listing)| Ok((listing.id(), *seq, serde_json::to_string(listing)?)));
        let listings: Vec<_> = listings.collect::<Result<_>>()?;
        let statements = [
            self.append(head, &batch),
            self.put_memories(&batch.memories)?,
            self.insert(
                "directory",
                &listings,
                |sql, all| [sql.each(all, |l| l.0.as_str()), sql.each(all, |l| l.1), sql.each(all, |l| l.2.as_str())],
                "on conflict (id, tenant) do update set seq = excluded.seq, record = excluded.record",
            ),
            self.insert(
                "contents",
                &batch.contents,
                |sql, all| [sql.each(all, |c| c.0.uuid()), sql.each(all, |c| &c.1.wrapped_key[..]), sql.each(all, |c| &c.1.sealed[..])],
                "",
            ),
            self.insert(
                "labels",
                &batch.contents,
                |sql, all| [sql.each(all, |c| c.0.uuid()), sql.each(all, |c| c.2.subject.0), sql.each(all, |c| c.2.fingerprint), sql.each(all, |c| c.2.chain)],
                "",
            ),
            self.insert(
                "notes",
                &batch.notes,
                |sql, all| [sql.each(all, |n| n.memory.uuid()), sql.each(all, |n| n.seq), sql.each(all, |n| &n.sealed[..])],
                "",
            ),
            self.insert("names", &batch.names, |sql, all| [sql.each(all, |n| n.id), sql.each(all, |n| n.seq), sql.each(all, |n| &n.sealed[..])], ""),
            self.insert(
                "replays",
                &batch.replays,
                |sql, all| [sql.each(all, |r| r.id), sql.each(all, |r| r.request), sql.each(all, |r| SystemTime::from(r.at)), sql.each(all, |r| r.receipts.as_str())],
                "on conflict (id, tenant) do update set request = excluded.request, at = excluded.at, receipts = excluded.receipts",
            ),
        ];
        let index = async {
            self.unshelve(&batch.unshelved).await?;
            self.end_service(&batch.ended).await?;
            self.shelve(&batch.shelved).await
        };
        let rows = try_join_all(statements.into_iter().flatten().map(|sql| self.execute(sql)));
        tokio::try_join!(rows, index, self.close(&batch.used_serves))?;
        self.has_new_passages |= !batch.shelved.is_empty();
        Ok(())
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        self.end_transaction().await?;
        // After the commit, not in it: a notification takes a lock that would put all tenants' flushes in one line.
        if self.has_new_passages
            && let Err(error) =
                self.execute(self.sql().text(format!("select pg_notify('{PASSAGES_CHANNEL}', '')"))).await
        {
            tracing::debug!(%error, "the indexer was not told of new passages, and will find them on its own");
        }
        Ok(())
    }
}
