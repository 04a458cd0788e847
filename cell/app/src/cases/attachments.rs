//! Uploading files, and fetching them. Both stream, in constant memory.

use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use aws_lc_rs::digest::{Context, SHA256};
use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};
use oml_api::{
    Empty,
    attachments::{Extract, Uploaded},
};
use oml_domain::{
    Action, Blind, Digest, MemoryId, Name, Permit, Refusal, ServeId,
    attachment::{Attachment, FileDigest, Reviewed},
    can, claim, limits, review,
    scan::{FindingClass, Findings, Match},
};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Session,
    commit::{Command, Work},
    keys::FileKey,
    ports::{ByteStream, ReadPath, Reading, Row, Upload, Wanted},
    scan::{FILE_FIELD, TextSink},
};

/// What is known of an upload. It is sealed under the file's key.
#[derive(Serialize, Deserialize)]
pub(super) struct FileFacts {
    pub size: u64,
    pub media_type: String,
    pub reviewed: Reviewed,
    pub findings: Findings,
}

/// A file on its way out.
pub struct Download {
    pub size: u64,
    pub body: ByteStream,
}

impl Session<can::Write> {
    /// Stores a file, sealed under a key of its own. Nobody else can fetch it until a claim that cites it is served.
    pub async fn upload(&self, media_type: Option<String>, size: Option<u64>, body: ByteStream) -> Result<Uploaded> {
        limits::FILE.check("file", size.map_or(0, |size| size.try_into().unwrap_or(usize::MAX)))?;
        let media_type =
            claim::label("Content-Type", media_type.unwrap_or_else(|| "application/octet-stream".to_owned()))?;
        let (key, objects) = (FileKey::generate(self.tenant), &self.cell.objects);
        self.connect().await?.begin_upload(key.file, self.permit.now()).await?;
        let (digest, size) = self.put(&key, body).await?;

        let (mut sink, stored) =
            (TextSink::new(&self.cell.scanners), key.clone().open_stream(objects.get(self.tenant, key.file).await?));
        let reading = self
            .cell
            .extractor
            .extract(&media_type, stored.map_err(io::Error::other).boxed(), &mut |piece| sink.push(piece))
            .await;
        let reading = reading.map_err(|error| Error::Unavailable(format!("cannot extract a file's text: {error}")))?;
        let (mut findings, text, is_whole) = sink.finish();
        let reviewed = match reading {
            Reading::Text if is_whole => Reviewed::Text,
            Reading::Text => Reviewed::TextInPart,
            Reading::NoText | Reading::Unreadable => Reviewed::OriginDigestAndScanOnly,
        };
        if reading == Reading::Unreadable {
            findings.add(FILE_FIELD, 0, [Match { class: FindingClass::Unreadable, rule: "unreadable_file", at: 0 }]);
        }
        let is_vetoed = findings.veto().is_some();
        if is_vetoed {
            objects.delete(self.tenant, key.file).await?;
        }

        let answer = Uploaded { digest, size, reviewed, findings: findings.all().to_vec() };
        let finish = Finish {
            digest: self.keyring.file(digest)?,
            facts: key.seal_facts(&FileFacts { size, media_type, reviewed, findings })?,
            extract: (reading == Reading::Text && !is_vetoed).then(|| key.seal_text(&text)),
            key,
        };
        self.submission("upload", &digest)?.one(finish).await?;
        Ok(answer)
    }

    async fn put(&self, key: &FileKey, body: ByteStream) -> Result<(FileDigest, u64)> {
        let tally = Arc::new(Mutex::new((Context::new(&SHA256), 0)));
        let counting = tally.clone();
        let count = move |bytes: Result<bytes::Bytes>| {
            let (bytes, (hash, size)) = (bytes?, &mut *counting.lock().unwrap_or_else(PoisonError::into_inner));
            hash.update(&bytes);
            *size += bytes.len();
            limits::FILE.check("file", *size)?;
            Ok(bytes)
        };
        self.cell.objects.put(self.tenant, key.file, key.clone().seal_stream(body.map(count).boxed())).await?;
        let (hash, size) = tally.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Ok((FileDigest(Digest(hash.finish().as_ref().try_into().map_err(Error::broken)?)), size as u64))
    }
}

struct Finish {
    key: FileKey,
    digest: oml_domain::Fingerprint,
    facts: Vec<u8>,
    extract: Option<Vec<u8>>,
}

