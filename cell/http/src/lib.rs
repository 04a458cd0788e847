//! HTTP and MCP, the driving side of a cell. Both only translate: the use cases are the app's.

mod extract;
mod internal;
mod mcp;
mod openapi;
mod routes;

use std::sync::Arc;

use axum::{Router, routing::get};
use bytes::Bytes;
pub use internal::internal;
use oml_api::{server::with_fallbacks, service::observed};
use oml_app::Cell;
pub use openapi::openapi;

/// What the router forwards to. A browser may call MCP only from one of `origins`.
pub fn public(cell: Arc<Cell>, origins: Vec<String>, most_requests: usize) -> Router {
    let document = Bytes::from(openapi().to_string());
    let routes = Router::from(routes::all())
        .route("/v1/openapi.json", get(async || ([(http::header::CONTENT_TYPE, "application/json")], document)))
        .route("/mcp", mcp::endpoint(origins));
    observed(with_fallbacks(routes), "public", most_requests).with_state(cell)
}
