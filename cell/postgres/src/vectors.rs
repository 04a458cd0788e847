//! The indexer's store.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use oml_app::{
    Error, Result,
    ports::{Facts, Files, Unembedded, VectorStore, WrappedKeys},
};
use oml_domain::{FileId, TenantId, recall::Spot};

use tokio::sync::Notify;
use tokio_postgres::Row;

use crate::{
    connection::{Conn, Database, Pool},
    index::{NEXT_VERSION, VERSION, rows_of},
    rows, schema,
};

/// How long a lost notification can delay a vector.
const POLL: Duration = Duration::from_secs(1);

pub struct PostgresVectors {
    pool: Pool,
    notified: Arc<Notify>,
}

impl PostgresVectors {
    /// Connects, checks the role and the schema, and makes this embedder the cell's. An indexer with another finds no more work.
    pub async fn open(url: &str, embedder: &str) -> Result<Self> {
        let notified = Arc::new(Notify::new());
        let pool = Pool::new(Database::new(url)?, 1, Some(notified.clone()))?;
        schema::check(&pool.unfenced().await?).await?;
        let space = schema::enter_space(&pool.unfenced().await?, embedder, true).await?;
        Ok(Self { pool: pool.in_space(space), notified })
    }
}

#[async_trait]
impl VectorStore for PostgresVectors {
    async fn waiting(&self) -> Result<Vec<TenantId>> {
        let conn = self.pool.unfenced().await?;
        // Hops from one tenant to the next, however many passages each has waiting.
        let text = format!(
            "with recursive waiting (space, tenant) as (
               select id, $1 from vector_spaces where id <> {0} and {0} = (select id from vector_spaces order by chosen_at desc limit 1)
               union all
               select w.space, (
                 select p.tenant from passages p where p.space >= 0 and p.space = w.space and p.tenant > w.tenant order by p.tenant limit 1
               ) from waiting w where w.tenant is not null
             )
             select distinct tenant from waiting where tenant > $1",
            conn.space
        );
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
               select *, doc is distinct from lag(doc) over (order by doc, passage) as first
               from (select doc, passage, attachment, place from {} limit {limit}) p
             ) p
             cross join lateral (select memory from documents where doc = p.doc and tenant = $1 limit 1) d
             left join lateral (select * from contents where p.first and tenant = $1 and memory = d.memory limit 1) c on true
             order by p.doc, p.passage",
            conn.unembedded(&format!("order by doc, passage limit {limit}"))
        );
        let rows = conn.query(sql.text(text)).await?;
        let memory = |passages: &[Row]| {
            let memory = rows::id(&passages[0], "memory");
            let content = rows::content(&passages[0])
                .ok_or_else(|| Error::broken(format_args!("memory {memory} has no content")))?;
            Ok(Unembedded {
                memory,
                content,
                passages: passages.iter().filter_map(|row| Some((rows::spot(row), rows::place(row)?))).collect(),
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
        let mut conn = self.pool.get(tenant).await?;
        // A tenant that is being rebuilt holds its edition for long, and must not hold up the others.
        if conn.begin("begin; set local lock_timeout = '2s'", conn.sql().text(NEXT_VERSION)).await?.is_empty() {
            // It was rebuilt or has left, and what still lacks a vector comes round again.
            return conn.end_transaction().await;
        }
        conn.fill_vectors(vectors).await?;
        conn.end_transaction().await
    }
}

impl Conn {
    /// The tenant's passages `p` that have no vector of this process's embedder, those with none at all first. `rest`
    /// follows the look-up in each other space.
    pub fn unembedded(&self, rest: &str) -> String {
        format!(
            "(select id from vector_spaces where id <> {} order by id) s,
             lateral (select * from passages where space >= 0 and space = s.id and tenant = $1 {rest}) p",
            self.space
        )
    }

    /// The version must have been raised in this transaction.
    pub async fn fill_vectors(&self, vectors: &[(Spot, Vec<f32>)]) -> Result<()> {
        let mut sql = self.sql();
        let (docs, passages) = (sql.each(vectors, |(spot, _)| spot.doc), sql.each(vectors, |(spot, _)| spot.passage));
        // One array of all their parts, for the reason that `packed::VECTOR` gives. They are of one embedder, and so one width.
        let (space, width) =
            (sql.bind(self.space), sql.bind(vectors.first().map_or(0, |(_, vector)| vector.len() as i32)));
        let parts = sql.each(vectors.iter().flat_map(|(_, vector)| vector), |part| *part);
        let text = format!(
            "with changed as (update documents set version = {VERSION} where {})
             update passages set space = {space}, embedding = new.vector from (
               select p.ctid as at, ({parts})[(u.n - 1) * {width} + 1 : u.n * {width}]::halfvec as vector
               from unnest({docs}, {passages}) with ordinality u (doc, passage, n),
               lateral (select ctid from passages where doc = u.doc and tenant = $1 and passage = u.passage limit 1) p offset 0
             ) new where passages.ctid = new.at",
            rows_of("documents", docs)
        );
        self.execute(sql.text(text)).await
    }
}
