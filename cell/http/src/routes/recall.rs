//! Finding promoted memories.

use axum::Json;
use oml_api::{
    brief::{Brief, NewBrief},
    graph::{NewTrace, Trace},
    recall::{Recall, Recalled},
    server::Body,
};
use oml_domain::can;
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(recall)).routes(routes!(brief)).routes(routes!(trace))
}

/// Search promoted memories
#[utoipa::path(post, path = "/v1/recall", tag = "memories", request_body = Recall, responses((status = OK, body = Recalled)))]
async fn recall(Allowed(session): Allowed<can::Read>, Body(request): Body<Recall>) -> Answer<Recalled> {
    Ok(Json(session.recall(request).await?))
}

/// Get the steering and a line for each memory, to start a task with
#[utoipa::path(post, path = "/v1/brief", tag = "memories", request_body = NewBrief, responses((status = OK, body = Brief)))]
async fn brief(Allowed(session): Allowed<can::Read>, Body(request): Body<NewBrief>) -> Answer<Brief> {
    Ok(Json(session.brief(request).await?))
}

/// Walk lineage, edges and entities from a memory or an entity
#[utoipa::path(post, path = "/v1/trace", tag = "memories", request_body = NewTrace, responses((status = OK, body = Trace)))]
async fn trace(Allowed(session): Allowed<can::Read>, Body(request): Body<NewTrace>) -> Answer<Trace> {
    Ok(Json(session.trace(request).await?))
}
