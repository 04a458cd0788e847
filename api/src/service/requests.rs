//! What happens around each request: its id, its span, its metrics, and a refusal if too many are under way.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::{MatchedPath, Request, State},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use metrics::{counter, gauge, histogram};
use oml_domain::Refusal;
use opentelemetry::trace::Status;
use tokio::sync::Semaphore;
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::traces;
use crate::{ApiKey, Problem};

pub const REQUEST_ID: &str = "x-request-id";

/// A client that hangs up after this long has been failed.
const PATIENCE: Duration = Duration::from_secs(2);

struct Door {
    listener: &'static str,
    most: usize,
    room: Semaphore,
}

/// Watches the routes that there are so far. With `most` requests under way, another gets 503 at once.
pub fn observed<S: Clone + Send + Sync + 'static>(routes: Router<S>, listener: &'static str, most: usize) -> Router<S> {
    routes.layer(from_fn_with_state(Arc::new(Door { listener, most, room: Semaphore::new(most) }), observe))
}

/// The client's own, if it is fit for a log, or else a new one.
fn request_id(headers: &HeaderMap) -> HeaderValue {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(byte);
    let is_fit = |id: &[u8]| (1..=128).contains(&id.len()) && id.iter().all(is_plain) && !id.starts_with(b"oml_");
    headers.get(REQUEST_ID).filter(|id| is_fit(id.as_bytes())).cloned().unwrap_or_else(|| {
        let id = format!("{:032x}", u128::from_le_bytes(crate::crypto::random()));
        id.try_into().expect("digits are a header's value")
    })
}

/// Counts a request when it is dropped, which it also is if its client gives up.
struct Count<'a> {
    listener: &'static str,
    method: &'static str,
    route: &'a str,
    started: Instant,
    status: Option<StatusCode>,
}

impl Drop for Count<'_> {
    fn drop(&mut self) {
        let (Self { listener, method, route, status, .. }, time) = (&*self, self.started.elapsed());
        let status = status.map_or(if time > PATIENCE { 504 } else { 499 }, |status| status.as_u16());
        let labels = [("listener", *listener), ("method", method), ("route", route), ("status", &status.to_string())]
            .map(|(name, value)| metrics::Label::new(name, value.to_owned()));
        histogram!("oml_request_seconds", labels[..3].to_vec()).record(time);
        counter!("oml_requests_total", Vec::from(labels)).increment(1);
    }
}

async fn observe(State(door): State<Arc<Door>>, mut request: Request, next: Next) -> Response {
    let (started, id, listener) = (Instant::now(), request_id(request.headers()), door.listener);
    // The pattern and not the path, and only the methods that we serve: a client must not be able to choose a label.
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("other", MatchedPath::as_str);
    let method = match *request.method() {
        Method::GET => "GET",
        Method::POST => "POST",
        _ => "other",
    };
    let tenant = ApiKey::from_headers(request.headers()).ok().and_then(|key| key.tenant());
    // Of the highest level, so that every line that is logged for the request names it.
    let span = tracing::error_span!(
        "request",
        otel.kind = "server",
        id = id.to_str().ok(),
        method,
        route,
        tenant = tenant.map(tracing::field::display)
    );
    traces::join(&span, request.headers_mut());
    request.headers_mut().insert(REQUEST_ID, id.clone());

    let mut count = Count { listener, method, route, started, status: None };
    let under_way = || {
        gauge!("oml_requests_under_way", "listener" => listener).set((door.most - door.room.available_permits()) as f64)
    };
    let mut response = match door.room.try_acquire() {
        Ok(_place) => {
            under_way();
            next.run(request).instrument(span.clone()).await
        }
        Err(_) => {
            counter!("oml_requests_shed_total", "listener" => listener).increment(1);
            Problem::from(Refusal::unavailable("Too many requests are under way. Try again.")).into_response()
        }
    };
    under_way();

    let (status, seconds) = (response.status(), started.elapsed().as_secs_f64());
    span.set_attribute("http.response.status_code", i64::from(status.as_u16()));
    if status.is_server_error() {
        span.set_status(Status::error(""));
    }
    tracing::debug!(parent: &span, status = status.as_u16(), seconds, "answered");
    count.status = Some(status);
    response.headers_mut().insert(REQUEST_ID, id);
    response
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::{net::TcpListener, sync::Notify};

    use super::*;
    use crate::{Client, ClientError};

    #[tokio::test]
    async fn a_request_past_the_bound_is_refused_at_once_and_its_place_comes_back() {
        let (entered, released) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        let gate = (entered.clone(), released.clone());
        let wait = async move || {
            gate.0.notify_one();
            gate.1.notified().await;
        };
        let routes = Router::new().route("/wait", get(wait)).route("/now", get(async || ()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = Client::new(&format!("http://{}", listener.local_addr().unwrap()), "").unwrap();
        tokio::spawn(axum::serve(listener, observed(routes, "test", 1)).into_future());

        let call = |path| Client::send(client.request(Method::GET, path));
        let waiting = tokio::spawn(call("/wait"));
        entered.notified().await;
        assert!(matches!(call("/now").await, Err(ClientError::Refused(problem)) if problem.status == 503));
        released.notify_one();
        waiting.await.unwrap().unwrap();
        assert!(call("/now").await.unwrap().headers().contains_key(REQUEST_ID));
    }
}
