//! Webhooks.

use axum::Json;
use oml_api::{
    Empty, Items,
    server::{Body, Path, Query},
    webhooks::{NewWebhook, Webhook},
};
use oml_domain::{WebhookId, can};
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(add_webhook, list_webhooks)).routes(routes!(remove_webhook))
}

/// Have the journal sent to a URL from here on, as signed CloudEvents
#[utoipa::path(post, path = "/v1/webhooks", tag = "webhooks", request_body = NewWebhook, responses((status = OK, body = Webhook)))]
async fn add_webhook(Allowed(session): Allowed<can::Oversee>, Body(request): Body<NewWebhook>) -> Answer<Webhook> {
    Ok(Json(session.add_webhook(request).await?))
}

/// List the webhooks, with how far each has come
#[utoipa::path(get, path = "/v1/webhooks", tag = "webhooks", responses((status = OK, body = Items<Webhook>)))]
async fn list_webhooks(Allowed(session): Allowed<can::Oversee>, _: Query<Empty>) -> Answer<Items<Webhook>> {
    Ok(Json(Items { items: session.webhooks().await? }))
}

/// Remove a webhook
#[utoipa::path(post, path = "/v1/webhooks/{id}/remove", tag = "webhooks", params(("id" = WebhookId, Path)), responses((status = OK, body = Empty)))]
async fn remove_webhook(
    Allowed(session): Allowed<can::Oversee>,
    Path(id): Path<WebhookId>,
    _: Body<Empty>,
) -> Answer<Empty> {
    Ok(Json(session.remove_webhook(id).await?))
}
