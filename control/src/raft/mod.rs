//! How openraft is set up: its types and its timing.

mod members;
mod network;
mod node;

use oml_domain::{
    Refusal,
    placement::{Applied, Command},
};
use openraft::SnapshotPolicy;

pub use self::node::{Node, no_quorum};
use crate::store::Machine;

openraft::declare_raft_types!(pub Types: D = Command, R = Result<Applied, Refusal>);

pub type Raft = openraft::Raft<Types, Machine>;

fn config() -> Result<openraft::Config, openraft::ConfigError> {
    openraft::Config {
        cluster_name: "oml-control".to_owned(),
        // A heartbeat must come back within its interval, so this is the longest round trip between regions.
        heartbeat_interval: 300,
        // A follower waits for the longest of these, which is the leader's lease, and then for one at random.
        election_timeout_min: 700,
        election_timeout_max: 1100,
        enable_pre_vote: Some(true),
        install_snapshot_timeout: 120_000,
        max_payload_entries: 32,
        // A start replays the entries since the last snapshot, so this bounds its time.
        snapshot_policy: SnapshotPolicy::LogsSinceLast(1000),
        ..Default::default()
    }
    .validate()
}
