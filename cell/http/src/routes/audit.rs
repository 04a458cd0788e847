//! The journal, and a tenant's status.

use axum::Json;
use oml_api::{
    Empty, Items, Page,
    journal::{JournalQuery, SignedEntry, TenantStatus},
    server::Query,
};
use oml_domain::{Signer, can};
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(journal)).routes(routes!(signers)).routes(routes!(status))
}

/// Read the signed journal
#[utoipa::path(get, path = "/v1/journal", tag = "audit", params(JournalQuery), responses((status = OK, body = Page<SignedEntry>)))]
async fn journal(
    Allowed(session): Allowed<can::Audit>,
    Query(query): Query<JournalQuery>,
) -> Answer<Page<SignedEntry>> {
    Ok(Json(session.journal(query).await?))
}

/// List the keys that sign, or have signed, the journal
#[utoipa::path(get, path = "/v1/journal/signers", tag = "audit", responses((status = OK, body = Items<Signer>)))]
async fn signers(Allowed(session): Allowed<can::Audit>, _: Query<Empty>) -> Json<Items<Signer>> {
    Json(Items { items: session.signers() })
}

/// Read the tenant's backlogs
#[utoipa::path(get, path = "/v1/status", tag = "audit", responses((status = OK, body = TenantStatus)))]
async fn status(Allowed(session): Allowed<can::Manage>, _: Query<Empty>) -> Answer<TenantStatus> {
    Ok(Json(session.status().await?))
}
