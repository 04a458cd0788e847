//! One redb file with the vote, the log and the latest snapshot. Every write is flushed before it returns.

mod log;
mod machine;

use std::{
    fs, io,
    os::unix::fs::DirBuilderExt,
    path::Path,
    sync::{Arc, PoisonError, RwLock},
};

use anyhow::{Context, bail};
use redb::{Database, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction};
use serde::{Serialize, de::DeserializeOwned};

pub use self::{log::Log, machine::Machine};

/// Raised whenever an older build would misread what this one writes.
pub const FORMAT: u32 = 1;
const FILE: &str = "raft.redb";
const CACHE_BYTES: usize = 16 << 20;

/// Log entries by index, as JSON.
const ENTRIES: TableDefinition<u64, &[u8]> = TableDefinition::new("entries");
/// Single values by name, as JSON.
const VALUES: TableDefinition<&str, &[u8]> = TableDefinition::new("values");

/// The file. Raft's tasks hold clones and outlive its shutdown, so it is closed by a call and not by the last drop.
#[derive(Clone)]
pub struct Store(Arc<RwLock<Option<Database>>>);

impl Store {
    pub async fn open(dir: &Path) -> anyhow::Result<Self> {
        let dir = dir.to_owned();
        let database = tokio::task::spawn_blocking(move || open(&dir)).await??;
        Ok(Self(Arc::new(RwLock::new(Some(database)))))
    }

    /// Drawn when the file is made, so that no node comes back under an id whose promises it has forgotten.
    pub async fn node_id(&self) -> anyhow::Result<u64> {
        Ok(self.read(|transaction| get(&transaction.open_table(VALUES)?, "node")?.context("it has no node id")).await?)
    }

    pub async fn close(&self) -> anyhow::Result<()> {
        let shared = self.0.clone();
        let close = move || shared.write().unwrap_or_else(PoisonError::into_inner).take().map(Database::close);
        tokio::task::spawn_blocking(close).await?.transpose().context("cannot close the store").map(drop)
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ReadTransaction) -> anyhow::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.blocking(|database| work(&database.begin_read()?)).await
    }

    async fn write(
        &self,
        work: impl FnOnce(&WriteTransaction) -> anyhow::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        self.blocking(|database| {
            let transaction = database.begin_write()?;
            work(&transaction)?;
            Ok(transaction.commit()?)
        })
        .await
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> anyhow::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let shared = self.0.clone();
        let run = move || {
            let database = shared.read().unwrap_or_else(PoisonError::into_inner);
            work(database.as_ref().context("the store is closed")?)
        };
        tokio::task::spawn_blocking(run).await?.map_err(io::Error::other)
    }
}

fn open(dir: &Path) -> anyhow::Result<Database> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let database = Database::builder().set_cache_size(CACHE_BYTES).create(dir.join(FILE))?;
    let transaction = database.begin_write()?;
    let format = get::<u32>(&transaction.open_table(VALUES)?, "format")?;
    match format {
        Some(FORMAT) => transaction.abort()?,
        Some(other) => bail!("it has format {other}, and this build reads format {FORMAT}"),
        None => {
            transaction.open_table(ENTRIES)?;
            put(&transaction, "format", &FORMAT)?;
            put(&transaction, "node", &u64::from_le_bytes(oml_api::crypto::random()))?;
            transaction.commit()?;
            // A flushed file is still lost in a power cut unless its name is flushed too.
            fs::File::open(dir)?.sync_all()?;
        }
    }
    Ok(database)
}

fn get<T: DeserializeOwned>(
    values: &impl ReadableTable<&'static str, &'static [u8]>,
    name: &str,
) -> anyhow::Result<Option<T>> {
    Ok(values.get(name)?.map(|json| serde_json::from_slice(json.value())).transpose()?)
}

fn put(transaction: &WriteTransaction, name: &str, value: &impl Serialize) -> anyhow::Result<()> {
    transaction.open_table(VALUES)?.insert(name, serde_json::to_vec(value)?.as_slice())?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use openraft::{
        StorageError,
        testing::log::{StoreBuilder, Suite},
    };
    use tempfile::TempDir;

    use super::*;
    use crate::raft::Types;

    struct Fresh;

    impl StoreBuilder<Types, Log, Machine, TempDir> for Fresh {
        async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError<Types>> {
            let dir = TempDir::new().unwrap();
            let store = Store::open(dir.path()).await.unwrap();
            Ok((dir, Log(store.clone()), Machine::new(store)))
        }
    }

    #[tokio::test]
    async fn openrafts_storage_suite_passes() {
        Suite::test_all(Fresh).await.unwrap();
    }

    #[tokio::test]
    async fn a_store_in_use_or_of_another_format_is_refused() {
        let dir = TempDir::new().unwrap();
        let store = Store::open(dir.path()).await.unwrap();
        assert!(Store::open(dir.path()).await.is_err());

        store.write(|transaction| put(transaction, "format", &2)).await.unwrap();
        store.close().await.unwrap();
        let error = Store::open(dir.path()).await.err().unwrap();
        assert_eq!(error.to_string(), "it has format 2, and this build reads format 1");
    }
}
