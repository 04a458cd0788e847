//! Uploads, and the files that memories cite.

use async_trait::async_trait;
use oml_app::{
    Result,
    ports::{Files, Upload},
};
use oml_domain::{Blind, FileId, Fingerprint, MemoryId, ReadScope, Timestamp};
use uuid::Uuid;

use crate::{
    connection::Conn,
    rows::{self, memory_at},
};

fn uuids(files: &[FileId]) -> Vec<Uuid> {
    files.iter().map(|file| file.uuid()).collect()
}

/// The condition that no memory cites the file `f`.
const UNCITED: &str = "not exists (select from citations c where c.tenant = $1 and c.file = f.id offset 0)";

impl Conn {
    /// Marks the uncited files `f` that meet a condition for deletion, and drops all that is known of them.
    pub async fn doom(&self, sql: crate::sql::Sql<'_>, condition: &str) -> Result<()> {
        self.execute(sql.text(format!(
            "with doomed as (
               update files f set (doomed, open, digest, subject, wrapped_key, sealed) = (true, false, null, 0, null, null)
               where f.tenant = $1 and {condition} and {UNCITED} returning id
             ) delete from extracts where tenant = $1 and file = any(array(select id from doomed))"
        )))
        .await
    }

    /// Dooms those of the files that nothing cites any more, and their uploaders' other uncited copies.
    pub async fn doom_orphans(&self, files: Vec<Uuid>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut sql = self.sql();
        let files = sql.bind(files);
        let twins = format!(
            "select twin.id from unnest({files}) u (id),
               lateral (select * from files f where f.id = u.id and f.tenant = $1 and {UNCITED} offset 0) f,
               lateral (select id from files where digest = f.digest and uploader = f.uploader and tenant = $1 offset 0) twin"
        );
        self.doom(sql, &format!("f.id = any(array({twins}))")).await
    }

    pub async fn close_uploads_before(&self, before: Timestamp) -> Result<()> {
        let stale = || {
            let mut sql = self.sql();
            let condition = format!("f.open and f.created_at < {}", sql.time(before));
            (sql, condition)
        };
        let (sql, condition) = stale();
        self.doom(sql, &condition).await?;
        let (sql, condition) = stale();
        self.execute(
            sql.text(format!(
                "update files f set open = false, wrapped_key = null where f.tenant = $1 and {condition}"
            )),
        )
        .await
    }
}

#[async_trait]
impl Files for Conn {
    async fn begin_upload(&self, file: FileId, now: Timestamp) -> Result<()> {
        let mut sql = self.sql();
        let (file, now) = (sql.bind(file.uuid()), sql.time(now));
        self.execute(sql.text(format!("insert into files (tenant, id, created_at) values ($1, {file}, {now})"))).await
    }

    async fn upload(&self, scope: &ReadScope, digest: Fingerprint) -> Result<Option<Upload>> {
        let mut sql = self.sql();
        let (blind, uploader, pin) =
            (sql.bind(digest), sql.bind(scope.principal.uuid()), sql.bind(scope.pin.unwrap_or(Blind::NONE).0));
        let text = format!(
            "select * from files where digest = {blind} and tenant = $1 and uploader = {uploader} and subject in (0, {pin})
               and wrapped_key is not null order by created_at desc limit 1"
        );
        Ok(self.query(sql.text(text)).await?.first().map(|row| Upload {
            file: rows::id(row, "id"),
            uploader: scope.principal,
            subject: Blind(row.get("subject")),
            digest,
            wrapped_key: row.get("wrapped_key"),
            sealed: row.get("sealed"),
        }))
    }

    async fn citable(&self, files: &[FileId]) -> Result<Vec<FileId>> {
        let rows = self
            .each_key(uuids(files), "select id from files where id = u.key and tenant = $1 and wrapped_key is not null")
            .await?;
        Ok(rows.iter().map(|row| rows::id(row, "id")).collect())
    }

    async fn citer(&self, scope: &ReadScope, digest: Fingerprint) -> Result<Option<(MemoryId, Vec<u8>)>> {
        let mut sql = self.sql();
        let (digest, workareas, author) =
            (sql.bind(digest), sql.names(&scope.workareas), sql.bind(scope.principal.uuid()));
        let text = format!(
            "select m.id, f.sealed from files f, lateral (select memory from citations where tenant = $1 and file = f.id offset 0) c, {}
             where f.digest = {digest} and f.tenant = $1 and m.workarea = any({workareas}) and {} and (m.shelved or m.author = {author})
             limit 1",
            memory_at("c.memory"),
            sql.memory_within(scope),
        );
        Ok(self.query(sql.text(text)).await?.first().map(|row| (rows::id(row, "id"), row.get("sealed"))))
    }

    async fn extracts(&self, files: &[FileId]) -> Result<Vec<(FileId, Vec<u8>)>> {
        let rows =
            self.each_key(uuids(files), "select file, sealed from extracts where tenant = $1 and file = u.key").await?;
        Ok(rows.iter().map(|row| (rows::id(row, "file"), row.get("sealed"))).collect())
    }

    async fn has_stale_uploads(&self, before: Timestamp) -> Result<bool> {
        let mut sql = self.sql();
        let text =
            format!("select from files where open and tenant = $1 and created_at < {} limit 1", sql.time(before));
        Ok(!self.query(sql.text(text)).await?.is_empty())
    }

    async fn doomed(&self) -> Result<Vec<FileId>> {
        let rows = self.query(self.sql().text("select id from files where doomed and tenant = $1")).await?;
        Ok(rows.iter().map(|row| rows::id(row, "id")).collect())
    }

    async fn forget(&self, files: &[FileId]) -> Result<()> {
        let mut sql = self.sql();
        let text = format!("delete from files where doomed and tenant = $1 and id = any({})", sql.bind(uuids(files)));
        self.execute(sql.text(text)).await
    }
}
