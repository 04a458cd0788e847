//! The router on real sockets, between a mock control plane and mock cells.

mod failures;
mod forwarding;
mod lifecycle;

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use axum::{
    Json,
    body::to_bytes,
    extract::Request,
    response::IntoResponse,
    routing::{get, post},
    serve::ListenerExt,
};
use http::{HeaderMap, Method, StatusCode};
use oml_api::{
    ApiKey, Client, ClientError, Problem,
    authority::Authority,
    control::{CellRoute, MAP_PATH, MapQuery, MapUpdate, TenantRoute},
    crypto::{random, sha256},
    server::Query,
};
use oml_testkit::{Port, in_time};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use crate::Config;

const TOKEN: &str = "the cluster's token";
const SECRET: &str = "the control plane's secret";

#[track_caller]
fn refused<T>(answer: Result<T, ClientError>) -> Problem {
    match answer.map(drop) {
        Err(ClientError::Refused(problem)) => problem,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

fn new_tenant() -> ApiKey {
    ApiKey::generate(Some(format!("{:032x}", u128::from_le_bytes(random())).parse().unwrap()))
}

/// A mock that can be stopped and started again at the same address.
struct Server {
    port: Port,
    routes: axum::Router,
    connections: Arc<AtomicUsize>,
    running: Option<(CancellationToken, JoinHandle<()>)>,
}

impl Server {
    fn new(routes: axum::Router) -> Self {
        let mut server = Self { port: Port::new().unwrap(), routes, connections: Arc::default(), running: None };
        server.start();
        server
    }

    fn start(&mut self) {
        let (connections, stop) = (self.connections.clone(), CancellationToken::new());
        let listener = self.port.listen().unwrap().tap_io(move |_| _ = connections.fetch_add(1, SeqCst));
        let serve = axum::serve(listener, self.routes.clone()).with_graceful_shutdown(stop.clone().cancelled_owned());
        self.running = Some((stop, tokio::spawn(async { serve.await.unwrap() })));
    }

    async fn stop(&mut self) {
        let (stop, served) = self.running.take().unwrap();
        stop.cancel();
        in_time("a mock to stop", served).await.unwrap();
    }
}

/// Answers with what it was sent, or with 421 while it is disowning.
struct MockCell {
    server: Server,
    disowning: Arc<AtomicBool>,
}

impl MockCell {
    fn new(name: &'static str) -> Self {
        let disowning = Arc::<AtomicBool>::default();
        let disowns = disowning.clone();
        let describe = move |request: Request| async move {
            if disowns.load(SeqCst) {
                return StatusCode::MISDIRECTED_REQUEST.into_response();
            }
            let (head, body) = request.into_parts();
            let Ok(body) = to_bytes(body, usize::MAX).await else { return StatusCode::GONE.into_response() };
            if name == "overtaken" {
                return StatusCode::MISDIRECTED_REQUEST.into_response();
            }
            let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
            let headers: HashMap<_, _> = headers.collect();
            let seen = json!({"by": name, "uri": head.uri.to_string(), "headers": headers, "body": sha256(&[&body])});
            ([("keep-alive", "timeout=5"), ("x-cell", name)], Json(seen)).into_response()
        };
        let too_large = || async { Problem::from(oml_domain::Refusal::new(oml_domain::Code::TooLarge, "Too large.")) };
        let routes = axum::Router::new()
            .route("/v1/echo", post(|request: Request| async { request.into_body() }))
            .route("/v1/slow", get(|| tokio::time::sleep(Duration::from_millis(1500))))
            .route("/v1/too-large", post(too_large))
            .fallback(describe);
        Self { server: Server::new(routes), disowning }
    }

    fn url(&self) -> String {
        self.server.port.url()
    }
}

async fn start_router(
    control: &Port,
    shutdown: &CancellationToken,
    adjust: impl FnOnce(&mut Config),
) -> (SocketAddr, JoinHandle<anyhow::Result<()>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut config = Config::new(vec![control.url()], TOKEN.into(), Authority::new(SECRET).public_key());
    adjust(&mut config);
    (listener.local_addr().unwrap(), tokio::spawn(crate::serve(config, listener, shutdown.clone())))
}

/// A router, and a control plane whose long polls hear of a change only when it is announced.
struct World {
    control: Server,
    map: watch::Sender<MapUpdate>,
    announce: watch::Sender<()>,
    refreshes: Arc<AtomicUsize>,
    address: SocketAddr,
    client: Client,
    shutdown: CancellationToken,
    served: JoinHandle<anyhow::Result<()>>,
}

impl World {
    async fn start() -> Self {
        Self::start_with(|_| {}).await
    }

    async fn start_with(adjust: impl FnOnce(&mut Config)) -> Self {
        let empty = MapUpdate { lineage: Some(1), after: 0, version: 0, more: false, cells: vec![], tenants: vec![] };
        let ((map, current), announce) = (watch::channel(empty), watch::Sender::new(()));
        let (refreshes, announced) = (Arc::<AtomicUsize>::default(), announce.clone());
        let count = refreshes.clone();
        let changes = move |headers: HeaderMap, Query(query): Query<MapQuery>| async move {
            assert_eq!(headers["authorization"], format!("Bearer {TOKEN}"));
            if query.wait_ms == 0 {
                count.fetch_add(1, SeqCst);
            } else if query.lineage.is_some() {
                announced.subscribe().changed().await.unwrap();
            }
            Json(Authority::new(SECRET).sign(&*current.borrow()))
        };
        let routes = axum::Router::new().route(MAP_PATH, get(changes));
        let control = Server::new(routes.fallback(|| async { Json(json!({"by": "control"})) }));

        let shutdown = CancellationToken::new();
        let (address, served) = start_router(&control.port, &shutdown, adjust).await;
        let client = Client::new(&format!("http://{address}"), "").unwrap();
        let world = Self { control, map, announce, refreshes, address, client, shutdown, served };
        world.caught_up().await;
        world
    }

    /// Waits until the router has the current map, and is polling for the next.
    async fn caught_up(&self) {
        let caught_up = async {
            while self.client.get::<Value>("/healthz", &()).await.unwrap()["map_version"] != self.map.borrow().version
                || self.announce.receiver_count() == 0
            {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        in_time("the router to catch up", caught_up).await;
    }

    /// Changes the map without telling the router.
    fn place(&self, key: &ApiKey, cell: &str, urls: &[String]) -> Client {
        self.map.send_modify(|map| {
            map.version += 1;
            map.cells.retain(|known| known.name.as_str() != cell);
            map.cells.push(CellRoute {
                name: cell.parse().unwrap(),
                signer: "1".repeat(32).parse().unwrap(),
                generation: 0,
                urls: urls.to_vec(),
            });
            map.tenants.push(TenantRoute { id: key.tenant().unwrap(), cell: cell.parse().ok() });
        });
        self.client.with_token(key.expose())
    }

    /// Writes all of a request before it reads, as simple clients do, and reads until the router closes.
    async fn raw(&self, request: &[u8]) -> String {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(request).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        answer
    }
}

/// Posts `size` bytes, checks that they arrived whole, and says who answered.
async fn write(client: &Client, size: usize) -> Result<String, ClientError> {
    let body: Vec<u8> = (0..size).map(|at| (at % 251) as u8).collect();
    let digest = sha256(&[&body]).to_string();
    let seen: Value = Client::send(client.request(Method::POST, "/v1/memories").body(body)).await?.json().await?;
    assert_eq!(seen["body"], digest);
    Ok(seen["by"].as_str().unwrap().to_owned())
}

const SMALL: usize = 1000;
const LARGE: usize = 1 << 20;
