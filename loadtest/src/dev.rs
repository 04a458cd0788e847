//! The `oml dev` that is measured.

use std::path::Path;

use anyhow::{Context, ensure};
use oml_api::Client;
use oml_domain::TenantId;
use serde_json::Value;
use url::{Host, Url};

pub struct Dev {
    pub operator: Client,
    /// The first cell's.
    database_url: String,
    pub lakewriter_url: String,
    pub lake: String,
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
        Ok(Self { lakewriter_url, lake, operator: Client::new(url, field("/keys/operator")?)?, database_url })
    }

    /// Gives a random vector to each passage that the indexer has not reached.
    pub async fn make_up_vectors(&self, tenant: TenantId) -> anyhow::Result<()> {
        let (database, connection) = tokio_postgres::connect(&self.database_url, tokio_postgres::NoTls).await?;
        tokio::spawn(connection);
        // Naming `doc` makes it a new vector for each row.
        let fill = "update passages
                    set embedding = l2_normalize(array(select random() - 0.5 + 0 * doc from generate_series(1, 384))::halfvec)
                    where embedding is null and tenant = $1";
        Ok(database.execute(fill, &[&tenant.uuid()]).await.map(drop)?)
    }
}
