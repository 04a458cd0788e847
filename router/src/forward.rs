//! One request's way through, and when it is sent again.

use std::{error::Error, sync::Arc, time::Duration};

use axum::{
    Json,
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use http::{
    Method, StatusCode, Uri, Version,
    header::{ALLOW, AUTHORIZATION},
    request::Parts,
};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use oml_api::Problem;
use oml_api::server::broke_off;
use oml_domain::{Code, Refusal, TenantId};
use serde_json::json;
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    headers::strip_hop_by_hop,
    map::Map,
    payload::{Budget, Offer, Payload},
    table::Route,
    target::{Target, target},
    upstream::{Failure, Upstream},
};

/// How long a cell may take to begin its answer. With a large body, that includes the upload.
const ANSWER_WITHIN: Duration = Duration::from_secs(120);
const UPLOAD_WITHIN: Duration = Duration::from_secs(900);
/// The pauses between tries during a cut-over. They grow with the wait.
const PAUSES: [Duration; 2] = [Duration::from_millis(5), Duration::from_millis(250)];

pub const NO_MAP: &str = "This router has no map yet.";

pub struct Router {
    pub map: Map,
    pub control: Arc<Upstream>,
    pub hold: Duration,
    pub budget: Budget,
    pub draining: CancellationToken,
}

/// A request, ready to be sent as often as needed.
struct Call {
    head: Parts,
    payload: Payload,
}

pub async fn handle(State(router): State<Arc<Router>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let answer = async {
        let (payload, target) = (Payload::new(body, &mut head.headers, &router.budget).await?, target(&head));
        strip_hop_by_hop(&mut head.headers);
        if target == Ok(Target::Witness) {
            head.headers.remove(AUTHORIZATION);
        }
        let call = Call { head, payload };
        let answer = async { router.answer(target?, &call).await }.await;
        call.payload.discard();
        answer
    };
    answer.await.unwrap_or_else(|refusal| {
        // The router itself refuses a method only on its keyless routes.
        let allow = (refusal.code == Code::MethodNotAllowed).then_some([(ALLOW, "GET, HEAD")]);
        (allow, Problem::from(refusal)).into_response()
    })
}

impl Router {
    async fn answer(&self, target: Target, call: &Call) -> Result<Response, Refusal> {
        match target {
            Target::Tenant(tenant) => self.to_tenant(tenant, call).await,
            Target::AnyCell => self.to_any_cell(call).await,
            Target::Control | Target::Witness => {
                call.send(&self.control).await?.ok_or_else(|| unreachable("The control plane"))
            }
            Target::Readiness if self.draining.is_cancelled() => Err(Refusal::unavailable("This router is stopping.")),
            Target::Readiness if !self.map.table().is_whole => Err(Refusal::unavailable(NO_MAP)),
            Target::Health | Target::Readiness => {
                let position = self.map.table().position;
                let map_version = position.lineage.map(|_| position.version);
                Ok(Json(json!({"status": "ok", "map_version": map_version})).into_response())
            }
        }
    }

    async fn cell_of(&self, tenant: TenantId) -> Result<Arc<Upstream>, Refusal> {
        let route = || self.map.table().route(tenant);
        let (is_current, route) = match route() {
            Route::Unknown => (self.map.refresh().await, route()),
            known => (true, known),
        };
        match route {
            Route::To(cell) => Ok(cell),
            // The key may be a good one, and a 401 would tell its holder to throw it away.
            Route::Unknown if !is_current => Err(unreachable("The control plane, which knows this key's cell,")),
            Route::Unknown | Route::Deleted => Err(Refusal::bad_key()),
        }
    }

    async fn to_tenant(&self, tenant: TenantId, call: &Call) -> Result<Response, Refusal> {
        let (mut cell, mut held_since) = (self.cell_of(tenant).await?, None);
        loop {
            let is_misdirected = match call.send(&cell).await? {
                Some(answer) if answer.status() != StatusCode::MISDIRECTED_REQUEST => return Ok(answer),
                answer => answer.is_some(),
            };
            if is_misdirected && held_since.is_none() {
                metrics::counter!("oml_router_held_total").increment(1);
            }
            let held = held_since.get_or_insert_with(Instant::now).elapsed();
            if !call.payload.is_whole() || held >= self.hold {
                return Err(Refusal::unavailable("No cell serves this tenant just now. Try again."));
            }
            let is_still_there =
                || matches!(self.map.table().route(tenant), Route::To(now) if Arc::ptr_eq(&now, &cell));
            if is_misdirected && is_still_there() {
                self.map.await_change((held / 10).clamp(PAUSES[0], PAUSES[1])).await;
            } else if is_still_there() {
                timeout(PAUSES[1], self.map.refresh()).await.ok();
                if is_still_there() {
                    return Err(unreachable("This tenant's cell"));
                }
            }
            cell = self.cell_of(tenant).await?;
        }
    }

    async fn to_any_cell(&self, call: &Call) -> Result<Response, Refusal> {
        for stale in [false, true] {
            if stale {
                self.map.refresh().await;
            }
            let cells = self.map.table().cells();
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

/// Counts a try when it is dropped, which it also is if its client gives up.
struct Count<'a> {
    cell: &'a str,
    outcome: &'static str,
}

impl Drop for Count<'_> {
    fn drop(&mut self) {
        metrics::counter!("oml_router_forwarded_total", "cell" => self.cell.to_owned(), "outcome" => self.outcome)
            .increment(1);
    }
}

impl Call {
    /// The answer, or `None` if the request was never sent.
    async fn send(&self, upstream: &Upstream) -> Result<Option<Response>, Refusal> {
        let mut count = Count { cell: upstream.name(), outcome: "unanswered" };
        let answer = self.try_send(upstream).await?;
        count.outcome = match &answer {
            Some(answer) if answer.status().is_server_error() => "failed",
            Some(_) => "answered",
            None => "unreachable",
        };
        Ok(answer)
    }

    async fn try_send(&self, upstream: &Upstream) -> Result<Option<Response>, Refusal> {
        let full = || Refusal::unavailable("Too many requests are under way for this cell. Try again.");
        let place = upstream.admit().await.ok_or_else(full)?;
        // A connection can close just as a request is written to it, and only a read is then safe to repeat.
        let mut repeatable = matches!(self.head.method, Method::GET | Method::HEAD);
        loop {
            let (request, offer) = self.request();
            let limit = if offer.is_some() { UPLOAD_WITHIN } else { ANSWER_WITHIN };
            match timeout(limit, upstream.send(request)).await {
                Ok(Ok(response)) => return Ok(Some(relay(response, offer, place))),
                Ok(Err(Failure::Unreachable)) => return Ok(None),
                Ok(Err(Failure::Broken(_))) if repeatable && self.payload.is_whole() => repeatable = false,
                Ok(Err(Failure::Broken(error))) if is_the_clients(&error) => return Err(broke_off()),
                Ok(Err(Failure::Broken(error))) => {
                    tracing::warn!(cell = upstream.name(), %error, "a request got no answer");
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

fn relay(response: http::Response<Incoming>, offer: Option<Offer>, place: OwnedSemaphorePermit) -> Response {
    if let Some(offer) = offer.as_ref().filter(|_| response.status().is_success()) {
        offer.accept();
    }
    // The offer lives as long as the answer, which its end would cut off.
    let mut response = response.map(|body| {
        Body::new(body.map_err(move |error| {
            let _held = (&offer, &place);
            error
        }))
    });
    strip_hop_by_hop(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    response
}
