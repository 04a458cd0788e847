//! The HTTP routes.

use std::sync::Arc;

use axum::{Json, Router, body::Body, extract::State, http::HeaderMap, routing::get};
use oml_api::{
    Page, Paging, Problem,
    control::{CELLS_PATH, Cell, CreatedTenant, MAP_PATH, NewCell, TENANTS_PATH, Tenant},
    server::{Path, Query, from_json, read_body, with_fallbacks},
};
use oml_domain::{
    Name, Refusal,
    placement::{CellSpec, Change},
};
use serde_json::{Value, json};

use crate::{Service, auth::Operator, map};

const BODY_BYTES: usize = 1 << 20;
const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

type Answer<T> = Result<Json<T>, Problem>;

pub fn all(service: Arc<Service>) -> Router {
    let routes = Router::new()
        .route(TENANTS_PATH, get(tenants).post(create_tenant))
        .route("/v1/tenants/{name}", get(tenant))
        .route(CELLS_PATH, get(cells).post(add_cell))
        .route(MAP_PATH, get(map::changes))
        .route("/healthz", get(health));
    with_fallbacks(routes).with_state(service)
}

async fn create_tenant(
    State(service): State<Arc<Service>>,
    operator: Operator,
    headers: HeaderMap,
    body: Body,
) -> Answer<CreatedTenant> {
    let body = read_body(body, BODY_BYTES).await?;
    let (new, request) = (from_json(&body)?, operator.request(&headers, TENANTS_PATH, &body)?);
    Ok(Json(service.create_tenant(new, operator.key.id(), request).await?))
}

async fn tenants(operator: Operator, Query(paging): Query<Paging>) -> Answer<Page<Tenant>> {
    let tenants = operator.state.tenants_after(cursor(&paging)?).map(Tenant::from);
    page(tenants, &paging, |tenant| &tenant.name)
}

async fn tenant(operator: Operator, Path(name): Path<Name>) -> Answer<Tenant> {
    let tenant = operator.state.tenant_named(&name).ok_or_else(|| Refusal::not_found(format!("tenant `{name}`")))?;
    Ok(Json(tenant.into()))
}

async fn add_cell(
    State(service): State<Arc<Service>>,
    operator: Operator,
    headers: HeaderMap,
    body: Body,
) -> Answer<Cell> {
    let body = read_body(body, BODY_BYTES).await?;
    let spec = CellSpec::try_from(from_json::<NewCell>(&body)?)?;
    let name = spec.name.clone();
    service.node.write(operator.request(&headers, CELLS_PATH, &body)?, |_| Ok(Change::RegisterCell(spec))).await?;
    let state = service.node.read().await?;
    Ok(Json(state.cell(&name).ok_or_else(|| Refusal::not_found(format!("cell `{name}`")))?.into()))
}

async fn cells(operator: Operator, Query(paging): Query<Paging>) -> Answer<Page<Cell>> {
    let after = cursor(&paging)?;
    let cells = operator.state.cells().filter(|cell| Some(&cell.name) > after.as_ref()).map(Cell::from);
    page(cells, &paging, |cell| &cell.name)
}

async fn health(State(service): State<Arc<Service>>) -> Answer<Value> {
    Ok(Json(json!({"status": "ok", "map_version": service.node.read().await?.version()})))
}

fn cursor(paging: &Paging) -> Result<Option<Name>, Refusal> {
    let name = paging.cursor.as_deref().map(str::parse).transpose();
    name.map_err(|_| Refusal::invalid("`cursor`: send the `next` of the page before."))
}

fn page<T>(mut all: impl Iterator<Item = T>, paging: &Paging, name: fn(&T) -> &Name) -> Answer<Page<T>> {
    let limit = paging.limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=MAX_PAGE).contains(&limit) {
        return Err(Refusal::invalid(format!("`limit`: a page holds 1 to {MAX_PAGE} items.")).into());
    }
    let items: Vec<_> = all.by_ref().take(limit).collect();
    let next = all.next().and(items.last()).map(|last| name(last).to_string());
    Ok(Json(Page { items, next }))
}
