//! Uploading files, and fetching them.

use axum::{
    Json,
    body::{Body, HttpBody},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt};
use http::{HeaderMap, header};
use oml_api::{
    Empty, Problem,
    attachments::{Extract, Uploaded},
    memories::Within,
    server::{Path, Query, broke_off},
};
use oml_app::Download;
use oml_domain::{MemoryId, ServeId, attachment::FileDigest, can};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer, single};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(upload))
        .routes(routes!(download))
        .routes(routes!(extract))
        .routes(routes!(download_served))
        .routes(routes!(extract_served))
}

/// A file's bytes.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
struct File(Download);

/// Whatever the file is, a browser saves it. It never shows it as a page of this origin.
impl IntoResponse for File {
    fn into_response(self) -> Response {
        let Download { size, body } = self.0;
        let headers = [
            (header::CONTENT_TYPE, "application/octet-stream"),
            (header::CONTENT_DISPOSITION, "attachment"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        (headers, [(header::CONTENT_LENGTH, size)], Body::from_stream(body.map_err(Problem::from))).into_response()
    }
}

/// Upload a file of up to 64 MiB, to cite within 24 hours
#[utoipa::path(post, path = "/v1/attachments", tag = "attachments", request_body(content = File, content_type = "*/*"), responses((status = OK, body = Uploaded)))]
async fn upload(
    Allowed(session): Allowed<can::Write>,
    _: Query<Empty>,
    headers: HeaderMap,
    body: Body,
) -> Answer<Uploaded> {
    let (media_type, size) = (single(&headers, "content-type")?, body.size_hint().exact());
    let body = body.into_data_stream().map_err(|_| broke_off().into());
    Ok(Json(session.upload(media_type, size, body.boxed()).await?))
}

/// Fetch an attachment of a memory
#[utoipa::path(get, path = "/v1/memories/{id}/attachments/{digest}", tag = "attachments", params(("id" = MemoryId, Path), ("digest" = FileDigest, Path), Within), responses((status = OK, body = File, content_type = "application/octet-stream")))]
async fn download(
    Allowed(session): Allowed<can::Read>,
    Path((id, digest)): Path<(MemoryId, FileDigest)>,
    Query(within): Query<Within>,
) -> Result<File, Problem> {
    Ok(File(session.download(id, within.workarea.as_ref(), digest).await?))
}

/// Read the text of an attachment of a memory
#[utoipa::path(get, path = "/v1/memories/{id}/attachments/{digest}/text", tag = "attachments", params(("id" = MemoryId, Path), ("digest" = FileDigest, Path), Within), responses((status = OK, body = Extract)))]
async fn extract(
    Allowed(session): Allowed<can::Read>,
    Path((id, digest)): Path<(MemoryId, FileDigest)>,
    Query(within): Query<Within>,
) -> Answer<Extract> {
    Ok(Json(session.extract(id, within.workarea.as_ref(), digest).await?))
}

/// Fetch an attachment under a serve, which a verdict needs
#[utoipa::path(get, path = "/v1/reviews/{serve_id}/attachments/{digest}", tag = "reviews", params(("serve_id" = ServeId, Path), ("digest" = FileDigest, Path)), responses((status = OK, body = File, content_type = "application/octet-stream")))]
async fn download_served(
    Allowed(session): Allowed<can::Review>,
    Path((id, digest)): Path<(ServeId, FileDigest)>,
    _: Query<Empty>,
) -> Result<File, Problem> {
    Ok(File(session.download(id, digest).await?))
}

/// Read the text of an attachment under a serve
#[utoipa::path(get, path = "/v1/reviews/{serve_id}/attachments/{digest}/text", tag = "reviews", params(("serve_id" = ServeId, Path), ("digest" = FileDigest, Path)), responses((status = OK, body = Extract)))]
async fn extract_served(
    Allowed(session): Allowed<can::Review>,
    Path((id, digest)): Path<(ServeId, FileDigest)>,
    _: Query<Empty>,
) -> Answer<Extract> {
    Ok(Json(session.extract(id, digest).await?))
}
