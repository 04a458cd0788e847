//! Taking in what a move carries as it is: side state and vectors.

use async_trait::async_trait;
use base64::prelude::*;
use oml_api::internal::parcels::{Rows, Vector};
use oml_app::{Error, Result, ports::Arrival};
use oml_domain::{FileId, recall::Spot};

use crate::{connection::Conn, index::NEXT_VERSION, tables::Carried};

#[async_trait]
impl Arrival for Conn {
    async fn put_rows(&self, Rows { table, ids, rows }: &Rows) -> Result<Vec<(FileId, bool)>> {
        let (Carried { table, id, .. }, mut sql) = (Carried::named(table)?, self.sql());
        let text = format!("select from discard('{table}', '{id}', {})", sql.bind(ids.clone()));
        self.execute(sql.text(text)).await?;
        let mut sql = self.sql();
        // Two pages can each hold a lease of one memory. The later lease is among the changes too.
        let text = format!(
            "insert into {table} select (whole).* from (select unnest({})::{table} as whole offset 0) u on conflict do nothing",
            sql.each(rows, String::as_str)
        );
        self.execute(sql.text(text)).await?;
        if table != "files" {
            return Ok(Vec::new());
        }
        let look_up = "select u.key, exists (select from files where id = u.key and tenant = $1 and uploader is not null and not doomed)";
        let files = self.each_key(ids.clone(), look_up).await?;
        Ok(files.iter().map(|row| (row.get::<_, uuid::Uuid>(0).into(), row.get(1))).collect())
    }

    async fn put_vectors(&self, vectors: &[Vector]) -> Result<()> {
        let read = |&Vector { doc, passage, ref halves }: &Vector| {
            let bytes = BASE64_STANDARD.decode(halves).map_err(Error::broken)?;
            let halves = bytes.as_chunks().0.iter().copied().map(half::f16::from_le_bytes);
            Ok((Spot { doc, passage }, halves.map(f32::from).collect()))
        };
        self.execute(self.sql().text(NEXT_VERSION)).await?;
        self.fill_vectors(&vectors.iter().map(read).collect::<Result<Vec<_>>>()?).await
    }
}
