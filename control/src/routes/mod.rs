//! The HTTP routes.

mod cells;
mod forward;
mod members;
mod tenants;

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router, middleware,
    routing::{get, post},
};
use oml_api::{
    Page, Paging, Problem,
    control::{BACKUP_PATH, CELLS_PATH, CONTROL_PATH, MAP_PATH, REBALANCE_PATH, TENANTS_PATH},
    server::with_fallbacks,
    service::observed,
};
use oml_domain::{Name, Refusal, limits, placement::Placement};
use serde_json::json;

use crate::{Service, map};

const BODY_BYTES: usize = 1 << 20;
const MOST_REQUESTS: usize = 1024;
/// How long a request waits for the order that it committed to be carried out.
const WAIT: Duration = Duration::from_secs(30);

type Answer<T> = Result<Json<T>, Problem>;
type Shared = axum::extract::State<Arc<Service>>;

pub fn all(service: Arc<Service>) -> Router {
    let to_leader = || middleware::from_fn_with_state(service.clone(), forward::to_leader);
    let routes = Router::new()
        .route(TENANTS_PATH, get(tenants::list).post(tenants::create))
        .route("/v1/tenants/{name}", get(tenants::show))
        .route("/v1/tenants/{name}/move", post(tenants::begin_move))
        .route("/v1/tenants/{name}/abort", post(tenants::abort))
        .route("/v1/tenants/{name}/suspend", post(tenants::suspend))
        .route("/v1/tenants/{name}/resume", post(tenants::resume))
        .route("/v1/tenants/{name}/acknowledge", post(tenants::acknowledge))
        .route("/v1/tenants/{name}/admin-key", post(tenants::admin_key))
        .route("/v1/tenants/{name}/delete", post(tenants::delete))
        .route("/v1/witness/{id}", get(tenants::witnessed))
        .route(CELLS_PATH, get(cells::list).post(cells::add))
        .route("/v1/cells/{name}", get(cells::status))
        .route("/v1/cells/{name}/cordon", post(cells::cordon))
        .route("/v1/cells/{name}/uncordon", post(cells::uncordon))
        .route("/v1/cells/{name}/drain", post(cells::drain))
        .route("/v1/cells/{name}/failover", post(cells::fail_over))
        .route("/v1/cells/{name}/remove", post(cells::remove))
        .route(REBALANCE_PATH, get(cells::rebalance))
        .route("/v1/control/add", post(members::add))
        .route("/v1/control/remove", post(members::remove))
        .route(BACKUP_PATH, get(members::backup))
        .route_layer(to_leader())
        .route(CONTROL_PATH, get(members::status));
    // Raft's calls and the routers' polls are never turned away, and would drown the operators' in every figure.
    let routes = observed(routes, "control", MOST_REQUESTS)
        .route(MAP_PATH, get(map::changes).route_layer(to_leader()))
        .route("/healthz", get(async || Json(json!({"status": "ok"}))));
    let raft = service.node.routes();
    with_fallbacks(routes.with_state(service).merge(raft))
}

impl Service {
    /// The first state of which `is_done` holds, or `None` if there is none in time.
    async fn wait_for(&self, is_done: impl FnMut(&Placement) -> bool) -> Option<Placement> {
        let mut states = self.node.subscribe();
        let done =
            self.stopping.run_until_cancelled(async { states.wait_for(is_done).await.ok().map(|state| state.clone()) });
        tokio::time::timeout(WAIT, done).await.ok().flatten().flatten()
    }
}

fn not_yet(fault: Option<String>) -> Refusal {
    let fault = fault.unwrap_or_else(|| "The cell has not answered yet.".to_owned());
    Refusal::unavailable(format!("{fault} The order is recorded, and is repeated until it is carried out."))
}

fn cursor(paging: &Paging) -> Result<Option<Name>, Refusal> {
    let name = paging.cursor.as_deref().map(str::parse).transpose();
    name.map_err(|_| Refusal::invalid("`cursor`: send the `next` of the page before."))
}

fn page<T>(mut all: impl Iterator<Item = T>, paging: &Paging, name: fn(&T) -> &Name) -> Answer<Page<T>> {
    let items: Vec<_> = all.by_ref().take(limits::page_size(paging.limit)?).collect();
    let next = all.next().and(items.last()).map(|last| name(last).to_string());
    Ok(Json(Page { items, next }))
}
