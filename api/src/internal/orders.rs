//! What the control plane orders a cell to do with one tenant. Every order can be repeated.
//!
//! A refusal with status 503 passes, so the order is worth sending again. One with status 4xx does not.

use oml_domain::{Digest, Epoch, KeyId, Name, Seq, Signer, SignerId, TenantId};
use serde::{Deserialize, Serialize};

use crate::{
    Client, ClientError,
    authority::{Signable, Signed},
};

pub const ORDERS_PATH: &str = "/internal/v1/orders";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    /// The cell that it is for, by its signing key.
    pub cell: SignerId,
    pub tenant: TenantId,
    pub epoch: Epoch,
    /// The operator key that the journal is to name. With none, it names the system.
    pub operator: Option<KeyId>,
    pub act: Act,
}

impl Signable for Order {
    const PURPOSE: &str = "oml order 1";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Act {
    /// Starts the tenant's journal.
    Provision { name: Name, admin_key: KeyId, admin_key_hash: Digest },
    /// At the tenant's own epoch.
    IssueAdminKey { key: KeyId, hash: Digest },
    /// At a new epoch.
    SetSuspended { suspended: bool },
    /// To the source, at the attempt's epoch: note every change from now on, and give the tenant's key only to `to`.
    Send { to: Signer },
    /// To the target: fetch from the source's internal URL for a second or so, and report the progress.
    Copy { from: String },
    /// To the source: journal the hand-over, and stop serving. While `patient`, it declines (503) if the tail is long
    /// or an upload is under way. It always declines while an erasure runs.
    Freeze { patient: bool },
    /// To the target: fetch the last tail, and check that it ends at the frozen head.
    Verify { from: String, head: Mark },
    /// To the target, once the move is committed.
    Activate { head: Mark },
    /// To the source, at a new epoch, once an abort is committed.
    Thaw,
    /// Drops all of the tenant: at the move's epoch for a frozen source, and else at a later one than the cell's.
    Purge,
    /// At a new epoch: stop serving, because the journal does not extend what was witnessed.
    Fence,
    /// At a new epoch: journal that the tenant goes on from here although `witnessed` entries were seen, and serve.
    Acknowledge { witnessed: u64 },
}

/// The end of a journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub seq: Seq,
    pub hash: Digest,
}

/// How an order left the tenant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub head: Mark,
    /// The answer to [`Act::Copy`].
    pub progress: Option<Progress>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Progress {
    /// Rows of side state copied. They come before the journal.
    pub rows: u64,
    /// Journal entries verified and replayed, and how many the source has.
    pub entries: Seq,
    pub of: Seq,
    /// Passages that the target has yet to embed.
    pub unembedded: u64,
    /// Whether the whole state has been compared, is indexed, and has caught up.
    pub ready: bool,
}

impl Client {
    pub async fn order(&self, order: &Signed<Order>) -> Result<Report, ClientError> {
        self.post(ORDERS_PATH, order).await
    }
}
