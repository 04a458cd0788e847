//! The object store that holds attachments: one object of ciphertext for each upload, never moved.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use object_store::{ObjectStore, ObjectStoreExt, buffered::BufWriter, local::LocalFileSystem};
use oml_app::{
    Error, Result,
    ports::{ByteStream, Objects},
};
use oml_domain::{FileId, TenantId};

/// The smallest part of an upload that S3 takes. With one part on its way and one filling, it bounds an upload's memory.
const PART: usize = 5 << 20;

pub struct Bucket(Arc<dyn ObjectStore>);

impl Bucket {
    /// A folder, which is created if need be. Every replica must see the same one.
    pub fn folder(path: &Path) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| {
            Error::broken(format_args!("cannot keep objects in {}: {why}", path.display()))
        };
        std::fs::create_dir_all(path).map_err(|error| unusable(&error))?;
        Ok(Self(Arc::new(LocalFileSystem::new_with_prefix(path).map_err(|error| unusable(&error))?.with_fsync(true))))
    }
}

fn location(tenant: TenantId, file: FileId) -> object_store::path::Path {
    format!("{tenant}/files/{file}").into()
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

    async fn delete(&self, tenant: TenantId, file: FileId) -> Result<()> {
        match self.0.delete(&location(tenant, file)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => deleted.map_err(unavailable),
        }
    }
}
