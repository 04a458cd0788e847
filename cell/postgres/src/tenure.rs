//! A tenant's standing in this cell, and the entries that await their markers.

use async_trait::async_trait;
use oml_app::{
    Result,
    ports::{Head, JournalRow, Markers, Tenures},
};
use oml_domain::{Seq, Timestamp, tenure::Tenure};

use crate::{
    connection::{Conn, UNHURRIED, fault},
    rows::{self, INCARNATION},
    tables::TABLES,
};

#[async_trait]
impl Tenures for Conn {
    async fn take_time(&self) -> Result<()> {
        self.client().batch_execute(UNHURRIED).await.map_err(fault)
    }

    async fn put_tenure(&self, head: &Head) -> Result<()> {
        self.execute(self.sql().text("select from pg_advisory_xact_lock(uuid_hash_extended($1, 0))")).await?;
        let mut sql = self.sql();
        let (epoch, tenure, generation) =
            (sql.bind(head.epoch), sql.bind(head.tenure.as_str()), sql.bind(head.key_generation));
        let (transit, is_vouched) =
            (sql.bind(head.transit.as_ref().map(serde_json::to_string).transpose()?), sql.bind(head.is_vouched));
        self.execute(sql.text(format!(
            "update heads set (epoch, tenure, key_generation, transit, vouched) =
                 ({epoch}, {tenure}, {generation}, {transit}, case when {is_vouched} then {INCARNATION} end)
             where tenant = $1"
        )))
        .await?;
        if matches!(head.tenure, Tenure::Serving | Tenure::Fenced) {
            self.execute(self.sql().text("delete from changes where tenant = $1")).await?;
        }
        Ok(())
    }

    async fn is_busy(&self, most_changes: usize, uploads_since: Timestamp) -> Result<bool> {
        let mut sql = self.sql();
        let (most, since) = (sql.count(most_changes), sql.time(uploads_since));
        let text = format!(
            "select (select count(*) = {most} or bool_or(relation = 'files') is true
                     from (select relation from changes where tenant = $1 limit {most}) c)
                 or exists (select from files where open and tenant = $1 and created_at > {since} and uploader is null)"
        );
        Ok(self.query_one(sql.text(text)).await?.get(0))
    }

    async fn drop_unsent_serves(&self) -> Result<()> {
        self.execute(self.sql().text("delete from serves where tenant = $1 and not sent")).await
    }

    async fn discard_all(&self) -> Result<()> {
        for (table, ..) in TABLES.iter().filter(|(table, ..)| *table != "heads") {
            self.execute(self.sql().text(format!("select from discard('{table}', null, null)"))).await?;
        }
        let reset =
            "update heads set (seq, hash, at, directory_seq) = (default, default, default, default) where tenant = $1";
        self.execute(self.sql().text(reset)).await
    }
}

#[async_trait]
impl Markers for Conn {
    async fn unmarked(&self, limit: usize) -> Result<Vec<JournalRow>> {
        let mut sql = self.sql();
        let text = format!(
            "select j.* from (select seq from unmarked where tenant = $1 order by seq limit {}) u,
             lateral (select * from journal where tenant = $1 and seq = u.seq limit 1) j order by j.seq",
            sql.count(limit)
        );
        Ok(self.query(sql.text(text)).await?.iter().map(rows::entry).collect())
    }

    async fn marked(&self, seqs: &[Seq]) -> Result<()> {
        let mut sql = self.sql();
        let text = format!("delete from unmarked where tenant = $1 and seq = any({})", sql.bind(seqs.to_vec()));
        self.execute(sql.text(text)).await
    }
}
