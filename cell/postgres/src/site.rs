//! The database as a whole: its tenants, and its part in a failover.

use async_trait::async_trait;
use oml_api::internal::{Mark, RollEntry};
use oml_app::{
    Error, Result,
    ports::{SiteState, Sites},
};
use oml_domain::TenantId;

use crate::{PostgresStore, connection::fault, rows};

const ROLL_PAGE: usize = 2000;

#[async_trait]
impl Sites for PostgresStore {
    async fn site(&self) -> Result<SiteState> {
        let conn = self.reads.unfenced().await?;
        let row = conn.query_one(conn.sql().text("select *, pg_is_in_recovery() as standby from site")).await?;
        Ok(SiteState { standby: row.get("standby"), generation: row.get("generation"), lost: row.get("lost") })
    }

    async fn roll(&self, after: Option<TenantId>) -> Result<Vec<RollEntry>> {
        let conn = self.reads.unfenced().await?;
        let mut sql = conn.sql();
        let after = sql.bind(after.map(TenantId::uuid).unwrap_or_default());
        let entry = |row: &tokio_postgres::Row| {
            let head = Mark { seq: row.get("seq"), hash: rows::digest(row, "hash")? };
            Ok(RollEntry { tenant: rows::id(row, "tenant"), epoch: row.get("epoch"), tenure: rows::tenure(row)?, head })
        };
        conn.query(sql.text(format!("select * from roll({after}, {ROLL_PAGE})"))).await?.iter().map(entry).collect()
    }

    async fn promote(&self) -> Result<()> {
        let conn = self.writes.unfenced().await?;
        let promoted = conn.client().query_one("select pg_promote(true, 50)", &[]).await.map_err(fault)?.get(0);
        if promoted { Ok(()) } else { Err(Error::Unavailable("the standby is still replaying its log".to_owned())) }
    }

    async fn set_generation(&self, generation: i64, lost: bool) -> Result<()> {
        // Not from the pool of writers: on a site that has lost its synchronous standby, they all hang in their commits.
        let mut conn = self.reads.unfenced().await?;
        let mut sql = conn.sql();
        let (generation, lost) = (sql.bind(generation), sql.bind(lost));
        let text = format!(
            "update site set (generation, lost) = ({generation}, lost or {lost}) where generation < {generation}"
        );
        conn.begin("begin; set local synchronous_commit = local", sql.text(text)).await?;
        conn.end_transaction().await
    }
}
