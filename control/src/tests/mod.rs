//! The control plane on real sockets, in front of a mock cell.

mod creating;
mod members;
mod restarts;
mod routes;

use std::{collections::HashMap, path::Path, sync::Arc};

use axum::{
    Json, Router,
    http::{HeaderMap, header::AUTHORIZATION},
    routing::{get, post},
};
use oml_api::{
    ApiKey, Client, ClientError, Paging, Problem,
    authority::{Authority, Signed},
    control::{MapQuery, MapUpdate, NewCell, NewTenant},
    crypto::sha256,
    internal::*,
    journal::signer_of,
    server::Query,
};
use oml_domain::{Code, Name, Refusal, tenure::Tenure};
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::{Config, Control, Service};

const TOKEN: &str = "the cluster's token";
const SECRET: &str = "a secret that only control nodes have";

fn name(name: &str) -> Name {
    name.parse().unwrap()
}

fn tenant(called: &str) -> NewTenant {
    NewTenant { name: name(called), cell: None, regions: Vec::new() }
}

#[track_caller]
fn refused<T>(answer: Result<T, ClientError>) -> Problem {
    match answer.map(drop) {
        Err(ClientError::Refused(problem)) => problem,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    Willing,
    /// Holds each order until the mood changes.
    Stalled,
    Refusing(Code),
}

/// Any number of cells that provision tenants, and do nothing else.
struct MockCell {
    mood: watch::Sender<Mood>,
    orders: watch::Sender<Vec<Order>>,
    urls: tokio::sync::Mutex<HashMap<String, String>>,
}

impl MockCell {
    fn new() -> Self {
        Self { mood: watch::Sender::new(Mood::Willing), orders: watch::Sender::default(), urls: Default::default() }
    }

    async fn start(&self, called: &str) -> String {
        let ((listener, url), mut moods, record, orders) =
            (listen().await, self.mood.subscribe(), self.orders.clone(), self.orders.clone());
        let signer = signer_of(&sha256(&[called.as_bytes()]).0);
        let (id, site) = (signer.id, Site { signer, standby: false, generation: 0, lost: false });
        let obey = move |headers: HeaderMap, Json(order): Json<Signed<Order>>| async move {
            assert_eq!(headers[AUTHORIZATION], format!("Bearer {TOKEN}"));
            record.send_modify(|orders| orders.push(Authority::new(SECRET).public_key().open(&order).unwrap()));
            match *moods.wait_for(|mood| *mood != Mood::Stalled).await.unwrap() {
                Mood::Refusing(code) => Err(Problem::from(Refusal::new(code, "No."))),
                _ => Ok(Json(Report::default())),
            }
        };
        let roll = move |Query(RollQuery { after }): Query<RollQuery>| async move {
            let entry = |order: &Order| RollEntry {
                tenant: order.tenant,
                epoch: 1,
                tenure: Tenure::Serving,
                head: Mark::default(),
            };
            Json(
                orders
                    .borrow()
                    .iter()
                    .filter(|order| order.cell == id && after.is_none())
                    .map(entry)
                    .collect::<Vec<_>>(),
            )
        };
        let routes = Router::new().route(ORDERS_PATH, post(obey)).route(ROLL_PATH, get(roll));
        let routes = routes.route(SITE_PATH, get(Json(site))).route(ATTEST_PATH, post("[]"));
        tokio::spawn(axum::serve(listener, routes).into_future());
        url
    }

    fn provisions(&self) -> Vec<Order> {
        self.orders.borrow().iter().filter(|order| matches!(order.act, Act::Provision { .. })).cloned().collect()
    }

    async fn called(&self, called: &str, region: &str) -> NewCell {
        let internal_url = self.urls.lock().await.entry(called.to_owned()).or_insert(self.start(called).await).clone();
        let urls = vec![internal_url.clone()];
        NewCell {
            name: name(called),
            region: name(region),
            urls,
            internal_url,
            weight: None,
            capacity: None,
            standby: None,
        }
    }

    async fn has_orders(&self, count: usize) {
        let mut orders = self.orders.subscribe();
        while self.provisions().len() < count {
            orders.changed().await.unwrap();
        }
    }
}

struct Running {
    operator: Client,
    router: Client,
    service: Arc<Service>,
    shutdown: CancellationToken,
    served: JoinHandle<anyhow::Result<()>>,
}

impl Running {
    async fn start(dir: &Path, key: &ApiKey, configured: bool) -> Self {
        Self::among(dir, key, configured, listen().await, &[]).await
    }

    async fn among(
        dir: &Path,
        key: &ApiKey,
        configured: bool,
        (listener, url): (TcpListener, String),
        peers: &[String],
    ) -> Self {
        let (operator, peers) = (configured.then(|| (key.id(), key.hash())), peers.to_vec());
        let config =
            Config { dir: dir.into(), cluster_token: TOKEN.into(), control_secret: SECRET.into(), operator, peers };
        let control = Control::open(config).await.unwrap();
        let (shutdown, service) = (CancellationToken::new(), control.service.clone());
        let served = tokio::spawn(control.serve(listener, shutdown.clone()));
        let operator = Client::new(&url, key.expose()).unwrap();
        Self { router: operator.with_token(TOKEN), operator, service, shutdown, served }
    }

    async fn stop(self) {
        self.shutdown.cancel();
        self.served.await.unwrap().unwrap();
    }

    async fn map(&self, query: &MapQuery) -> Result<MapUpdate, ClientError> {
        Ok(Authority::new(SECRET).public_key().open(&self.router.map(query).await?).unwrap())
    }

    async fn tenant_names(&self) -> Vec<String> {
        let page = self.operator.tenants(&Paging::default()).await.unwrap();
        page.items.iter().map(|tenant| tenant.name.to_string()).collect()
    }
}

/// A control plane that knows one cell, `cell-1` in `eu`.
struct World {
    control: Running,
    cell: MockCell,
    key: ApiKey,
    dir: TempDir,
}

impl World {
    async fn start() -> Self {
        let (dir, key, cell) = (TempDir::new().unwrap(), ApiKey::generate(None), MockCell::new());
        let control = Running::start(dir.path(), &key, true).await;
        control.operator.add_cell(&cell.called("cell-1", "eu").await).await.unwrap();
        Self { control, cell, key, dir }
    }
}
