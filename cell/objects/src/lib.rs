//! The object store that holds attachments, one object of ciphertext for each upload, and markers.

mod place;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future::ready, stream};
use object_store::{
    ObjectStore, ObjectStoreExt, RetryConfig, aws::AmazonS3Builder, buffered::BufWriter, local::LocalFileSystem,
    prefix::PrefixStore,
};
use oml_app::{
    Error, Result,
    ports::{ByteStream, Objects},
};
use oml_domain::{FileId, TenantId};
pub use place::{Place, RETRIES};

/// The smallest part of an upload that S3 takes. With one part on its way and one filling, it bounds an upload's memory.
const PART: usize = 5 << 20;

const AT_ONCE: usize = 16;

pub struct Bucket(Arc<dyn ObjectStore>);

impl Bucket {
    /// A folder is created if need be. A bucket is not called yet, so a server starts while it is down.
    pub fn open(place: &Place) -> Result<Self> {
        let open = || -> Result<Arc<dyn ObjectStore>, Box<dyn std::error::Error>> {
            match place {
                Place::Folder(path) => {
                    std::fs::create_dir_all(path)?;
                    Ok(Arc::new(LocalFileSystem::new_with_prefix(path)?.with_fsync(true)))
                }
                Place::Bucket { bucket, prefix, options } => {
                    let retry =
                        RetryConfig { max_retries: RETRIES.0, retry_timeout: RETRIES.1, ..RetryConfig::default() };
                    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
                    for (key, value) in options {
                        builder = builder.with_config(key.parse()?, value);
                    }
                    Ok(Arc::new(PrefixStore::new(builder.build()?, prefix.as_str())))
                }
            }
        };
        open().map(Self).map_err(|why| Error::broken(format_args!("cannot keep objects in {place}: {why}")))
    }
}

fn location(tenant: TenantId, file: FileId) -> object_store::path::Path {
    format!("{tenant}/files/{file}").into()
}

fn markers(tenant: TenantId) -> object_store::path::Path {
    format!("{tenant}/markers").into()
}

fn if_there<T>(outcome: object_store::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some).map_err(unavailable),
    }
}

fn unavailable(error: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("object store: {error}"))
}

#[async_trait]
impl Objects for Bucket {
    async fn put(&self, tenant: TenantId, file: FileId, mut body: ByteStream) -> Result<()> {
        let mut writer = BufWriter::with_capacity(self.0.clone(), location(tenant, file), PART).with_max_concurrency(1);
        let copy = async {
            while let Some(bytes) = body.try_next().await? {
                writer.put(bytes).await.map_err(unavailable)?;
            }
            Ok(())
        };
        if let Err(error) = copy.await {
            // The first error is the one to report. What is left behind is ciphertext whose key was never stored.
            drop(writer.abort().await);
            return Err(error);
        }
        tokio::io::AsyncWriteExt::shutdown(&mut writer).await.map_err(unavailable)
    }

    async fn get(&self, tenant: TenantId, file: FileId) -> Result<ByteStream> {
        Ok(self.0.get(&location(tenant, file)).await.map_err(unavailable)?.into_stream().map_err(unavailable).boxed())
    }

    async fn has(&self, tenant: TenantId, file: FileId) -> Result<bool> {
        Ok(if_there(self.0.head(&location(tenant, file)).await)?.is_some())
    }

    async fn delete(&self, tenant: TenantId, file: FileId) -> Result<()> {
        if_there(self.0.delete(&location(tenant, file)).await).map(drop)
    }

    async fn put_marker(&self, tenant: TenantId, name: &str, marker: Vec<u8>) -> Result<()> {
        self.0.put(&markers(tenant).join(name), marker.into()).await.map(drop).map_err(unavailable)
    }

    async fn markers(&self, tenant: TenantId, after: &str) -> Result<Vec<Bytes>> {
        let listed = self.0.list_with_offset(Some(&markers(tenant)), &markers(tenant).join(after));
        let mut names: Vec<_> = listed.map_ok(|object| object.location).try_collect().await.map_err(unavailable)?;
        names.sort_unstable();
        let read = |name| async move { self.0.get(&name).await?.bytes().await };
        stream::iter(names).map(read).buffered(AT_ONCE).try_collect().await.map_err(unavailable)
    }

    async fn clear(&self, tenant: TenantId, markers_before: &str) -> Result<()> {
        let (markers, own) = (markers(tenant), tenant.to_string().into());
        let kept = markers.clone().join(markers_before);
        let names = self.0.list(Some(&own)).map_ok(|object| object.location);
        let doomed = names.try_filter(move |name| ready(!name.prefix_matches(&markers) || *name < kept));
        self.0.delete_stream(doomed.boxed()).map(|deleted| if_there(deleted).map(drop)).try_collect().await
    }
}
