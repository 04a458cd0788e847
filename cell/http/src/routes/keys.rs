//! API keys.

use axum::Json;
use oml_api::{
    Empty, Page, Paging,
    keys::{IssuedKey, Key, Me, NewKey, Rotation},
    server::{Body, Path, Query},
};
use oml_domain::{KeyId, can};
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(issue_key, list_keys))
        .routes(routes!(rotate_key))
        .routes(routes!(revoke_key))
        .routes(routes!(me))
}

/// Issue a key, whose secret is shown once
#[utoipa::path(post, path = "/v1/keys", tag = "keys", request_body = NewKey, responses((status = OK, body = IssuedKey)))]
async fn issue_key(Allowed(session): Allowed<can::Manage>, Body(request): Body<NewKey>) -> Answer<IssuedKey> {
    Ok(Json(session.issue_key(request).await?))
}

/// List the keys within this key's grants
#[utoipa::path(get, path = "/v1/keys", tag = "keys", params(Paging), responses((status = OK, body = Page<Key>)))]
async fn list_keys(Allowed(session): Allowed<can::Manage>, Query(paging): Query<Paging>) -> Answer<Page<Key>> {
    Ok(Json(session.keys(paging)?))
}

/// Replace a key with one that differs only in id and secret
#[utoipa::path(post, path = "/v1/keys/{id}/rotate", tag = "keys", params(("id" = KeyId, Path)), request_body = Rotation, responses((status = OK, body = IssuedKey)))]
async fn rotate_key(
    Allowed(session): Allowed<can::Manage>,
    Path(id): Path<KeyId>,
    Body(rotation): Body<Rotation>,
) -> Answer<IssuedKey> {
    Ok(Json(session.rotate_key(id, rotation).await?))
}

/// Revoke a key
#[utoipa::path(post, path = "/v1/keys/{id}/revoke", tag = "keys", params(("id" = KeyId, Path)), responses((status = OK, body = Empty)))]
async fn revoke_key(Allowed(session): Allowed<can::Manage>, Path(id): Path<KeyId>, _: Body<Empty>) -> Answer<Empty> {
    Ok(Json(session.revoke_key(id).await?))
}

/// Describe the caller's own key
#[utoipa::path(get, path = "/v1/me", tag = "keys", responses((status = OK, body = Me)))]
async fn me(Allowed(session): Allowed<can::Read>, _: Query<Empty>) -> Answer<Me> {
    Ok(Json(session.me()?))
}
