//! The server's store.

use async_trait::async_trait;
use oml_app::{
    Result,
    ports::{Connection, Departure, Head, Store, Transaction, WrappedKeys},
};
use oml_domain::{Epoch, TenantId};

use crate::{
    connection::{Conn, Database, Pool, UNHURRIED},
    rows::{self, INCARNATION},
    schema,
};

pub struct PostgresStore {
    pub(crate) reads: Pool,
    /// Apart from the reads, so that writers who wait for a head cannot take every connection.
    pub(crate) writes: Pool,
}

impl PostgresStore {
    /// Connects, and checks the role and the schema.
    pub async fn open(url: &str, connections: usize) -> Result<Self> {
        let (database, writers) = (Database::new(url)?, connections.div_ceil(3));
        let reads = Pool::new(database.clone(), connections.saturating_sub(writers).max(1), None)?;
        schema::check(&reads.unfenced().await?).await?;
        Ok(Self { reads, writes: Pool::new(database, writers.max(1), None)? })
    }

    /// The same store, for a server that reads this embedder's vectors and no other's.
    pub async fn embedded_by(self, embedder: &str) -> Result<Self> {
        let space = schema::enter_space(&self.reads.unfenced().await?, embedder, false).await?;
        Ok(Self { reads: self.reads.in_space(space), writes: self.writes.in_space(space) })
    }
}

impl Connection for Conn {}

#[async_trait]
impl Store for PostgresStore {
    async fn connect(&self, tenant: TenantId) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.reads.get(tenant).await?))
    }

    async fn begin(&self, tenant: TenantId) -> Result<(Box<dyn Transaction>, Option<Head>)> {
        let mut conn = self.writes.get(tenant).await?;
        let lock = conn.sql().text(format!("{} for no key update", rows::HEAD));
        let head = conn.begin("begin", lock).await?.first().map(rows::head).transpose()?;
        Ok((Box::new(conn), head))
    }

    async fn snapshot(&self, tenant: TenantId) -> Result<(Box<dyn Departure>, Option<Head>)> {
        let mut conn = self.reads.get(tenant).await?;
        let (how, head) =
            (format!("begin isolation level repeatable read read only; {UNHURRIED}"), conn.sql().text(rows::HEAD));
        let head = conn.begin(&how, head).await?.first().map(rows::head).transpose()?;
        Ok((Box::new(conn), head))
    }

    async fn enrol(&self, tenant: TenantId) -> Result<()> {
        let conn = self.writes.get(tenant).await?;
        conn.execute(conn.sql().text(
            "with head as (
                 insert into heads (tenant, epoch, tenure, key_generation) values ($1, 0, 'gone', 0) on conflict do nothing returning tenant
             )
             insert into tenants select tenant from head",
        ))
        .await
    }

    fn schema(&self) -> i32 {
        schema::version()
    }

    async fn found(&self, tenant: TenantId, epoch: Epoch, keys: &WrappedKeys) -> Result<()> {
        let conn = self.writes.get(tenant).await?;
        let mut sql = conn.sql();
        let (epoch, generation) = (sql.bind(epoch), sql.bind(keys.generation));
        let (tenant_key, index_key) = (sql.bind(&keys.tenant_key[..]), sql.bind(&keys.index_key[..]));
        conn.execute(sql.text(format!(
            "with head as (
               insert into heads (tenant, epoch, tenure, key_generation, vouched)
                 values ($1, {epoch}, 'serving', {generation}, {INCARNATION}) on conflict do nothing returning tenant
             ), listed as (insert into tenants select tenant from head)
             insert into tenant_keys select tenant, {generation}, {tenant_key}, {index_key} from head"
        )))
        .await
    }
}
