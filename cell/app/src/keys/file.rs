//! A file's own key. It is kept inside each memory that cites the file, so it dies with the last of them.

use bytes::{Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, stream};
use oml_domain::{FileId, TenantId};
use serde::{Serialize, de::DeserializeOwned};

use super::{Cipher, Secret, seal::OVERHEAD};
use crate::{Error, Result, ports::ByteStream};

/// An object is a run of sealed records of this much of the file each. The last is shorter, so a cut is noticed.
const CHUNK: usize = 256 << 10;

pub struct FileKey {
    pub(super) secret: Secret,
    cipher: Cipher,
    tenant: TenantId,
    pub file: FileId,
}

impl Clone for FileKey {
    fn clone(&self) -> Self {
        Self::new(self.secret.clone(), self.tenant, self.file)
    }
}

impl FileKey {
    pub(super) fn new(secret: Secret, tenant: TenantId, file: FileId) -> Self {
        Self { cipher: Cipher::new(&secret, tenant), secret, tenant, file }
    }

    pub fn generate(tenant: TenantId) -> Self {
        Self::new(Secret::generate(), tenant, uuid::Uuid::new_v4().into())
    }

    pub fn seal_facts(&self, facts: &impl Serialize) -> Result<Vec<u8>> {
        Ok(self.cipher.seal("facts", self.file.uuid(), &serde_json::to_vec(facts)?))
    }

    pub fn open_facts<T: DeserializeOwned>(&self, sealed: &[u8]) -> Result<T> {
        Ok(serde_json::from_slice(&self.cipher.open("facts", self.file.uuid(), sealed)?)?)
    }

    pub fn seal_text(&self, text: &str) -> Vec<u8> {
        self.cipher.seal("text", self.file.uuid(), text.as_bytes())
    }

    pub fn open_text(&self, sealed: &[u8]) -> Result<String> {
        self.cipher.open_text("text", self.file.uuid(), sealed)
    }

    pub fn seal_stream(self, plain: ByteStream) -> ByteStream {
        let seal = move |(number, chunk): (usize, Result<Bytes>)| {
            Ok(self.cipher.seal(&format!("chunk {number}"), self.file.uuid(), &chunk?).into())
        };
        in_chunks(plain, CHUNK).enumerate().map(seal).boxed()
    }

    pub fn open_stream(self, sealed: ByteStream) -> ByteStream {
        let open = move |(number, chunk): (usize, Result<Bytes>)| {
            Ok(Bytes::from(std::mem::take(&mut *self.cipher.open(
                &format!("chunk {number}"),
                self.file.uuid(),
                &chunk?,
            )?)))
        };
        in_chunks(sealed, CHUNK + OVERHEAD).enumerate().map(open).boxed()
    }
}

/// The same bytes in chunks of `size`, and then one that is shorter, if need be empty.
fn in_chunks(source: ByteStream, size: usize) -> ByteStream {
    let next = move |state: Option<(ByteStream, BytesMut)>| async move {
        let Some((mut source, mut buffer)) = state else { return Ok::<_, Error>(None) };
        while buffer.len() < size {
            let Some(bytes) = source.try_next().await? else { return Ok(Some((buffer.freeze(), None))) };
            buffer.extend_from_slice(&bytes);
        }
        Ok(Some((buffer.split_to(size).freeze(), Some((source, buffer)))))
    };
    stream::try_unfold(Some((source, BytesMut::new())), next).boxed()
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn through(pass: impl FnOnce(ByteStream) -> ByteStream, bytes: &[u8]) -> Result<Vec<u8>> {
        let pieces: Vec<_> = bytes.chunks(100_000).map(|piece| Ok(Bytes::copy_from_slice(piece))).collect();
        Ok(pass(stream::iter(pieces).boxed()).try_collect::<Vec<_>>().await?.concat())
    }

    #[tokio::test]
    async fn an_object_opens_only_whole_and_in_order() {
        let (key, record) = (FileKey::generate(uuid::Uuid::nil().into()), CHUNK + OVERHEAD);
        let open = async |object: &[u8]| through(|sealed| key.clone().open_stream(sealed), object).await;
        for size in [0, 1, CHUNK, 2 * CHUNK + 5] {
            let file: Vec<_> = (0..size).map(|n| (n % 251) as u8).collect();
            let object = through(|plain| key.clone().seal_stream(plain), &file).await.unwrap();
            assert_eq!(open(&object).await.unwrap(), file);
            assert!(open(&object[..object.len() / record * record]).await.is_err());
            if size > 2 * CHUNK {
                assert!(
                    open(&[&object[record..2 * record], &object[..record], &object[2 * record..]].concat())
                        .await
                        .is_err()
                );
            }
        }
    }
}
