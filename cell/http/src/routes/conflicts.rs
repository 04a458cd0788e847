//! Promoted memories that repeat or contradict each other.

use axum::Json;
use oml_api::{
    Page,
    conflicts::{Conflict, Revert, Settle, Settled},
    memories::AreaPage,
    server::{Body, Query},
};
use oml_domain::can;
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_conflicts)).routes(routes!(settle)).routes(routes!(revert))
}

/// List the open conflicts among promoted memories
#[utoipa::path(get, path = "/v1/conflicts", tag = "conflicts", params(AreaPage), responses((status = OK, body = Page<Conflict>)))]
async fn list_conflicts(Allowed(session): Allowed<can::Read>, Query(query): Query<AreaPage>) -> Answer<Page<Conflict>> {
    Ok(Json(session.conflicts(query).await?))
}

/// Settle a conflict between two memories that others wrote
#[utoipa::path(post, path = "/v1/conflicts/settle", tag = "conflicts", request_body = Settle, responses((status = OK, body = Settled)))]
async fn settle(Allowed(session): Allowed<can::Review>, Body(request): Body<Settle>) -> Answer<Settled> {
    Ok(Json(session.settle(request).await?))
}

/// Undo a settlement; what it demoted is held for review
#[utoipa::path(post, path = "/v1/conflicts/revert", tag = "conflicts", request_body = Revert, responses((status = OK, body = Settled)))]
async fn revert(Allowed(session): Allowed<can::Review>, Body(request): Body<Revert>) -> Answer<Settled> {
    Ok(Json(session.revert(request).await?))
}
