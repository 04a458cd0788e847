//! The lake, and the keyless view of the store that it is made from.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use futures::stream::BoxStream;
use oml_domain::{
    Fence, MemoryId, Seq, TenantId,
    lake::{Part, Span},
};
use uuid::Uuid;

use super::{Head, JournalRow, Sites};
use crate::{Result, lake::Rows};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Table {
    Bronze,
    Silver,
    Gold,
}

impl Table {
    /// In the order of a round's commits. Bronze is the cursor, so it moves last.
    pub const ALL: [Self; 3] = [Self::Silver, Self::Gold, Self::Bronze];

    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Bronze => "bronze",
            Self::Silver => "silver",
            Self::Gold => "gold",
        }
    }

    pub const fn of(part: Part) -> Self {
        match part {
            Part::Bronze { .. } => Self::Bronze,
            Part::Silver(_) => Self::Silver,
            Part::Gold { .. } => Self::Gold,
        }
    }
}

#[derive(Clone, Debug)]
pub struct LakeFile {
    pub table: Table,
    pub tenant: TenantId,
    pub path: String,
    /// `None` if someone else wrote it.
    pub part: Option<Part>,
    pub bytes: u64,
    /// Known only for a file that was just written.
    pub rows: usize,
}

#[async_trait]
pub trait Lake: Send + Sync {
    /// Reads the tables' latest versions, bronze first, so that the others have all that it has.
    /// One that does not exist has no files.
    async fn refresh(&mut self) -> Result<()>;

    /// Refreshes, makes any table that is missing, and fences out the holders of lower tokens.
    /// `false` if a higher one has been here.
    async fn claim(&mut self, token: i64) -> Result<bool>;

    fn tenants(&self) -> Vec<TenantId>;
    fn files(&self, table: Table, tenant: TenantId) -> &[LakeFile];

    /// Stores a file that no table has yet. With no rows, only bronze gets one.
    async fn write(&self, tenant: TenantId, part: Part, rows: BoxStream<'_, Result<Rows>>) -> Result<Option<LakeFile>>;

    /// A file that is gone or damaged gives [`Error::Broken`](crate::Error::Broken).
    fn read(&self, file: &LakeFile) -> BoxStream<'static, Result<Rows>>;

    /// For each path that is stored, something that changes when the file does.
    async fn tags(&self, table: Table, tenant: TenantId) -> Result<HashMap<String, String>>;

    /// Fails if anyone else has committed to the table since it was last read or written here.
    async fn commit(&mut self, table: Table, added: Vec<LakeFile>, removed: Vec<LakeFile>) -> Result<()>;

    /// Deletes the files that have been in no table for so long, and the log that checkpoints have replaced.
    async fn vacuum(&mut self, retention: Duration) -> Result<()>;
}

/// A memory that a reviewer has promoted, and that still stands.
pub struct Promoted {
    pub id: MemoryId,
    /// Where it was written.
    pub seq: Seq,
    pub record: String,
    pub sealed: Option<Vec<u8>>,
}

pub struct Whereabouts {
    pub seq: Seq,
    pub workarea: String,
    pub fence: Fence,
}

#[async_trait]
pub trait LakeSource: Sites {
    async fn head(&self, tenant: TenantId) -> Result<Option<Head>>;

    /// The last entry that has left the outbox.
    async fn drained(&self, tenant: TenantId) -> Result<Seq>;

    /// How long the oldest entry that has not has waited.
    async fn lag(&self, tenant: TenantId) -> Result<Duration>;

    async fn entries(&self, tenant: TenantId, span: Span) -> Result<Vec<JournalRow>>;
    async fn promoted_in(&self, tenant: TenantId, written: Span) -> Result<Vec<Promoted>>;
    async fn promoted_of(&self, tenant: TenantId, ids: &[MemoryId]) -> Result<Vec<Promoted>>;
    async fn whereabouts(&self, tenant: TenantId, ids: &[MemoryId]) -> Result<Vec<(MemoryId, Whereabouts)>>;

    /// Takes or renews the lease, and gives its token. A term of zero gives it up.
    async fn lease(&self, holder: Uuid, term: Duration) -> Result<Option<i64>>;

    /// The tenants that have something in the outbox.
    async fn waiting(&self) -> Result<Vec<TenantId>>;

    async fn drain(&self, tenant: TenantId, through: Seq) -> Result<()>;

    /// Notes positions that were left out. With `alone`, they replace those noted before.
    async fn set_aside(&self, tenant: TenantId, seqs: &[Seq], alone: bool) -> Result<()>;
}
