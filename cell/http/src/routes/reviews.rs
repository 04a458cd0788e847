//! Serves and verdicts.

use axum::Json;
use oml_api::{
    Empty, Items, Results,
    reviews::{NextReviews, Serve, ServeVerdict, Standing, StuckQueue, Verdict, Verdicts},
    server::{Body, Path, Query},
};
use oml_domain::{ServeId, can};
use serde_json::value::RawValue;
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer, items};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(next_reviews))
        .routes(routes!(verdict))
        .routes(routes!(verdicts))
        .routes(routes!(release))
        .routes(routes!(stuck_reviews))
}

/// Find held claims that the live keys can never promote, among each workarea's oldest 1,000
#[utoipa::path(get, path = "/v1/reviews/stuck", tag = "reviews", responses((status = OK, body = Items<StuckQueue>)))]
async fn stuck_reviews(Allowed(session): Allowed<can::Manage>, _: Query<Empty>) -> Answer<Items<StuckQueue>> {
    Ok(Json(Items { items: session.stuck_reviews().await? }))
}

/// Lease the oldest held memories that this key may judge
#[utoipa::path(post, path = "/v1/reviews/next", tag = "reviews", request_body = NextReviews, responses((status = OK, body = Items<Serve>)))]
async fn next_reviews(
    Allowed(session): Allowed<can::Review>,
    Body(request): Body<NextReviews>,
) -> Answer<Items<Serve>> {
    Ok(Json(Items {
        items: session
            .batch(request.limit.unwrap_or(0), |session| async move { session.next_reviews(request).await })
            .await?,
    }))
}

/// Approve or reject a served memory
#[utoipa::path(post, path = "/v1/reviews/{serve_id}/verdict", tag = "reviews", params(("serve_id" = ServeId, Path)), request_body = Verdict, responses((status = OK, body = Standing)))]
async fn verdict(
    Allowed(session): Allowed<can::Review>,
    Path(serve_id): Path<ServeId>,
    Body(verdict): Body<Verdict>,
) -> Answer<Standing> {
    let Verdict { digest, decision, reason } = verdict;
    Ok(Json(session.verdict(ServeVerdict { serve_id, digest, decision, reason }).await?))
}

/// Give up to 500 verdicts
#[utoipa::path(post, path = "/v1/reviews/verdicts", tag = "reviews", request_body = Verdicts<ServeVerdict>, responses((status = OK, body = Results<Standing>)))]
async fn verdicts(
    Allowed(session): Allowed<can::Review>,
    Body(batch): Body<Verdicts<Box<RawValue>>>,
) -> Answer<Results<Standing>> {
    Ok(Json(
        session
            .batch(batch.verdicts.len(), |session| async move {
                session.verdicts(items("verdicts", &batch.verdicts)?).await
            })
            .await?
            .into_iter()
            .collect(),
    ))
}

/// Give a serve back without a verdict
#[utoipa::path(post, path = "/v1/reviews/{serve_id}/release", tag = "reviews", params(("serve_id" = ServeId, Path)), responses((status = OK, body = Empty)))]
async fn release(Allowed(session): Allowed<can::Review>, Path(id): Path<ServeId>, _: Body<Empty>) -> Answer<Empty> {
    Ok(Json(session.release(id).await?))
}
