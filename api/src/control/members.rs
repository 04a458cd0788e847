//! The control plane's own nodes, and its backup.

use oml_domain::placement::Placement;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError};

pub const CONTROL_PATH: &str = "/v1/control";
pub const BACKUP_PATH: &str = "/v1/control/backup";

/// The control plane as the node that answers sees it. It needs no quorum.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ControlStatus {
    pub members: Vec<Member>,
    /// How many more voters can be lost. Below 0 there is no quorum, and placement cannot change.
    pub margin: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Member {
    pub id: String,
    /// Empty for a sole voter that was never told its own.
    pub url: String,
    /// False while it is catching up.
    pub voter: bool,
    pub leader: bool,
    /// The last log entry that it has applied.
    pub applied: Option<u64>,
    /// Why it does not count, or null if it does.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMember {
    /// Where the other nodes reach it. A member that had this URL is replaced.
    pub url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MemberName {
    /// Its id or its URL.
    pub member: String,
}

/// All that the control plane knows. It holds no secret and no content.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Backup {
    pub format: u32,
    #[schema(value_type = Object)]
    pub state: Placement,
}

impl Client {
    pub async fn control_status(&self) -> Result<ControlStatus, ClientError> {
        self.get(CONTROL_PATH, &()).await
    }

    pub async fn add_member(&self, url: &str) -> Result<ControlStatus, ClientError> {
        self.post(&format!("{CONTROL_PATH}/add"), &NewMember { url: url.to_owned() }).await
    }

    pub async fn remove_member(&self, member: &str) -> Result<ControlStatus, ClientError> {
        self.post(&format!("{CONTROL_PATH}/remove"), &MemberName { member: member.to_owned() }).await
    }
}