#[async_trait]
impl Command for Finish {
    type By = Permit<can::Write>;
    type Receipt = Empty;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Empty> {
        let upload = Upload {
            file: self.key.file,
            uploader: permit.key().principal,
            subject: permit.pin().unwrap_or(Blind::NONE),
            digest: self.digest,
            wrapped_key: work.keyring().wrap_file_key(&self.key),
            sealed: self.facts,
        };
        work.keep_upload(upload, self.extract);
        Ok(Empty {})
    }
}

impl<A: Action> Session<A> {
    /// The attachment with this digest of a memory that the caller may read, and its key.
    pub(super) fn attachment_of(
        &self,
        Row { memory, content, .. }: &Row,
        digest: FileDigest,
    ) -> Result<(Attachment, FileKey)> {
        let content = content.as_ref().ok_or_else(|| Refusal::no_memory(memory.id))?;
        let (claim, keys) = self.keyring.data_key(memory.id, content)?.open(&content.sealed)?;
        let found = claim.attachments.into_iter().zip(keys).find(|(attachment, _)| attachment.digest == digest);
        Ok(found.ok_or_else(|| Refusal::not_found("such attachment"))?)
    }

    /// Like that, for an answer that gives its content out.
    async fn logged_attachment(&self, row: &Row, digest: FileDigest) -> Result<(Attachment, FileKey)> {
        let found = self.attachment_of(row, digest)?;
        self.log_read(&*self.connect().await?, ReadPath::Attachment, [row.memory.id]).await?;
        Ok(found)
    }

    async fn bytes(&self, attachment: &Attachment, key: FileKey) -> Result<Download> {
        let object = self.cell.objects.get(self.tenant, key.file).await?;
        Ok(Download { size: attachment.size, body: key.open_stream(object) })
    }

    async fn text(&self, row: &Row, digest: FileDigest) -> Result<Extract> {
        let (attachment, key) = self.logged_attachment(row, digest).await?;
        let sealed = self.connect().await?.extracts(&[key.file]).await?.pop();
        let text = sealed.map(|(_, sealed)| key.open_text(&sealed)).transpose()?.unwrap_or_default();
        Ok(Extract { digest, text, truncated: attachment.reviewed == Reviewed::TextInPart })
    }
}

impl Session<can::Read> {
    pub async fn download(&self, id: MemoryId, named: Option<&Name>, digest: FileDigest) -> Result<Download> {
        let row = self.readable(&*self.connect().await?, id, named).await?;
        let (attachment, key) = self.logged_attachment(&row, digest).await?;
        self.bytes(&attachment, key).await
    }

    pub async fn extract(&self, id: MemoryId, named: Option<&Name>, digest: FileDigest) -> Result<Extract> {
        let row = self.readable(&*self.connect().await?, id, named).await?;
        self.text(&row, digest).await
    }
}

impl Session<can::Review> {
    /// It counts as fetched once all of it has been read from the stream.
    pub async fn download(&self, serve: ServeId, digest: FileDigest) -> Result<Download> {
        let (attachment, key) = self.logged_attachment(&self.served(serve).await?, digest).await?;
        let (cell, tenant, file) = (self.cell.clone(), self.tenant, key.file);
        let mark = async move { cell.store.connect(tenant).await?.mark_fetched(serve, file).await };
        let Download { size, body } = self.bytes(&attachment, key).await?;
        if size == 0 {
            return mark.await.map(|()| Download { size, body });
        }
        // Marked before the last bytes go, so that a verdict sent straight after them finds the mark.
        let next = |(mut body, left, mut mark): (ByteStream, u64, Option<BoxFuture<'static, Result<()>>>)| async move {
            let Some(bytes) = body.try_next().await? else { return Ok::<_, Error>(None) };
            let left = left.saturating_sub(bytes.len() as u64);
            if let Some(mark) = mark.take_if(|_| left == 0) {
                mark.await?;
            }
            Ok(Some((bytes, (body, left, mark))))
        };
        Ok(Download { size, body: stream::try_unfold((body, size, Some(mark.boxed())), next).boxed() })
    }

    pub async fn extract(&self, serve: ServeId, digest: FileDigest) -> Result<Extract> {
        self.text(&self.served(serve).await?, digest).await
    }

    /// The memory of one of the caller's live serves.
    async fn served(&self, id: ServeId) -> Result<Row> {
        let connection = self.connect().await?;
        let serves = connection.serves(&[id]).await?;
        let serve = review::live(&self.permit, serves.first())?;
        let wanted = Wanted { lineages: [serve.memory].into(), ..Wanted::default() };
        review::served(&self.state(&connection.memories(&wanted).await?), &self.permit, serve)?;
        Ok(connection.contents(&[serve.memory]).await?.pop().ok_or_else(|| Refusal::no_memory(serve.memory))?)
    }
}
