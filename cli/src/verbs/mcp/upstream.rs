//! One MCP message as one HTTP request.

use std::{cell::RefCell, time::Duration};

use oml_api::{Client, ClientError};
use reqwest::{
    Method, RequestBuilder,
    header::{ACCEPT, CONTENT_TYPE, HeaderValue},
};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::message::{self, INTERNAL_ERROR, INVALID_REQUEST, Message};
use crate::{failure, out};

/// Requests beyond this many wait their turn, so that a flood does not run out of sockets.
const AT_ONCE: usize = 64;
/// Bounds how long a server that has hung can keep the bridge from ending.
const DEADLINE: Duration = Duration::from_secs(120);

pub struct Upstream {
    client: Client,
    turns: Semaphore,
    /// The revision of the handshake, or else of the last request. Notifications name none of their own.
    version: RefCell<Option<String>>,
}

impl Upstream {
    pub fn new(client: Client) -> Self {
        Self { client, turns: Semaphore::new(AT_ONCE), version: RefCell::default() }
    }

    /// Every request gets an answer with its id, whatever went wrong. Nothing else gets one.
    pub async fn send(&self, message: Message) -> Option<Value> {
        let _turn = self.turns.acquire().await;
        let outcome = exchange(self.request(&message)).await;
        let Some(id) = &message.id else {
            if let Err(error) = outcome {
                out::note(format_args!("A notification was not delivered. {}", failure::explain(&error)));
            }
            return None;
        };
        let mut answer = match outcome {
            Ok(Some(answer)) => answer,
            Ok(None) => message::error(id, INVALID_REQUEST, "The server did not take this for a request."),
            Err(error) => as_error(id, &error),
        };
        // The server cannot give the id of a request that it could not read.
        answer["id"] = id.clone();
        if let Some(result) = answer.get("result") {
            let agreed = if message.is_handshake() { result["protocolVersion"].as_str() } else { message.version() };
            if let Some(agreed) = agreed {
                self.version.replace(Some(agreed.to_owned()));
            }
        }
        Some(answer)
    }

    fn request(&self, message: &Message) -> RequestBuilder {
        let mut request = (self.client.request(Method::POST, "/mcp").timeout(DEADLINE))
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream");
        let agreed = self.version.borrow();
        let version = message.version().or(agreed.as_deref()).filter(|_| !message.is_handshake());
        let headers = [
            ("mcp-protocol-version", version),
            ("mcp-method", message.method.as_deref()),
            ("mcp-name", message.name()),
        ];
        for (name, value) in headers {
            // No name of ours is unfit for a header, so the server is left to refuse such a one.
            if let Some(value) =
                value.filter(|value| value.is_ascii()).and_then(|value| HeaderValue::from_str(value).ok())
            {
                request = request.header(name, value);
            }
        }
        request.body(message.text.clone())
    }
}

/// The JSON-RPC answer, which may come under any status, or `None` if the message was only accepted.
async fn exchange(request: RequestBuilder) -> Result<Option<Value>, ClientError> {
    let response = request.send().await?;
    let (status, body) = (response.status(), response.bytes().await?);
    if status.is_success() && body.is_empty() {
        return Ok(None);
    }
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    if body.get("jsonrpc").is_some() {
        return Ok(Some(body));
    }
    Err(serde_json::from_value(body).map_or(ClientError::Foreign(status.as_u16()), ClientError::Refused))
}

fn as_error(id: &Value, error: &ClientError) -> Value {
    match error {
        ClientError::Refused(problem) => {
            let code = if problem.status < 500 { INVALID_REQUEST } else { INTERNAL_ERROR };
            let mut answer = message::error(id, code, &problem.detail);
            answer["error"]["data"] = json!(problem);
            answer
        }
        ClientError::Foreign(status @ (400 | 415 | 422)) => {
            message::error(id, INVALID_REQUEST, &format!("The server could not read this request (status {status})."))
        }
        other => message::error(id, INTERNAL_ERROR, &failure::explain(other)),
    }
}
