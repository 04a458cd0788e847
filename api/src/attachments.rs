//! Uploading and fetching files.

use http::{Method, header::CONTENT_TYPE};
use oml_domain::{
    MemoryId, ServeId,
    attachment::{FileDigest, Reviewed},
    scan::Finding,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, memories::Within};

/// A file that its uploader may cite for the next 24 hours.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Uploaded {
    pub digest: FileDigest,
    pub size: u64,
    pub reviewed: Reviewed,
    /// If one is a credential, the file was not stored, and a claim that cites it is vetoed.
    pub findings: Vec<Finding>,
}

/// A file that a claim cites.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Cited {
    pub digest: FileDigest,
    pub name: String,
}

/// The text that was extracted from a file, or the start of it.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Extract {
    pub digest: FileDigest,
    pub text: String,
    pub truncated: bool,
}

/// The right under which a file is fetched.
#[derive(Clone, Copy)]
pub enum Via {
    Memory(MemoryId),
    Serve(ServeId),
}

impl Via {
    fn path(self, digest: FileDigest) -> String {
        match self {
            Self::Memory(id) => format!("/v1/memories/{id}/attachments/{digest}"),
            Self::Serve(id) => format!("/v1/reviews/{id}/attachments/{digest}"),
        }
    }
}

impl Client {
    pub async fn upload(&self, media_type: &str, file: impl Into<reqwest::Body>) -> Result<Uploaded, ClientError> {
        let request = self.request(Method::POST, "/v1/attachments").header(CONTENT_TYPE, media_type).body(file);
        Ok(Self::send(request).await?.json().await?)
    }

    /// The answer's body is the file.
    pub async fn download(&self, via: Via, digest: FileDigest) -> Result<reqwest::Response, ClientError> {
        self.download_within(via, digest, &Within::default()).await
    }

    pub async fn download_within(
        &self,
        via: Via,
        digest: FileDigest,
        within: &Within,
    ) -> Result<reqwest::Response, ClientError> {
        Self::send(self.request(Method::GET, &via.path(digest)).query(within)).await
    }

    pub async fn extract(&self, via: Via, digest: FileDigest) -> Result<Extract, ClientError> {
        self.extract_within(via, digest, &Within::default()).await
    }

    pub async fn extract_within(&self, via: Via, digest: FileDigest, within: &Within) -> Result<Extract, ClientError> {
        self.get(&format!("{}/text", via.path(digest)), within).await
    }
}
