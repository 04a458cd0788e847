//! Erasure, and rotating the tenant key.

use axum::Json;
use oml_api::{
    Empty,
    erasures::{Certificate, Erase, Erased, NewErasure, Rotated},
    server::{Body, Path, Query},
};
use oml_domain::{ErasureId, MemoryId, can};
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(erase))
        .routes(routes!(erase_all))
        .routes(routes!(certificate))
        .routes(routes!(rotate_tenant_key))
}

/// Erase a memory, in any state, by destroying its key
#[utoipa::path(post, path = "/v1/memories/{id}/erase", tag = "erasure", params(("id" = MemoryId, Path)), request_body = Erase, responses((status = OK, body = Erased)))]
async fn erase(
    Allowed(session): Allowed<can::Manage>,
    Path(id): Path<MemoryId>,
    Body(request): Body<Erase>,
) -> Answer<Erased> {
    Ok(Json(session.erase(id, request).await?))
}

/// Erase a subject, a workarea, an author's memories, or a principal's name
#[utoipa::path(post, path = "/v1/erasures", tag = "erasure", request_body = NewErasure, responses((status = OK, body = Erased)))]
async fn erase_all(Allowed(session): Allowed<can::Manage>, Body(request): Body<NewErasure>) -> Answer<Erased> {
    Ok(Json(session.erase_all(request).await?))
}

/// Read an erasure's signed certificate
#[utoipa::path(get, path = "/v1/erasures/{id}", tag = "erasure", params(("id" = ErasureId, Path)), responses((status = OK, body = Certificate)))]
async fn certificate(
    Allowed(session): Allowed<can::Manage>,
    Path(id): Path<ErasureId>,
    _: Query<Empty>,
) -> Answer<Certificate> {
    Ok(Json(session.certificate(id).await?))
}

/// Replace the tenant key, and destroy the old one
#[utoipa::path(post, path = "/v1/tenant-key/rotate", tag = "erasure", responses((status = OK, body = Rotated)))]
async fn rotate_tenant_key(Allowed(session): Allowed<can::Oversee>, _: Body<Empty>) -> Answer<Rotated> {
    Ok(Json(session.rotate_tenant_key().await?))
}
