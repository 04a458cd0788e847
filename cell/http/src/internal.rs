//! The listener that only the control plane may call.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Request, State},
    middleware::{Next, from_fn},
    routing::{get, post},
};
use oml_api::{
    Empty, Problem,
    internal::{PROVISION_PATH, Provision, REBUILD_PATH},
    server::{Body, Path, check_token, with_fallbacks},
};
use oml_app::Cell;
use oml_domain::TenantId;

use crate::extract::Answer;

pub fn internal(cell: Arc<Cell>, cluster_token: &str) -> Router {
    let token = Arc::<str>::from(cluster_token);
    let authenticate = from_fn(move |request: Request, next: Next| {
        let checked = check_token(request.headers(), &token);
        async move {
            checked?;
            Ok::<_, Problem>(next.run(request).await)
        }
    });
    let routes = Router::new()
        .route(PROVISION_PATH, post(provision))
        .route(REBUILD_PATH, post(rebuild))
        .route_layer(authenticate);
    with_fallbacks(routes.route("/healthz", get(async || "ok"))).with_state(cell)
}

async fn provision(State(cell): State<Arc<Cell>>, Body(order): Body<Provision>) -> Answer<Empty> {
    Ok(Json(cell.provision(order).await?))
}

async fn rebuild(State(cell): State<Arc<Cell>>, Path(tenant): Path<TenantId>) -> Answer<Empty> {
    Ok(Json(cell.rebuild(tenant).await?))
}
