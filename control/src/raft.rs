//! How openraft is set up: its types, its timing and its network.

use std::io;

use oml_domain::{
    Refusal,
    placement::{Applied, Command},
};
use openraft::{
    BasicNode, RaftNetworkFactory, RaftNetworkV2, SnapshotPolicy,
    errors::{RPCError, ReplicationClosed, StreamingError, Unreachable},
    network::RPCOption,
    raft::{AppendEntriesRequest, AppendResult, SnapshotResponse, VoteRequest, VoteResponse},
    type_config::alias::{SnapshotOf, VoteOf},
};

use crate::store::Machine;

openraft::declare_raft_types!(pub Types: D = Command, R = Result<Applied, Refusal>);

pub type Raft = openraft::Raft<Types, Machine>;

/// The node that founds a cluster.
pub const FOUNDER: u64 = 1;

pub fn config() -> Result<openraft::Config, openraft::ConfigError> {
    openraft::Config {
        cluster_name: "oml-control".to_owned(),
        // Long enough for links between regions. A sole voter does not wait for them: it elects itself as it starts.
        heartbeat_interval: 250,
        election_timeout_min: 1000,
        election_timeout_max: 2000,
        enable_pre_vote: Some(true),
        // A start replays the entries since the last snapshot, so this bounds its time.
        snapshot_policy: SnapshotPolicy::LogsSinceLast(1000),
        ..Default::default()
    }
    .validate()
}

/// The network of a cluster with one voter, in which no other node can be reached.
pub struct NoPeers;

fn no_peer() -> Unreachable<Types> {
    Unreachable::new(&io::Error::other("this control plane has one voter"))
}

impl RaftNetworkFactory<Types> for NoPeers {
    type Network = Self;

    async fn new_client(&mut self, _: u64, _: &BasicNode) -> Self {
        Self
    }
}

impl RaftNetworkV2<Types> for NoPeers {
    type SnapshotData = Vec<u8>;

    async fn append_entries(
        &mut self,
        _: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        Err(no_peer().into())
    }

    async fn vote(&mut self, _: VoteRequest<Types>, _: RPCOption) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Err(no_peer().into())
    }

    // The default grants every pre-vote without asking.
    async fn pre_vote(&mut self, _: VoteRequest<Types>, _: RPCOption) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Err(no_peer().into())
    }

    async fn full_snapshot(
        &mut self,
        _: VoteOf<Types>,
        _: SnapshotOf<Types, Vec<u8>>,
        _: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        Err(no_peer().into())
    }
}
