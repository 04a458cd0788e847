//! Any node takes a request, and passes it to the leader.

use std::time::Duration;

use axum::{
    body::Body,
    extract::{Request, State},
    http::{
        HeaderValue, Method, StatusCode,
        header::{CONNECTION, TRANSFER_ENCODING},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use oml_api::{IDEMPOTENCY_HEADER, Problem, server::read_body, service::REQUEST_ID};
use oml_domain::Refusal;
use tokio::time::{Instant, sleep};

use super::{BODY_BYTES, Shared};
use crate::raft::no_quorum;

/// Marks a request that has been passed on, so that it is not passed on again.
const FORWARDED: &str = "oml-forwarded";
const PASSED_ON: [&str; 4] = ["authorization", IDEMPOTENCY_HEADER, REQUEST_ID, "traceparent"];
/// Long enough for an election.
const LEADER_WITHIN: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(10);
/// A leader that steps down can still finish its answer, as when it removes itself.
const LAST_WORD: Duration = Duration::from_millis(500);

pub async fn to_leader(State(service): Shared, request: Request, next: Next) -> Result<Response, Problem> {
    let (head, body) = request.into_parts();
    let (body, give_up) = (read_body(body, BODY_BYTES).await?, Instant::now() + LEADER_WITHIN);
    while Instant::now() < give_up && !service.stopping.is_cancelled() {
        if *service.leading.borrow() {
            return Ok(next.run(Request::from_parts(head, body.into())).await);
        }
        if head.headers.contains_key(FORWARDED) {
            return Err(Refusal::misdirected().into());
        }
        if let Some((leader, url)) = service.node.leader_url() {
            let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
            let kept = head.headers.iter().filter(|(name, _)| PASSED_ON.iter().any(|kept| *name == *kept));
            let request = service.cells.at(&url).with_token("").request(head.method.clone(), path);
            let request = request.headers(kept.map(|(name, value)| (name.clone(), value.clone())).collect());
            let deposed = async {
                service.node.until(|now| now.current_leader != Some(leader)).await;
                sleep(if head.method == Method::GET { Duration::ZERO } else { LAST_WORD }).await;
            };
            let answer = tokio::select! {
                answer = request.header(FORWARDED, HeaderValue::from(1)).body(body.clone()).send() => Some(answer),
                () = deposed => None,
                () = service.stopping.cancelled(), if head.method == Method::GET => None,
            };
            match answer {
                Some(Ok(answer)) if answer.status() != StatusCode::MISDIRECTED_REQUEST => return Ok(relay(answer)),
                Some(Ok(_)) => {}
                Some(Err(error)) if error.is_connect() => {}
                _ if head.method == Method::GET => {}
                _ => {
                    return Err(
                        Refusal::unavailable("The leader was lost, and may have carried out the request.").into()
                    );
                }
            }
        }
        sleep(PAUSE).await;
    }
    Err(no_quorum().into())
}

fn relay(answer: reqwest::Response) -> Response {
    let (status, mut headers) = (answer.status(), answer.headers().clone());
    headers.remove(CONNECTION);
    headers.remove(TRANSFER_ENCODING);
    (status, headers, Body::from_stream(answer.bytes_stream())).into_response()
}
