//! Demoting, reopening and moving memories.

use axum::Json;
use oml_api::{
    Empty,
    retirement::{Demote, DemoteAuthor, Demoted, Destination},
    reviews::Standing,
    server::{Body, Path},
};
use oml_domain::{MemoryId, can};
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(demote))
        .routes(routes!(demote_author))
        .routes(routes!(reopen))
        .routes(routes!(move_memory))
}

/// Take a memory out of service, and keep its bytes
#[utoipa::path(post, path = "/v1/memories/{id}/demote", tag = "memories", params(("id" = MemoryId, Path)), request_body = Demote, responses((status = OK, body = Demoted)))]
async fn demote(
    Allowed(session): Allowed<can::Govern>,
    Path(id): Path<MemoryId>,
    Body(request): Body<Demote>,
) -> Answer<Demoted> {
    Ok(Json(session.demote(id, request).await?))
}

/// Take all that one key has written out of service, in one act
#[utoipa::path(post, path = "/v1/demotions", tag = "memories", request_body = DemoteAuthor, responses((status = OK, body = Demoted)))]
async fn demote_author(Allowed(session): Allowed<can::Govern>, Body(request): Body<DemoteAuthor>) -> Answer<Demoted> {
    Ok(Json(session.demote_author(request).await?))
}

/// Put someone else's rejected or expired claim back in the queue
#[utoipa::path(post, path = "/v1/memories/{id}/reopen", tag = "reviews", params(("id" = MemoryId, Path)), responses((status = OK, body = Standing)))]
async fn reopen(Allowed(session): Allowed<can::Review>, Path(id): Path<MemoryId>, _: Body<Empty>) -> Answer<Standing> {
    Ok(Json(session.reopen(id).await?))
}

/// Move a promoted memory, which is held again if its audience grows or its policy is stricter
#[utoipa::path(post, path = "/v1/memories/{id}/move", tag = "memories", params(("id" = MemoryId, Path)), request_body = Destination, responses((status = OK, body = Standing)))]
async fn move_memory(
    Allowed(session): Allowed<can::Govern>,
    Path(id): Path<MemoryId>,
    Body(to): Body<Destination>,
) -> Answer<Standing> {
    Ok(Json(session.move_memory(id, to.workarea).await?))
}
