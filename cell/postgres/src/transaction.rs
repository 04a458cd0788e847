//! What is done under the head's lock.

use std::collections::HashSet;

use async_trait::async_trait;
use futures::future::try_join_all;
use oml_app::{
    Result,
    ports::{Batch, Head, Reviews, Transaction, Wrapped, WrappedKeys},
};
use oml_domain::{Blind, PrincipalId, Timestamp, tenure::Tenure};
use uuid::Uuid;

use crate::{
    connection::{Conn, PASSAGES_CHANNEL},
    tables::{Class, OnErasure, TABLES},
};

/// The table, the id and the column of a sort of wrapped record.
fn place(what: Wrapped) -> (&'static str, &'static str, &'static str) {
    match what {
        Wrapped::DataKey => ("contents", "memory", "wrapped_key"),
        Wrapped::FileKey => ("files", "id", "wrapped_key"),
        Wrapped::Name => ("names", "id", "sealed"),
        Wrapped::Aside => ("asides", "id", "sealed"),
    }
}

impl Conn {
    /// Deletes the erased memories' keys and content, and dooms the files that only they cited.
    async fn destroy(&self, head: &Head, batch: &Batch) -> Result<()> {
        if batch.destroyed.is_empty() {
            return Ok(());
        }
        // A tenant that is arriving gets the changes to its side state from the source.
        let is_arriving = head.tenure == Tenure::Arriving;
        let tables = TABLES.iter().filter(|(_, class, _)| !is_arriving || *class == Class::Index);
        let deletions = tables.filter(|(.., fate)| *fate == OnErasure::Deleted).map(|(table, ..)| {
            let mut sql = self.sql();
            let ids = sql.each(&batch.destroyed, |id| id.uuid());
            let rows = format!("select t.ctid from unnest({ids}) u (id), lateral (select ctid from {table} where tenant = $1 and memory = u.id offset 0) t");
            self.execute(sql.text(format!("delete from {table} where ctid = any(array({rows}))")))
        });
        try_join_all(deletions).await?;
        if is_arriving {
            return Ok(());
        }
        let destroyed: HashSet<_> = batch.destroyed.iter().collect();
        let erased = batch.memories.iter().filter(|memory| destroyed.contains(&memory.id));
        self.doom_orphans(erased.flat_map(|memory| &memory.origin.files).map(|citation| citation.file.uuid()).collect())
            .await
    }

    /// An erased memory cites nothing. This is part of the projection, so a replay does it too.
    async fn uncite(&self, batch: &Batch) -> Result<()> {
        let erased = batch.memories.iter().filter(|memory| memory.state == oml_domain::MemoryState::Erased);
        let cited: Vec<_> = erased
            .flat_map(|memory| memory.origin.files.iter().map(|citation| (citation.file, memory.written.seq)))
            .collect();
        if cited.is_empty() {
            return Ok(());
        }
        let mut sql = self.sql();
        let (files, seqs) = (sql.each(&cited, |(file, _)| file.uuid()), sql.each(&cited, |(_, seq)| *seq));
        let rows = format!(
            "select c.ctid from unnest({files}, {seqs}) u (file, seq),
             lateral (select ctid from citations where tenant = $1 and file = u.file and seq = u.seq offset 0) c"
        );
        self.execute(sql.text(format!("delete from citations where ctid = any(array({rows}))"))).await
    }
}

#[async_trait]
impl Transaction for Conn {
    async fn write(&mut self, head: &Head, batch: Batch) -> Result<()> {
        let rows = try_join_all(self.statements(head, &batch)?.into_iter().map(|sql| self.execute(sql)));
        let index = self.change_index(&batch);
        tokio::try_join!(
            rows,
            index,
            self.close(&batch.used_serves),
            self.dismiss(&batch.dismissed),
            self.uncite(&batch)
        )?;
        self.destroy(head, &batch).await?;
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

    async fn close_uploads(&self, before: Timestamp) -> Result<()> {
        self.close_uploads_before(before).await
    }

    async fn doom_uploads(
        &self,
        subject: Option<Blind>,
        uploader: Option<PrincipalId>,
        before: Timestamp,
    ) -> Result<()> {
        let mut sql = self.sql();
        let (subject, uploader) =
            (sql.bind(subject.map(|subject| subject.0)), sql.bind(uploader.map(PrincipalId::uuid)));
        let condition = format!(
            "f.open and f.created_at <= {} and (f.subject = {subject} or f.uploader = {uploader})",
            sql.time(before)
        );
        self.doom(sql, &condition).await
    }

    async fn clear_derived(&self) -> Result<()> {
        for (table, ..) in
            TABLES.iter().filter(|(_, class, _)| matches!(class, Class::Projection | Class::Edition | Class::Index))
        {
            self.execute(self.sql().text(format!("delete from {table} where tenant = $1"))).await?;
        }
        Ok(())
    }

    async fn add_keys(&self, keys: &WrappedKeys) -> Result<()> {
        let mut sql = self.sql();
        let (generation, tenant_key, index_key) =
            (sql.bind(keys.generation), sql.bind(&keys.tenant_key[..]), sql.bind(&keys.index_key[..]));
        self.execute(sql.text(format!("insert into tenant_keys values ($1, {generation}, {tenant_key}, {index_key})")))
            .await
    }

    async fn wrapped(&self, what: Wrapped, after: Uuid, limit: usize) -> Result<Vec<(Uuid, Vec<u8>)>> {
        let ((table, id, column), mut sql) = (place(what), self.sql());
        let (after, limit) = (sql.bind(after), sql.count(limit));
        let text = format!(
            "select {id}, {column} from {table} where tenant = $1 and {id} > {after} and {column} is not null order by 1 limit {limit}"
        );
        Ok(self.query(sql.text(text)).await?.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    async fn rewrap(&self, what: Wrapped, records: &[(Uuid, Vec<u8>)]) -> Result<()> {
        let ((table, id, column), mut sql) = (place(what), self.sql());
        let (ids, wrapped) = (sql.each(records, |record| record.0), sql.each(records, |record| &record.1[..]));
        let text = format!(
            "update {table} set {column} = new.wrapped from (
               select t.ctid as at, u.wrapped from unnest({ids}, {wrapped}) u (id, wrapped),
               lateral (select ctid from {table} where tenant = $1 and {id} = u.id offset 0) t offset 0
             ) new where {table}.ctid = new.at"
        );
        self.execute(sql.text(text)).await
    }

    async fn destroy_keys(&self, generation: i32) -> Result<()> {
        let mut sql = self.sql();
        let text = format!("delete from tenant_keys where tenant = $1 and generation <= {}", sql.bind(generation));
        self.execute(sql.text(text)).await
    }
}
