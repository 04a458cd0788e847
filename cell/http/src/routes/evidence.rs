//! Checkpoints, evidence bundles and disclosures.

use axum::{
    Json,
    body::Body as Stream,
    response::{IntoResponse, Response},
};
use futures::TryStreamExt;
use http::header;
use oml_api::{
    Empty, Items, Problem,
    bundle::{Export, NewDisclosure},
    checkpoint::{Checkpoint, Sizes},
    proposals::Proposal,
    server::{Body, Query},
};
use oml_domain::{Digest, can};
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(checkpoint))
        .routes(routes!(consistency))
        .routes(routes!(export_evidence))
        .routes(routes!(propose_disclosure))
}

/// Get a signed checkpoint of the journal
#[utoipa::path(get, path = "/v1/journal/checkpoint", tag = "audit", responses((status = OK, body = Checkpoint)))]
async fn checkpoint(Allowed(session): Allowed<can::Audit>, _: Query<Empty>) -> Answer<Checkpoint> {
    Ok(Json(session.checkpoint().await?))
}

/// Prove that the journal at one size extends itself at a smaller one (RFC 9162)
#[utoipa::path(get, path = "/v1/journal/consistency", tag = "audit", params(Sizes), responses((status = OK, body = Items<Digest>)))]
async fn consistency(Allowed(session): Allowed<can::Audit>, Query(sizes): Query<Sizes>) -> Answer<Items<Digest>> {
    Ok(Json(Items { items: session.consistency(sizes).await? }))
}

/// Export a bundle of evidence that can be verified without the server
#[utoipa::path(post, path = "/v1/audit/exports", tag = "audit", request_body = Export, responses((status = OK, body = String, content_type = "application/jsonl")))]
async fn export_evidence(Allowed(session): Allowed<can::Audit>, Body(of): Body<Export>) -> Result<Response, Problem> {
    let headers = [
        (header::CONTENT_TYPE, "application/jsonl"),
        (header::CONTENT_DISPOSITION, "attachment"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, Stream::from_stream(session.export_evidence(of).await?.map_err(Problem::from))).into_response())
}

/// Propose that a subject's unpromoted text may be exported
#[utoipa::path(post, path = "/v1/disclosures", tag = "audit", request_body = NewDisclosure, responses((status = OK, body = Proposal)))]
async fn propose_disclosure(Allowed(session): Allowed<can::Audit>, Body(new): Body<NewDisclosure>) -> Answer<Proposal> {
    Ok(Json(session.propose_disclosure(new).await?))
}
