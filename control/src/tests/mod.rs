//! The control plane on real sockets, in front of a mock cell.

mod creating;
mod restarts;
mod routes;

use std::{path::Path, sync::Arc};

use axum::{
    Json, Router,
    http::{HeaderMap, header::AUTHORIZATION},
    routing::post,
};
use oml_api::{
    ApiKey, Client, ClientError, Paging, Problem,
    control::{NewCell, NewTenant},
    internal::{PROVISION_PATH, Provision},
};
use oml_domain::{Code, Name, Refusal};
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::{Config, Control, Service};

const TOKEN: &str = "the cluster's token";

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

struct MockCell {
    url: String,
    mood: watch::Sender<Mood>,
    orders: watch::Receiver<Vec<Provision>>,
}

impl MockCell {
    async fn start() -> Self {
        let ((listener, url), (mood, mut moods)) = (listen().await, watch::channel(Mood::Willing));
        let (record, orders) = watch::channel(Vec::new());
        let provision = move |headers: HeaderMap, Json(order): Json<Provision>| async move {
            assert_eq!(headers[AUTHORIZATION], format!("Bearer {TOKEN}"));
            record.send_modify(|orders| orders.push(order));
            match *moods.wait_for(|mood| *mood != Mood::Stalled).await.unwrap() {
                Mood::Refusing(code) => Err(Problem::from(Refusal::new(code, "No."))),
                _ => Ok(()),
            }
        };
        tokio::spawn(axum::serve(listener, Router::new().route(PROVISION_PATH, post(provision))).into_future());
        Self { url, mood, orders }
    }

    fn called(&self, called: &str, region: &str) -> NewCell {
        let (urls, internal_url) = (vec![self.url.clone()], self.url.clone());
        NewCell { name: name(called), region: name(region), urls, internal_url, weight: None, capacity: None }
    }

    async fn has_orders(&self, count: usize) {
        self.orders.clone().wait_for(|orders| orders.len() >= count).await.unwrap();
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
        let operator = configured.then(|| (key.id(), key.hash()));
        let control = Control::open(Config { dir: dir.into(), cluster_token: TOKEN.into(), operator }).await.unwrap();
        let ((listener, url), shutdown, service) = (listen().await, CancellationToken::new(), control.0.clone());
        let served = tokio::spawn(control.serve(listener, shutdown.clone()));
        let operator = Client::new(&url, key.expose()).unwrap();
        Self { router: operator.with_token(TOKEN), operator, service, shutdown, served }
    }

    async fn stop(self) {
        self.shutdown.cancel();
        self.served.await.unwrap().unwrap();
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
        let (dir, key, cell) = (TempDir::new().unwrap(), ApiKey::generate(None), MockCell::start().await);
        let control = Running::start(dir.path(), &key, true).await;
        control.operator.add_cell(&cell.called("cell-1", "eu")).await.unwrap();
        Self { control, cell, key, dir }
    }
}
