//! Reports for recovering from a bad memory.

use axum::Json;
use oml_api::{
    reports::{Exposure, ExposureQuery, Reviewers, ReviewersQuery},
    server::{Path, Query},
};
use oml_domain::{MemoryId, can};
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(exposure)).routes(routes!(reviewers))
}

/// List what derives from a memory, who read any of it, and what they wrote afterwards
#[utoipa::path(get, path = "/v1/audit/exposure/{id}", tag = "audit", params(("id" = MemoryId, Path), ExposureQuery), responses((status = OK, body = Exposure)))]
async fn exposure(
    Allowed(session): Allowed<can::Audit>,
    Path(id): Path<MemoryId>,
    Query(query): Query<ExposureQuery>,
) -> Answer<Exposure> {
    Ok(Json(session.exposure(id, query).await?))
}

/// Count each reviewer's verdicts, and find the pairs who approve each other's claims
#[utoipa::path(get, path = "/v1/audit/reviewers", tag = "audit", params(ReviewersQuery), responses((status = OK, body = Reviewers)))]
async fn reviewers(Allowed(session): Allowed<can::Audit>, Query(query): Query<ReviewersQuery>) -> Answer<Reviewers> {
    Ok(Json(session.reviewers(query).await?))
}
