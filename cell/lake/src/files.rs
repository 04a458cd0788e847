//! Parquet files, written and read a few rows at a time.

use std::sync::Arc;

use deltalake_core::{
    ObjectStore, ObjectStoreError, Path,
    logstore::object_store::{ObjectStoreExt, buffered::BufWriter},
    parquet::{
        arrow::{AsyncArrowWriter, arrow_reader::ParquetRecordBatchReaderBuilder},
        basic::{Compression, ZstdLevel},
        file::properties::{EnabledStatistics, WriterProperties},
    },
};
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use oml_app::{
    Error, Result,
    lake::Rows,
    ports::{LakeFile, Table},
};
use oml_domain::{TenantId, lake::Part};

use crate::{columns, unavailable};

const ROW_GROUP_BYTES: usize = 16 << 20;

pub fn partition(tenant: TenantId) -> String {
    format!("{}={tenant}", columns::PARTITION)
}

/// `None` for a file that is in no tenant's partition.
pub fn describe(table: Table, path: &str, bytes: u64) -> Option<LakeFile> {
    let (folder, name) = path.split_once('/')?;
    let tenant = folder.strip_prefix(columns::PARTITION)?.strip_prefix('=')?.parse().ok()?;
    let part = name.split_once('.').and_then(|(part, _)| part.parse().ok()).filter(|part| Table::of(*part) == table);
    Some(LakeFile { table, tenant, path: path.to_owned(), part, bytes, rows: 0 })
}

fn properties() -> WriterProperties {
    let builder = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
    let random = ["ciphertext", "signature"].into_iter();
    let builder = random
        .clone()
        .fold(builder, |builder, column| builder.set_column_compression(column.into(), Compression::UNCOMPRESSED));
    let plain = random.chain(["event", "memory_id"]).fold(builder, |builder, column| {
        builder
            .set_column_dictionary_enabled(column.into(), false)
            .set_column_statistics_enabled(column.into(), EnabledStatistics::None)
    });
    plain.build()
}

pub async fn write(
    store: Arc<dyn ObjectStore>,
    tenant: TenantId,
    part: Part,
    mut batches: BoxStream<'_, Result<Rows>>,
) -> Result<Option<LakeFile>> {
    let (table, path) =
        (Table::of(part), format!("{}/{part}.{}.parquet", partition(tenant), uuid::Uuid::new_v4().simple()));
    let sink = BufWriter::new(store, path.as_str().into()).with_max_concurrency(1);
    let (mut writer, mut rows) =
        (AsyncArrowWriter::try_new(sink, columns::schema(table), Some(properties())).map_err(Error::broken)?, 0);
    let written = async {
        while let Some(batch) = batches.try_next().await? {
            let batch = columns::encode(&batch).map_err(Error::broken)?;
            rows += batch.num_rows();
            writer.write(&batch).await.map_err(unavailable)?;
            if writer.in_progress_size() > ROW_GROUP_BYTES {
                writer.flush().await.map_err(unavailable)?;
            }
        }
        Ok(())
    };
    let written = written.await;
    if written.is_err() || rows == 0 && table != Table::Bronze {
        // The parts of an unfinished upload are in no listing, so no vacuum would find them.
        drop(writer.into_inner().abort().await);
        return written.map(|()| None);
    }
    writer.finish().await.map_err(unavailable)?;
    Ok(Some(LakeFile { table, tenant, path, part: Some(part), bytes: writer.bytes_written() as u64, rows }))
}

pub fn read(store: Arc<dyn ObjectStore>, LakeFile { table, path, .. }: LakeFile) -> BoxStream<'static, Result<Rows>> {
    let open = async move {
        let bytes =
            async { store.get(&Path::parse(path)?).await?.bytes().await }.await.map_err(|error| match error {
                ObjectStoreError::NotFound { .. } | ObjectStoreError::InvalidPath { .. } => Error::broken(error),
                _ => unavailable(error),
            })?;
        let reader = ParquetRecordBatchReaderBuilder::try_new(bytes)
            .and_then(|builder| builder.build())
            .map_err(Error::broken)?;
        let rows = reader.map(move |batch| {
            batch
                .ok()
                .and_then(|batch| columns::decode(table, &batch))
                .ok_or_else(|| Error::broken("a file is damaged"))
        });
        Ok::<_, Error>(stream::iter(rows))
    };
    stream::once(open).try_flatten().boxed()
}

/// Deletes what a killed writer has left in a table's folder: `NAME#1` and the like, which the store does not list.
pub fn sweep_drafts(table: &std::path::Path, retention: std::time::Duration) -> std::io::Result<()> {
    for partition in std::fs::read_dir(table)? {
        for file in std::fs::read_dir(partition?.path()).into_iter().flatten() {
            let file = file?;
            if file.file_name().as_encoded_bytes().contains(&b'#')
                && file.metadata()?.modified()?.elapsed().is_ok_and(|age| age >= retention)
            {
                std::fs::remove_file(file.path())?;
            }
        }
    }
    Ok(())
}
