//! The lake, as three Delta tables in a folder or a bucket.

mod columns;
mod files;
mod table;

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use deltalake_core::{
    ObjectStore, Path,
    logstore::{
        StorageConfig, default_logstore,
        object_store::{RetryConfig, aws::AmazonS3Builder, local::LocalFileSystem, prefix::PrefixStore},
    },
};
use futures::{TryStreamExt, stream::BoxStream};
use oml_app::{
    Error, Result,
    lake::Rows,
    ports::{Lake, LakeFile, Table},
};
use oml_domain::{TenantId, lake::Part};
use oml_objects::{Place, RETRIES};
use url::Url;

use crate::table::Delta;

pub struct DeltaLake {
    /// Indexed by [`Table`].
    tables: [Delta; 3],
    place: Place,
}

fn unavailable(error: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("lake: {error}"))
}

/// The whole store, and the URL of the lake in it. Delta has another version of `object_store` than attachments do.
fn open_store(place: &Place) -> Result<(Arc<dyn ObjectStore>, Url), Box<dyn std::error::Error>> {
    match place {
        Place::Folder(path) => {
            let url = Url::from_directory_path(std::path::absolute(path)?).map_err(|()| "it is no folder")?;
            Ok((Arc::new(LocalFileSystem::new().with_automatic_cleanup(true)), url))
        }
        Place::Bucket { bucket, prefix, options } => {
            let retry = RetryConfig { max_retries: RETRIES.0, retry_timeout: RETRIES.1, ..RetryConfig::default() };
            let builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
            let builder = options
                .iter()
                .try_fold(builder, |builder, (key, value)| key.parse().map(|key| builder.with_config(key, value)))?;
            let mut url = Url::parse(&format!("s3://{bucket}/"))?;
            url.path_segments_mut()
                .map_err(|()| "it has no path")?
                .pop_if_empty()
                .extend(prefix.split_terminator('/'))
                .push("");
            Ok((Arc::new(builder.build()?), url))
        }
    }
}

impl DeltaLake {
    /// Nothing is read or made yet.
    pub fn open(place: &Place) -> Result<Self> {
        let open = || -> Result<_, Box<dyn std::error::Error>> {
            let (store, lake) = open_store(place)?;
            let delta = |table: Table| -> Result<_, Box<dyn std::error::Error>> {
                let url = lake.join(&format!("{}/", table.as_str()))?;
                let own = Arc::new(PrefixStore::new(store.clone(), Path::from_url_path(url.path())?));
                Ok(Delta::new(table, default_logstore(own, store.clone(), &url, &StorageConfig::default())))
            };
            Ok(Self {
                tables: [delta(Table::Bronze)?, delta(Table::Silver)?, delta(Table::Gold)?],
                place: place.clone(),
            })
        };
        open().map_err(|why| Error::broken(format_args!("cannot keep a lake in {place}: {why}")))
    }

    fn table(&self, table: Table) -> &Delta {
        &self.tables[table as usize]
    }
}

#[async_trait]
impl Lake for DeltaLake {
    async fn refresh(&mut self) -> Result<()> {
        for delta in &mut self.tables {
            delta.refresh().await.map_err(unavailable)?;
        }
        Ok(())
    }

    async fn claim(&mut self, token: i64) -> Result<bool> {
        // Bronze last: once it is claimed, no earlier leader can move the cursor past what the others were read to have.
        for table in Table::ALL {
            if !self.tables[table as usize].claim(token).await.map_err(unavailable)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn tenants(&self) -> Vec<TenantId> {
        self.tables.iter().flat_map(|delta| delta.files.keys()).copied().collect()
    }

    fn files(&self, table: Table, tenant: TenantId) -> &[LakeFile] {
        self.table(table).files.get(&tenant).map_or(&[], Vec::as_slice)
    }

    async fn write(&self, tenant: TenantId, part: Part, rows: BoxStream<'_, Result<Rows>>) -> Result<Option<LakeFile>> {
        files::write(self.table(Table::of(part)).store(), tenant, part, rows).await
    }

    fn read(&self, file: &LakeFile) -> BoxStream<'static, Result<Rows>> {
        files::read(self.table(file.table).store(), file.clone())
    }

    async fn tags(&self, table: Table, tenant: TenantId) -> Result<HashMap<String, String>> {
        let listed = self.table(table).store().list(Some(&files::partition(tenant).into()));
        listed
            .try_filter_map(async |object| Ok(object.e_tag.map(|tag| (object.location.to_string(), tag))))
            .try_collect()
            .await
            .map_err(unavailable)
    }

    async fn commit(&mut self, table: Table, added: Vec<LakeFile>, removed: Vec<LakeFile>) -> Result<()> {
        self.tables[table as usize].commit(added, removed).await.map_err(unavailable)
    }

    async fn vacuum(&mut self, retention: Duration) -> Result<()> {
        let mut outcome = Ok(());
        for table in Table::ALL {
            outcome = outcome.and(self.tables[table as usize].vacuum(retention).await.map_err(unavailable));
            if let Place::Folder(lake) = &self.place {
                let folder = lake.join(table.as_str());
                let swept = tokio::task::spawn_blocking(move || files::sweep_drafts(&folder, retention)).await?;
                outcome = outcome.and(swept.map_err(unavailable));
            }
        }
        outcome
    }
}
