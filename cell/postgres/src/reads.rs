//! The read log.

use async_trait::async_trait;
use oml_app::{
    Result,
    ports::{Read, ReadLog},
};

use crate::connection::Conn;

#[async_trait]
impl ReadLog for Conn {
    async fn log(&self, read: &Read) -> Result<()> {
        let (path, mut sql) = (serde_json::to_value(read.path)?, self.sql());
        let (id, at, key, principal) =
            (sql.bind(read.id), sql.time(read.at), sql.bind(read.key.uuid()), sql.bind(read.principal.uuid()));
        let (path, memories) = (sql.bind(path.as_str()), sql.each(&read.memories, |id| id.uuid()));
        self.execute(
            sql.text(format!("insert into reads values ($1, {id}, {at}, {key}, {principal}, {path}, {memories})")),
        )
        .await
    }
}
