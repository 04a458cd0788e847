//! The store: the read log.

use async_trait::async_trait;
use oml_domain::{KeyId, MemoryId, PrincipalId, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Result;

/// The way by which content was given out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReadPath {
    Get,
    List,
    Recall,
    Brief,
    Trace,
    Serve,
    Attachment,
    Export,
}

/// One answer that held content. It has ids only, and never the query.
pub struct Read {
    /// Ordered by time.
    pub id: Uuid,
    pub at: Timestamp,
    pub key: KeyId,
    pub principal: PrincipalId,
    pub path: ReadPath,
    pub memories: Vec<MemoryId>,
}

#[async_trait]
pub trait ReadLog: Send + Sync {
    /// Returns once the record is flushed.
    async fn log(&self, read: &Read) -> Result<()>;
}
