//! What the lakewriter and the reconciler read, and the little that the lakewriter writes.

use std::time::Duration;

use async_trait::async_trait;
use oml_app::{
    Result,
    ports::{Facts, Head, JournalRow, LakeSource, Promoted, Whereabouts},
};
use oml_domain::{Fence, MemoryId, Seq, TenantId, lake::Span};
use tokio_postgres::Row;
use uuid::Uuid;

use crate::{PostgresStore, connection::Conn, rows};

/// `|| ''` keeps the planner off the indexes that start with the workarea.
const IS_REVIEWED: &str = "m.state || '' = 'promoted' and m.fence >= 0";
const SEALED: &str = "(select sealed from contents where tenant = $1 and memory = m.id limit 1) as sealed";

fn promoted(row: &Row) -> Promoted {
    Promoted { id: rows::id(row, "id"), seq: row.get("seq"), record: row.get("record"), sealed: row.get("sealed") }
}

impl Conn {
    /// The last entry that has left the outbox.
    pub async fn drained(&self) -> Result<Seq> {
        let text = "select coalesce((select min(first_seq) - 1 from outbox where tenant = $1), (select seq from heads where tenant = $1), 0)";
        Ok(self.query_one(self.sql().text(text)).await?.get(0))
    }
}

#[async_trait]
impl LakeSource for PostgresStore {
    async fn head(&self, tenant: TenantId) -> Result<Option<Head>> {
        self.reads.get(tenant).await?.head().await
    }

    async fn drained(&self, tenant: TenantId) -> Result<Seq> {
        self.reads.get(tenant).await?.drained().await
    }

    async fn lag(&self, tenant: TenantId) -> Result<Duration> {
        let conn = self.reads.get(tenant).await?;
        let text = "select greatest(extract(epoch from now() - at), 0)::bigint as seconds from outbox where tenant = $1 order by first_seq limit 1";
        Ok(Duration::from_secs(
            conn.query(conn.sql().text(text)).await?.first().map_or(0, |row| rows::count(row, "seconds")),
        ))
    }

    async fn entries(&self, tenant: TenantId, Span { first, last }: Span) -> Result<Vec<JournalRow>> {
        let conn = self.reads.get(tenant).await?;
        let mut sql = conn.sql();
        let (first, last) = (sql.bind(first), sql.bind(last));
        let text = format!(
            "select seq, event, signature from journal where tenant = $1 and seq between {first} and {last} order by seq"
        );
        Ok(conn.query(sql.text(text)).await?.iter().map(rows::entry).collect())
    }

    async fn promoted_in(&self, tenant: TenantId, Span { first, last }: Span) -> Result<Vec<Promoted>> {
        let conn = self.reads.get(tenant).await?;
        let mut sql = conn.sql();
        let (first, last) = (sql.bind(first), sql.bind(last));
        let text = format!(
            "select id, seq, record, {SEALED} from memories m
             where m.seq > 0 and m.tenant = $1 and m.seq between {first} and {last} and {IS_REVIEWED} order by m.seq"
        );
        Ok(conn.query(sql.text(text)).await?.iter().map(promoted).collect())
    }

    async fn promoted_of(&self, tenant: TenantId, ids: &[MemoryId]) -> Result<Vec<Promoted>> {
        let look_up = format!("select id, seq, record, {SEALED} from {} where {IS_REVIEWED}", rows::memory_at("u.key"));
        let rows = self.reads.get(tenant).await?.each_key(ids.iter().map(|id| id.uuid()).collect(), &look_up).await?;
        Ok(rows.iter().map(promoted).collect())
    }

    async fn whereabouts(&self, tenant: TenantId, ids: &[MemoryId]) -> Result<Vec<(MemoryId, Whereabouts)>> {
        let look_up = "select id, seq, workarea, fence from memories where id = u.key and tenant = $1";
        let rows = self.reads.get(tenant).await?.each_key(ids.iter().map(|id| id.uuid()).collect(), look_up).await?;
        let place = |row: &Row| Whereabouts {
            seq: row.get("seq"),
            workarea: row.get("workarea"),
            fence: Fence(row.get("fence")),
        };
        Ok(rows.iter().map(|row| (rows::id(row, "id"), place(row))).collect())
    }

    async fn lease(&self, holder: Uuid, term: Duration) -> Result<Option<i64>> {
        let conn = self.writes.unfenced().await?;
        let mut sql = conn.sql();
        let (holder, millis) = (sql.bind(holder), sql.count(term.as_millis() as usize));
        // The clock keeps tokens rising through a restore of this row.
        let text = format!(
            "update lake_lease set (holder, until, token) = (
               {holder}, now() + {millis} * interval '1 ms',
               case when holder = {holder} then token else greatest(token + 1, (extract(epoch from now()) * 1e6)::bigint) end
             ) where one and (holder = {holder} or until <= now()) and not (select lost from site where one) returning token"
        );
        Ok(conn.query(sql.text(text)).await?.first().map(|row| row.get(0)))
    }

    async fn waiting(&self) -> Result<Vec<TenantId>> {
        let conn = self.reads.unfenced().await?;
        // Hops from one tenant to the next, however many rows each has waiting.
        let text = "with recursive waiting (tenant) as (
              select $1 union all
              select (select o.tenant from outbox o where o.tenant > w.tenant order by o.tenant limit 1)
              from waiting w where w.tenant is not null
            ) select tenant from waiting where tenant > $1";
        Ok(conn.query(conn.sql().text(text)).await?.iter().map(|row| rows::id(row, "tenant")).collect())
    }

    async fn drain(&self, tenant: TenantId, through: Seq) -> Result<()> {
        let conn = self.writes.get(tenant).await?;
        let mut sql = conn.sql();
        let through = sql.bind(through);
        conn.execute(
            sql.text(format!(
                "delete from outbox where tenant = $1 and first_seq <= {through} and last_seq <= {through}"
            )),
        )
        .await
    }

    async fn set_aside(&self, tenant: TenantId, seqs: &[Seq], alone: bool) -> Result<()> {
        let conn = self.writes.get(tenant).await?;
        if alone {
            conn.execute(conn.sql().text("delete from set_aside where tenant = $1")).await?;
        }
        let mut sql = conn.sql();
        let text =
            format!("insert into set_aside select $1, unnest({}) on conflict do nothing", sql.bind(seqs.to_vec()));
        conn.execute(sql.text(text)).await
    }
}
