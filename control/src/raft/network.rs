//! Raft's calls between nodes, as JSON over HTTP.
//!
//! Each call names the node that it is for. A node that has lost its disk has a new id, so it refuses the calls to
//! its former self, and cannot take back a vote or an entry that it once gave its word on.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use axum::{
    Json, Router,
    extract::{Request, State},
    http::Method,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use oml_api::{
    Client, ClientError, Problem,
    crypto::sha256,
    server::{Path, check_token, from_json, read_body},
};
use oml_domain::Refusal;
use openraft::{
    BasicNode, RaftNetworkFactory, RaftNetworkV2, Snapshot,
    errors::{RPCError, ReplicationClosed, StreamingError, Unreachable},
    network::RPCOption,
    raft::{
        AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendError, TransferLeaderRequest,
        TransferLeaderResponse, VoteRequest, VoteResponse,
    },
    type_config::alias::{SnapshotOf, VoteOf},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Node, Types};

const PATH: &str = "/internal/v1/raft";
const BODY_BYTES: usize = 4 << 30;
/// openraft allows an append one heartbeat, which is too little for a new connection and a flush.
const CALL_WITHIN: Duration = Duration::from_secs(2);

/// What a node says of itself.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub id: u64,
    /// Whether it has ever voted or held an entry.
    pub is_used: bool,
    pub is_leader: bool,
    pub applied: Option<u64>,
}

#[derive(Clone)]
pub struct Network {
    client: Client,
    token: String,
}

impl Network {
    /// The token follows from the secret, which so never travels.
    pub fn new(control_secret: &str) -> Result<Self, ClientError> {
        let token = sha256(&[b"oml raft token\n", control_secret.trim().as_bytes()]).to_string();
        Ok(Self { client: Client::between_parts(&token)?, token })
    }

    pub async fn greet(&self, url: &str) -> Result<Greeting, ClientError> {
        Ok(Client::send(self.client.at(url).request(Method::GET, PATH).timeout(CALL_WITHIN)).await?.json().await?)
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, id: u64, node: &BasicNode) -> Peer {
        Peer { id, client: self.client.at(&node.addr) }
    }
}

pub struct Peer {
    id: u64,
    client: Client,
}

impl Peer {
    /// The body is a line of JSON, and then `rest`.
    async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        request: &impl Serialize,
        rest: &[u8],
        option: RPCOption,
    ) -> Result<T, Unreachable<Types>> {
        let line = serde_json::to_vec(request).map_err(|error| Unreachable::new(&error))?;
        let request = self.client.request(Method::POST, &format!("{PATH}/{}/{name}", self.id));
        let request = request.timeout(option.hard_ttl().max(CALL_WITHIN)).body([&line[..], b"\n", rest].concat());
        let answer = async { Ok::<T, ClientError>(Client::send(request).await?.json().await?) };
        answer.await.map_err(|error| Unreachable::new(&error))
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Vec<u8>;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        option: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let answer: Result<_, StreamAppendError<Types>> = self.call("append", &request, &[], option).await?;
        Ok(answer.map_err(Into::into))
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Ok(self.call("vote", &request, &[], option).await?)
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Ok(self.call("pre-vote", &request, &[], option).await?)
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        option: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        Ok(self.call("transfer", &request, &[], option).await?)
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        Snapshot { meta, snapshot }: SnapshotOf<Types, Vec<u8>>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        option: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let request = (vote, meta);
        tokio::select! {
            answer = self.call("snapshot", &request, &snapshot, option) => Ok(answer?),
            closed = cancel => Err(closed.into()),
        }
    }
}

impl Node {
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route(PATH, get(greet))
            .route(&format!("{PATH}/{{id}}/{{call}}"), post(answer))
            .with_state(self.clone())
    }

    pub(super) async fn greeting(&self) -> Result<Greeting, Refusal> {
        let (is_used, metrics) = (self.raft.is_initialized().await.map_err(stopped)?, self.metrics());
        let applied = metrics.last_applied.map(|entry| entry.index);
        Ok(Greeting { id: metrics.id, is_used, is_leader: metrics.state.is_leader(), applied })
    }
}

fn stopped(error: impl std::fmt::Display) -> Refusal {
    Refusal::unavailable(format!("Raft has stopped: {error}"))
}

async fn greet(State(node): State<Arc<Node>>, request: Request) -> Result<Json<Greeting>, Problem> {
    check_token(request.headers(), &node.network.token)?;
    Ok(Json(node.greeting().await?))
}

async fn answer(
    State(node): State<Arc<Node>>,
    Path((id, call)): Path<(u64, String)>,
    request: Request,
) -> Result<Response, Problem> {
    check_token(request.headers(), &node.network.token)?;
    let raft = &node.raft;
    if id != *raft.node_id() {
        return Err(Refusal::not_found("such node here").into());
    }
    let body = read_body(request.into_body(), BODY_BYTES).await?;
    let mut parts = body.splitn(2, |byte| *byte == b'\n');
    let (line, rest) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    fn reply(outcome: Result<impl Serialize, impl std::fmt::Display>) -> Result<Response, Problem> {
        Ok(Json(outcome.map_err(stopped)?).into_response())
    }
    match call.as_str() {
        "append" => {
            let request: AppendEntriesRequest<Types> = from_json(line)?;
            request.leader_commit.iter().for_each(|commit| node.leaders_commit.store(commit.index, Relaxed));
            reply(raft.append_entries(request).await.map(|answer| answer.map_err(StreamAppendError::from)))
        }
        "vote" => reply(raft.vote(from_json(line)?).await),
        "pre-vote" => reply(raft.pre_vote(from_json(line)?).await),
        "transfer" => reply(raft.handle_transfer_leader(from_json(line)?).await),
        "snapshot" => {
            let (vote, meta) = from_json(line)?;
            reply(raft.install_full_snapshot(vote, Snapshot { meta, snapshot: rest.to_vec() }).await)
        }
        _ => Err(Refusal::not_found("such call").into()),
    }
}
