//! The listener for the control plane and for other cells. The cluster's token lets a caller in; to change or to fetch
//! a tenant it also needs a signed order or a move's ticket.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Body as Stream,
    extract::{Request, State},
    middleware::{Next, from_fn},
    routing::{get, post},
};
use futures::TryStreamExt;
use oml_api::{
    Empty, Problem,
    authority::Signed,
    internal::{
        ATTEST_PATH, Attestation, Challenge, ORDERS_PATH, Order, REBUILD_PATH, REPAIR_PATH, ROLL_PATH, Report,
        RollEntry, RollQuery, SITE_PATH, Site, SiteOrder,
        parcels::{
            KEY_PATH, KeyRequest, OBJECT_PATH, PARCEL_PATH, Parcel, RECEIPT_PATH, SealedKey, Ticket, VECTORS_PATH,
            Vector, Want, WantVectors,
        },
    },
    server::{Body, Path, Query, check_token, with_fallbacks},
    service::observed,
};
use oml_app::Cell;
use oml_domain::{FileId, TenantId, lake::Differences};

use crate::extract::Answer;

const MOST_REQUESTS: usize = 1024;

type Here = State<Arc<Cell>>;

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
        .route(ORDERS_PATH, post(obey))
        .route(REBUILD_PATH, post(rebuild))
        .route(REPAIR_PATH, post(repair_lake))
        .route(SITE_PATH, get(site).post(obey_as_site))
        .route(ROLL_PATH, get(roll))
        .route(ATTEST_PATH, post(attest))
        .route(KEY_PATH, post(key))
        .route(PARCEL_PATH, post(parcel))
        .route(RECEIPT_PATH, post(receipt))
        .route(VECTORS_PATH, post(vectors))
        .route(OBJECT_PATH, post(object))
        .route_layer(authenticate);
    with_fallbacks(observed(routes, "internal", MOST_REQUESTS).route("/healthz", get(async || "ok"))).with_state(cell)
}

async fn obey(State(cell): Here, Body(order): Body<Signed<Order>>) -> Answer<Report> {
    Ok(Json(Box::pin(cell.obey(&order)).await?))
}

async fn rebuild(State(cell): Here, Path(tenant): Path<TenantId>) -> Answer<Empty> {
    Ok(Json(cell.rebuild(tenant).await?))
}

async fn repair_lake(State(cell): Here, Path(tenant): Path<TenantId>, Body(found): Body<Differences>) -> Answer<Empty> {
    Ok(Json(cell.repair_lake(tenant, found).await?))
}

async fn site(State(cell): Here) -> Answer<Site> {
    Ok(Json(cell.site().await?))
}

async fn obey_as_site(State(cell): Here, Body(order): Body<Signed<SiteOrder>>) -> Answer<Site> {
    Ok(Json(cell.obey_as_site(&order).await?))
}

async fn roll(State(cell): Here, Query(query): Query<RollQuery>) -> Answer<Vec<RollEntry>> {
    Ok(Json(cell.roll(query.after).await?))
}

async fn attest(State(cell): Here, Body(challenges): Body<Vec<Challenge>>) -> Answer<Vec<Attestation>> {
    Ok(Json(cell.attest(challenges).await?))
}

async fn key(State(cell): Here, Body(request): Body<KeyRequest>) -> Answer<SealedKey> {
    Ok(Json(cell.send_key(&request).await?))
}

async fn parcel(State(cell): Here, Body((ticket, want)): Body<(Ticket, Want)>) -> Answer<Parcel> {
    Ok(Json(cell.send_parcel(ticket, want).await?))
}

async fn receipt(State(cell): Here, Body((ticket, changes)): Body<(Ticket, Vec<i64>)>) -> Answer<Empty> {
    Ok(Json(cell.take_receipt(ticket, &changes).await?))
}

async fn vectors(State(cell): Here, Body((ticket, want)): Body<(Ticket, WantVectors)>) -> Answer<Vec<Vector>> {
    Ok(Json(cell.send_vectors(ticket, want).await?))
}

async fn object(State(cell): Here, Body((ticket, file)): Body<(Ticket, FileId)>) -> Result<Stream, Problem> {
    Ok(Stream::from_stream(cell.send_object(ticket, file).await?.map_err(Problem::from)))
}
