//! From a request's headers to a session, and from a batch's body to its items.

use std::sync::Arc;

use axum::{Json, extract::FromRequestParts};
use http::{HeaderMap, request::Parts};
use oml_api::{ApiKey, IDEMPOTENCY_HEADER, Problem, SUBJECT_HEADER, server::from_object};
use oml_app::{Cell, Request, Session};
use oml_domain::{Action, Refusal, limits};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

pub type Answer<T> = Result<Json<T>, Problem>;

/// A session whose key may do `A`. It is checked before the body is read.
pub struct Allowed<A>(pub Session<A>);

impl<A: Action> FromRequestParts<Arc<Cell>> for Allowed<A> {
    type Rejection = Problem;

    async fn from_request_parts(Parts { headers, .. }: &mut Parts, cell: &Arc<Cell>) -> Result<Self, Problem> {
        let key = ApiKey::from_headers(headers)?;
        let request = Request {
            key,
            subject: single(headers, SUBJECT_HEADER)?,
            idempotency_key: single(headers, IDEMPOTENCY_HEADER)?,
        };
        Ok(Self(cell.authenticate(request).await?))
    }
}

/// A header that cannot be read is refused, since to ignore a pin would widen a read.
pub fn single(headers: &HeaderMap, name: &str) -> Result<Option<String>, Refusal> {
    let mut values = headers.get_all(name).iter().map(|value| std::str::from_utf8(value.as_bytes()));
    match (values.next(), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value.to_owned())),
        _ => Err(Refusal::invalid(format!("Send the header `{name}` once, in UTF-8."))),
    }
}

/// Reads each item on its own, so that a bad one does not fail the rest.
pub fn items<T: DeserializeOwned>(field: &str, items: &[Box<RawValue>]) -> Result<Vec<Result<T, Refusal>>, Refusal> {
    limits::BATCH.check(field, items.len())?;
    Ok(items.iter().map(|item| from_object(item.get().as_bytes())).collect())
}
