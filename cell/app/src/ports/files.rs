//! Attachments: their objects, their rows, and the plugins that read text.

use std::io;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use oml_domain::{Blind, FileId, Fingerprint, MemoryId, PrincipalId, ReadScope, TenantId, Timestamp, scan::Match};

use crate::Result;

pub type ByteStream = BoxStream<'static, Result<Bytes>>;

/// The object store. It only ever sees ciphertext and ids.
#[async_trait]
pub trait Objects: Send + Sync {
    /// Returns once the object is durable. If the stream fails, so does this, with the stream's error.
    async fn put(&self, tenant: TenantId, file: FileId, body: ByteStream) -> Result<()>;
    async fn get(&self, tenant: TenantId, file: FileId) -> Result<ByteStream>;
    /// Succeeds if there is no such object.
    async fn delete(&self, tenant: TenantId, file: FileId) -> Result<()>;
    async fn has(&self, tenant: TenantId, file: FileId) -> Result<bool>;
    async fn put_marker(&self, tenant: TenantId, name: &str, marker: Vec<u8>) -> Result<()>;
    /// The markers whose names sort after this, in that order.
    async fn markers(&self, tenant: TenantId, after: &str) -> Result<Vec<Bytes>>;
    /// Deletes all of a tenant's files, and the markers whose names sort before this.
    async fn clear(&self, tenant: TenantId, markers_before: &str) -> Result<()>;
}

/// Looks for what a reviewer should know of a text. It can only narrow: veto a claim, or flag it.
pub trait Scanner: Send + Sync {
    /// With its version.
    fn name(&self) -> &str;
    /// The same for the same text. No match needs more than [`SCAN_CONTEXT`] bytes around it.
    fn scan(&self, text: &str) -> Vec<Match>;
}

pub const SCAN_CONTEXT: usize = 1024;

/// What became of reading a file's text.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Text,
    NoText,
    Unreadable,
}

#[async_trait]
pub trait Extractor: Send + Sync {
    /// With its version.
    fn name(&self) -> &str;
    /// Feeds all the text that a reader of the file would see to `sink`, in pieces of bounded size.
    async fn extract(
        &self,
        media_type: &str,
        file: BoxStream<'static, io::Result<Bytes>>,
        sink: &mut (dyn for<'a> FnMut(&'a str) + Send),
    ) -> io::Result<Reading>;
}

/// A finished upload, which its uploader may cite.
pub struct Upload {
    pub file: FileId,
    pub uploader: PrincipalId,
    /// The subject that the request was pinned to.
    pub subject: Blind,
    /// A keyed hash of its digest.
    pub digest: Fingerprint,
    pub wrapped_key: Vec<u8>,
    /// What is known of it, under its own key.
    pub sealed: Vec<u8>,
}

#[async_trait]
pub trait Files: Send + Sync {
    /// Notes an upload before its object is written, so that a crash leaves nothing that a sweep would miss.
    async fn begin_upload(&self, file: FileId, now: Timestamp) -> Result<()>;
    /// The scope's principal's newest upload with this digest, under the scope's pin.
    async fn upload(&self, scope: &ReadScope, digest: Fingerprint) -> Result<Option<Upload>>;
    /// Those of the files that their uploader may still cite.
    async fn citable(&self, files: &[FileId]) -> Result<Vec<FileId>>;
    /// A memory that the scope reads and that cites a file with this digest, and what is known of that file.
    async fn citer(&self, scope: &ReadScope, digest: Fingerprint) -> Result<Option<(MemoryId, Vec<u8>)>>;
    /// Each file's sealed text, if it has any.
    async fn extracts(&self, files: &[FileId]) -> Result<Vec<(FileId, Vec<u8>)>>;
    /// Whether an upload from before this time is still open.
    async fn has_stale_uploads(&self, before: Timestamp) -> Result<bool>;
    /// The files whose objects are marked for deletion.
    async fn doomed(&self) -> Result<Vec<FileId>>;
    /// Drops the rows of doomed files whose objects are gone.
    async fn forget(&self, files: &[FileId]) -> Result<()>;
}
