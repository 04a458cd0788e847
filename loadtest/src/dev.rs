//! The `oml dev` that is measured.

use std::path::Path;

use anyhow::{Context, ensure};
use oml_api::Client;
use oml_domain::{MemoryId, TenantId};
use serde_json::Value;
use url::{Host, Url};

use crate::{process::memory, timing::figure};

pub struct Dev {
    pid: u64,
    pub url: String,
    pub operator: Client,
    /// The first cell's.
    database_url: String,
    pub lakewriter_url: String,
    pub lake: String,
    pub control_key: String,
}

impl Dev {
    pub fn open(dir: &Path) -> anyhow::Result<Self> {
        let manifest = std::fs::read(dir.join("dev.json")).context("is `oml dev` running in that folder?")?;
        let manifest: Value = serde_json::from_slice(&manifest)?;
        let field =
            |path| manifest.pointer(path).and_then(Value::as_str).with_context(|| format!("dev.json has no {path}"));
        let (url, database_url) = (field("/url")?, field("/cells/0/database_url")?.to_owned());
        let is_loopback = match Url::parse(url)?.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            _ => false,
        };
        ensure!(is_loopback, "load goes only to a loopback address, not to {url}");
        let (lakewriter_url, lake) = (field("/cells/0/lakewriter_url")?.to_owned(), field("/cells/0/lake")?.to_owned());
        Ok(Self {
            pid: manifest["pid"].as_u64().context("dev.json has no pid")?,
            url: url.to_owned(),
            lakewriter_url,
            lake,
            control_key: field("/control_key")?.to_owned(),
            operator: Client::new(url, field("/keys/operator")?)?,
            database_url,
        })
    }

    async fn database(&self) -> anyhow::Result<tokio_postgres::Client> {
        let (database, connection) = tokio_postgres::connect(&self.database_url, tokio_postgres::NoTls).await?;
        tokio::spawn(connection);
        Ok(database)
    }

    /// Gives one of 4,096 random vectors to each passage that the indexer has not reached.
    pub async fn make_up_vectors(&self, tenant: TenantId) -> anyhow::Result<()> {
        // Naming `n` makes it a new vector for each row, and a new era has the server load them.
        let fill = format!(
            "begin;
             update editions set era = gen_random_uuid() where tenant = '{tenant}';
             with made_up as materialized (
               select n, l2_normalize(array(select random() - 0.5 + 0 * n from generate_series(1, 384))::halfvec) as vector
               from generate_series(0, 4095) n
             )
             update passages set embedding = vector, space = (select id from vector_spaces order by chosen_at desc limit 1)
             from made_up where n = doc % 4096 and space = 0 and tenant = '{tenant}';
             commit"
        );
        Ok(self.database().await?.batch_execute(&fill).await?)
    }

    /// The ten memories, of all or of some, whose stored vectors pgvector finds nearest to one memory's own.
    pub async fn exactly_nearest(
        &self,
        tenant: TenantId,
        to: MemoryId,
        among: Option<&[MemoryId]>,
    ) -> anyhow::Result<Vec<MemoryId>> {
        let query = "select d.memory from documents d join passages p using (tenant, doc)
                     where tenant = $1 and ($3::uuid[] is null or d.memory in (select unnest($3)))
                     order by p.embedding <#> (
                       select embedding from passages where tenant = $1 and doc = (select seq from memories where id = $2 and tenant = $1)
                     ) limit 10";
        let among = among.map(|ids| Vec::from_iter(ids.iter().map(|id| id.uuid())));
        let rows = self.database().await?.query(query, &[&tenant.uuid(), &to.uuid(), &among]).await?;
        Ok(rows.iter().map(|row| row.get::<_, uuid::Uuid>(0).into()).collect())
    }

    /// What the whole process and its database take.
    pub async fn report_use(&self) -> anyhow::Result<()> {
        let size: i64 =
            self.database().await?.query_one("select pg_database_size(current_database())", &[]).await?.get(0);
        figure("memory of oml dev, now", memory(self.pid, "VmRSS")?.into(), "MiB");
        figure("memory of oml dev, at its peak", memory(self.pid, "VmHWM")?.into(), "MiB");
        figure("size of its database", (size >> 20) as f64, "MiB");
        Ok(())
    }
}
