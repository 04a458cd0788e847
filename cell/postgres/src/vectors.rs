//! The indexer's store.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use oml_app::{
    Error, Result,
    ports::{Facts, Files, Unembedded, VectorStore, WrappedKeys},
};
use oml_domain::{FileId, TenantId, recall::Spot};
use pgvector::HalfVector;
use tokio::sync::Notify;
use tokio_postgres::Row;

use crate::{
    connection::{Conn, Database, Pool},
    rows, schema,
    search::{half, spot},
};

/// How long a lost notification can delay a vector.
const POLL: Duration = Duration::from_secs(1);

pub struct PostgresVectors {
    pool: Pool,
    notified: Arc<Notify>,
}

impl PostgresVectors {
    /// Connects, and checks the role, the schema and the vector space.
    pub async fn open(url: &str, embedder: &str) -> Result<Self> {
        let notified = Arc::new(Notify::new());
        let pool = Pool::new(Database::new(url)?, 1, Some(notified.clone()))?;
        schema::check(&pool.unfenced().await?).await?;
        schema::check_space(&pool.unfenced().await?, embedder).await?;
        Ok(Self { pool, notified })
    }
}

#[async_trait]
impl VectorStore for PostgresVectors {
    async fn waiting(&self) -> Result<Vec<TenantId>> {
        let conn = self.pool.unfenced().await?;
        // Hops from one tenant to the next, however many passages each has waiting.
        let text = "with recursive waiting (tenant) as (
              select $1 union all
              select (select p.tenant from passages p where p.embedding is null and p.tenant > w.tenant order by p.tenant limit 1)
              from waiting w where w.tenant is not null
            ) select tenant from waiting where tenant > $1";
        Ok(conn.query(conn.sql().text(text)).await?.iter().map(|row| rows::id(row, "tenant")).collect())
    }

    async fn changed(&self) {
        drop(tokio::time::timeout(POLL, self.notified.notified()).await);
    }

    async fn unembedded(&self, tenant: TenantId, limit: usize) -> Result<(i32, Vec<Unembedded>)> {
        let conn = self.pool.get(tenant).await?;
        let mut sql = conn.sql();
        let limit = sql.count(limit);
        // A memory's content comes with the first of its passages only.
        let text = format!(
            "select p.*, d.memory, c.wrapped_key, c.sealed, (select max(generation) from tenant_keys where tenant = $1) as generation
             from (
               select doc, passage, attachment, span_start, span_end, doc is distinct from lag(doc) over (order by doc, passage) as first
               from passages where embedding is null and tenant = $1 order by doc, passage limit {limit}
             ) p
             cross join lateral (select memory from documents where tenant = $1 and doc = p.doc limit 1) d
             left join lateral (select * from contents where p.first and tenant = $1 and memory = d.memory limit 1) c on true
             order by p.doc, p.passage"
        );
        let rows = conn.query(sql.text(text)).await?;
        let memory = |passages: &[Row]| {
            let memory = rows::id(&passages[0], "memory");
            let content = rows::content(&passages[0])
                .ok_or_else(|| Error::broken(format_args!("memory {memory} has no content")))?;
            Ok(Unembedded {
                memory,
                content,
                passages: passages.iter().map(|row| (spot(row), rows::place(row))).collect(),
            })
        };
        let memories = rows.chunk_by(|_, next| !next.get::<_, bool>("first")).map(memory).collect::<Result<_>>()?;
        Ok((rows.first().map_or(0, |row| row.get("generation")), memories))
    }

    async fn wrapped_keys(&self, tenant: TenantId) -> Result<Vec<WrappedKeys>> {
        self.pool.get(tenant).await?.wrapped_keys().await
    }

    async fn extract(&self, tenant: TenantId, file: FileId) -> Result<Option<Vec<u8>>> {
        Ok(self.pool.get(tenant).await?.extracts(&[file]).await?.pop().map(|(_, sealed)| sealed))
    }

    async fn put(&self, tenant: TenantId, vectors: &[(Spot, Vec<f32>)]) -> Result<()> {
        let vectors = vectors.iter().map(|(spot, vector)| (*spot, half(vector))).collect();
        self.pool.get(tenant).await?.fill_vectors(vectors).await
    }
}

impl Conn {
    pub async fn fill_vectors(&self, vectors: Vec<(Spot, HalfVector)>) -> Result<()> {
        let mut sql = self.sql();
        let (docs, passages) = (sql.each(&vectors, |(spot, _)| spot.doc), sql.each(&vectors, |(spot, _)| spot.passage));
        let vectors = sql.each(vectors, |(_, vector)| vector);
        // It skips what the server is changing, so the two cannot deadlock. A skipped passage comes round again.
        let text = format!(
            "update passages set embedding = free.vector from (
               select p.ctid as at, u.vector from unnest({docs}, {passages}, {vectors}) u (doc, passage, vector), lateral (
                 select ctid from passages where embedding is null and tenant = $1 and doc = u.doc and passage = u.passage
                 for no key update skip locked
               ) p offset 0
             ) free where passages.ctid = free.at"
        );
        self.execute(sql.text(text)).await
    }
}
