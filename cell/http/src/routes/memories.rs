//! Writing and reading memories.

use axum::Json;
use oml_api::{
    Page, Results,
    memories::{AreaPage, Memory, MemoryQuery, NewMemories, NewMemory, Within, WorkQuery, Written},
    passages::{Excerpt, PassageQuery},
    server::{Body, Path, Query},
};
use oml_domain::{MemoryId, can};
use serde_json::value::RawValue;
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer, items};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(remember, list_memories))
        .routes(routes!(remember_all))
        .routes(routes!(get_memory))
        .routes(routes!(my_work))
        .routes(routes!(passages))
        .routes(routes!(episodes))
}

/// Write a claim, which is held until it is reviewed
#[utoipa::path(post, path = "/v1/memories", tag = "memories", request_body = NewMemory, responses((status = OK, body = Written)))]
async fn remember(Allowed(session): Allowed<can::Write>, Body(memory): Body<NewMemory>) -> Answer<Written> {
    Ok(Json(session.remember(memory).await?))
}

/// Write up to 500 claims
#[utoipa::path(post, path = "/v1/memories/batch", tag = "memories", request_body = NewMemories<NewMemory>, responses((status = OK, body = Results<Written>)))]
async fn remember_all(
    Allowed(session): Allowed<can::Write>,
    Body(batch): Body<NewMemories<Box<RawValue>>>,
) -> Answer<Results<Written>> {
    let written = session
        .batch(batch.items.len(), |session| async move { session.remember_all(items("items", &batch.items)?).await });
    Ok(Json(written.await?.into_iter().collect()))
}

/// List promoted memories, or find the current version under a key
#[utoipa::path(get, path = "/v1/memories", tag = "memories", params(MemoryQuery), responses((status = OK, body = Page<Memory>)))]
async fn list_memories(Allowed(session): Allowed<can::Read>, Query(query): Query<MemoryQuery>) -> Answer<Page<Memory>> {
    Ok(Json(session.memories(query).await?))
}

/// Read one memory, with its history
#[utoipa::path(get, path = "/v1/memories/{id}", tag = "memories", params(("id" = MemoryId, Path), Within), responses((status = OK, body = Memory)))]
async fn get_memory(
    Allowed(session): Allowed<can::Read>,
    Path(id): Path<MemoryId>,
    Query(within): Query<Within>,
) -> Answer<Memory> {
    Ok(Json(session.memory(id, within.workarea.as_ref()).await?))
}

/// List one's own claims that are not served, with what reviewers said
#[utoipa::path(get, path = "/v1/my-work", tag = "memories", params(WorkQuery), responses((status = OK, body = Page<Memory>)))]
async fn my_work(Allowed(session): Allowed<can::Write>, Query(query): Query<WorkQuery>) -> Answer<Page<Memory>> {
    Ok(Json(session.my_work(query).await?))
}

/// Read a part of a long text, or of a file's
#[utoipa::path(get, path = "/v1/memories/{id}/passages", tag = "memories", params(("id" = MemoryId, Path), PassageQuery),
    responses((status = OK, body = Excerpt)))]
async fn passages(
    Allowed(session): Allowed<can::Read>,
    Path(id): Path<MemoryId>,
    Query(query): Query<PassageQuery>,
) -> Answer<Excerpt> {
    Ok(Json(session.passages(id, query).await?))
}

/// List the promoted episodes that nothing consolidates yet
#[utoipa::path(get, path = "/v1/episodes", tag = "memories", params(AreaPage), responses((status = OK, body = Page<Memory>)))]
async fn episodes(Allowed(session): Allowed<can::Review>, Query(query): Query<AreaPage>) -> Answer<Page<Memory>> {
    Ok(Json(session.episodes(query).await?))
}
