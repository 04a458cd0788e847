//! One request's way through: where it goes, and when it is sent again.

use std::{error::Error, sync::Arc, time::Duration};

use axum::{
    Json,
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use http::{Method, StatusCode, Uri, Version, request::Parts};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use oml_api::{
    ApiKey, Problem,
    control::{CELLS_PATH, TENANTS_PATH, operators_only},
};
use oml_domain::{Code, Refusal, TenantId};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::{
    headers::strip_hop_by_hop,
    map::Map,
    payload::{Offer, Payload, broke_off},
    upstream::{Failure, Upstream},
};

/// How long a cell may take to begin its answer. With a large body, that includes the upload.
const ANSWER_WITHIN: Duration = Duration::from_secs(120);
const UPLOAD_WITHIN: Duration = Duration::from_secs(900);
/// How long a request is held while no cell owns its tenant.
const CUT_OVER: Duration = Duration::from_secs(3);
const CUT_OVER_PAUSE: Duration = Duration::from_millis(10);

pub struct Router {
    pub map: Map,
    pub control: Arc<Upstream>,
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Health,
    Control,
    AnyCell,
    Tenant(TenantId),
}

/// A request, ready to be sent as often as needed.
struct Call {
    head: Parts,
    payload: Payload,
}

pub async fn handle(State(router): State<Arc<Router>>, request: Request) -> Result<Response, Problem> {
    let (mut head, body) = request.into_parts();
    let payload = Payload::new(body, &mut head.headers).await?;
    strip_hop_by_hop(&mut head.headers);
    let call = Call { head, payload };
    let answer = router.answer(&call).await;
    call.payload.discard();
    Ok(answer?)
}

fn target(head: &Parts) -> Result<Target, Refusal> {
    let path = head.uri.path();
    let under = |root: &str| path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    match path {
        "/healthz" | "/v1/openapi.json" if !matches!(head.method, Method::GET | Method::HEAD) => {
            return Err(Refusal::new(Code::MethodNotAllowed, "This route takes GET."));
        }
        "/healthz" => return Ok(Target::Health),
        "/v1/openapi.json" => return Ok(Target::AnyCell),
        "/mcp" => {}
        _ if path.starts_with("/v1/") && !climbs(path) => {}
        _ => return Err(Refusal::new(Code::NotFound, "There is no such route. See /v1/openapi.json.")),
    }
    match (ApiKey::from_headers(&head.headers)?.tenant(), under(TENANTS_PATH) || under(CELLS_PATH)) {
        (Some(tenant), false) => Ok(Target::Tenant(tenant)),
        (None, true) => Ok(Target::Control),
        (Some(_), true) => Err(operators_only()),
        (None, false) => Err(Refusal::forbidden("An operator's key reaches no tenant's content. Use a tenant's key.")),
    }
}

/// Whether a proxy behind this one could resolve the path to somewhere outside `/v1`.
fn climbs(path: &str) -> bool {
    path.split('/').any(|part| ["..", ".%2e", "%2e.", "%2e%2e"].iter().any(|up| part.eq_ignore_ascii_case(up)))
}

impl Router {
    async fn answer(&self, call: &Call) -> Result<Response, Refusal> {
        match target(&call.head)? {
            Target::Tenant(tenant) => self.to_tenant(tenant, call).await,
            Target::AnyCell => self.to_any_cell(call).await,
            Target::Control => call.send(&self.control).await?.ok_or_else(|| unreachable("The control plane")),
            Target::Health => {
                let position = self.map.table().position;
                let map_version = position.lineage.map(|_| position.version);
                Ok(Json(json!({"status": "ok", "map_version": map_version})).into_response())
            }
        }
    }

    async fn to_tenant(&self, tenant: TenantId, call: &Call) -> Result<Response, Refusal> {
        let known = || self.map.table().cell_of(tenant);
        let mut cell = match known() {
            Some(cell) => cell,
            None => match (self.map.refresh().await, known()) {
                (_, Some(cell)) => cell,
                (true, None) => return Err(Refusal::bad_key()),
                // The key may be a good one, and a 401 would tell its holder to throw it away.
                (false, None) => return Err(unreachable("The control plane, which knows this key's cell,")),
            },
        };
        let mut give_up = None;
        loop {
            let misdirected = match call.send(&cell).await? {
                Some(answer) if answer.status() != StatusCode::MISDIRECTED_REQUEST => return Ok(answer),
                answer => answer.is_some(),
            };
            if !call.payload.is_whole() || Instant::now() >= *give_up.get_or_insert_with(|| Instant::now() + CUT_OVER) {
                return Err(Refusal::unavailable("No cell serves this tenant just now. Try again."));
            }
            self.map.refresh().await;
            match known().filter(|now| !Arc::ptr_eq(now, &cell)) {
                Some(other) => cell = other,
                None if misdirected => sleep(CUT_OVER_PAUSE).await,
                None => return Err(unreachable("This tenant's cell")),
            }
        }
    }

    async fn to_any_cell(&self, call: &Call) -> Result<Response, Refusal> {
        for stale in [false, true] {
            if stale {
                self.map.refresh().await;
            }
            let cells = self.map.table().cells().to_vec();
            for cell in cells {
                if let Ok(Some(answer)) = call.send(&cell).await {
                    return Ok(answer);
                }
            }
        }
        Err(Refusal::unavailable("No cell can be reached. Try again."))
    }
}

fn unreachable(what: &str) -> Refusal {
    Refusal::unavailable(format!("{what} cannot be reached. Try again."))
}

impl Call {
    /// The answer, or `None` if the request was never sent.
    async fn send(&self, upstream: &Upstream) -> Result<Option<Response>, Refusal> {
        // A connection can close just as a request is written to it, and only a read is then safe to repeat.
        let mut repeatable = matches!(self.head.method, Method::GET | Method::HEAD);
        loop {
            let (request, offer) = self.request();
            let limit = if offer.is_some() { UPLOAD_WITHIN } else { ANSWER_WITHIN };
            match timeout(limit, upstream.send(request)).await {
                Ok(Ok(response)) => return Ok(Some(relay(response, offer))),
                Ok(Err(Failure::Unreachable)) => return Ok(None),
                Ok(Err(Failure::Broken(_))) if repeatable && self.payload.is_whole() => repeatable = false,
                Ok(Err(Failure::Broken(error))) if is_the_clients(&error) => return Err(broke_off()),
                Ok(Err(Failure::Broken(error))) => {
                    tracing::warn!(urls = ?upstream.urls(), %error, "a request got no answer");
                    return Err(unanswered("The connection broke before the answer came"));
                }
                Err(_) => return Err(unanswered("The answer did not come in time")),
            }
        }
    }

    fn request(&self) -> (Request, Option<Offer>) {
        let mut request = Request::default();
        *request.method_mut() = self.head.method.clone();
        *request.uri_mut() = self.head.uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();
        *request.headers_mut() = self.head.headers.clone();
        let offer = self.payload.attach(&mut request);
        (request, offer)
    }
}

/// Whether it was the body on its way in that failed. hyper counts that as the fault of its user.
fn is_the_clients(error: &hyper::Error) -> bool {
    error.is_user() && error.source().is_some_and(<dyn Error>::is::<axum::Error>)
}

fn unanswered(what: &str) -> Refusal {
    let advice = "the request may have been carried out. A write is safe to repeat with its `Idempotency-Key`";
    Refusal::unavailable(format!("{what}, so {advice}."))
}

fn relay(response: http::Response<Incoming>, offer: Option<Offer>) -> Response {
    if let Some(offer) = offer.as_ref().filter(|_| response.status().is_success()) {
        offer.accept();
    }
    // The offer lives as long as the answer, which its end would cut off.
    let mut response = response.map(|body| {
        Body::new(body.map_err(move |error| {
            let _held = &offer;
            error
        }))
    });
    strip_hop_by_hop(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    response
}
