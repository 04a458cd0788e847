//! What every HTTP listener shares: strict input that fails as a problem document.

use axum::{
    Router,
    extract::{FromRequest, FromRequestParts, Request},
};
use http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use oml_domain::{Code, Refusal};
use serde::de::DeserializeOwned;

use crate::{Problem, crypto::sha256};

/// The largest JSON body: room for a full batch of the longest claims.
pub const BODY_BYTES: usize = 48 << 20;

/// Reads JSON, and names the field at fault. An empty body counts as `{}`.
pub fn from_json<'a, T: serde::Deserialize<'a>>(json: &'a [u8]) -> Result<T, Refusal> {
    let json = if json.trim_ascii().is_empty() { b"{}" } else { json };
    // Tracking the path is slow, so only a failed read pays for it.
    serde_json::from_slice(json).map_err(|error| {
        if !error.is_data() && serde_json::from_slice::<serde_json::Value>(json).is_err() {
            return Refusal::new(Code::Unparsable, format!("The body is not valid JSON: {error}."));
        }
        // A position means little once the field is named, and nothing for a batch's item or a tool's arguments.
        let error = error.to_string();
        let error = error.rsplit_once(" at line ").map_or(error.as_str(), |(what, _)| what);
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json)) {
            Err(traced) if traced.path().iter().next().is_some() => {
                Refusal::invalid(format!("`{}`: {error}.", traced.path()))
            }
            _ => Refusal::invalid(format!("{error}.")),
        }
    })
}

/// A request's whole body, refused as soon as it is known to pass `limit`.
pub async fn read_body(body: axum::body::Body, limit: usize) -> Result<bytes::Bytes, Refusal> {
    let too_large = || Refusal::new(Code::TooLarge, format!("The body is over the limit of {} MiB.", limit >> 20));
    if axum::body::HttpBody::size_hint(&body).lower() > limit as u64 {
        return Err(too_large());
    }
    match Limited::new(body, limit).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(_) => Err(broke_off()),
    }
}

pub fn broke_off() -> Refusal {
    Refusal::new(Code::Unparsable, "The body broke off. Send it again.")
}

/// The same as [`from_json`], for what users send. Serde would fill a struct from a list, by position.
pub fn from_object<'a, T: serde::Deserialize<'a>>(json: &'a [u8]) -> Result<T, Refusal> {
    if json.trim_ascii_start().starts_with(b"[") {
        return Err(Refusal::invalid("Send a JSON object, not a list."));
    }
    from_json(json)
}

/// A JSON body, whatever its `Content-Type` says.
pub struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        // To pass over `?dry_run=true` would carry out the act.
        if request.uri().query().is_some_and(|query| !query.is_empty()) {
            return Err(Refusal::invalid("This route takes no query parameters. Send them in the JSON body.").into());
        }
        let (is_public, body) =
            (request.uri().path().starts_with("/v1/"), read_body(request.into_body(), BODY_BYTES).await?);
        Ok(Self(if is_public { from_object(&body) } else { from_json(&body) }?))
    }
}

/// Query parameters.
pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        Ok(Self(query.map_err(|error| Refusal::invalid(error.body_text()))?.0))
    }
}

/// Path parameters. One that is malformed names nothing, so it is a 404.
pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|_| Refusal::not_found("such id or name"))?.0))
    }
}

/// Makes unknown paths and methods answer with problem documents. Call it once every route is added.
pub fn with_fallbacks<S: Clone + Send + Sync + 'static>(routes: Router<S>) -> Router<S> {
    let refuse =
        |code, what| move || async move { Problem::from(Refusal::new(code, format!("{what} See /v1/openapi.json."))) };
    routes
        .fallback(refuse(Code::NotFound, "There is no such route."))
        .method_not_allowed_fallback(refuse(Code::MethodNotAllowed, "This route takes another method."))
}

/// Refuses a request that does not bear the token with which the services of one deployment call each other.
pub fn check_token(headers: &http::HeaderMap, token: &str) -> Result<(), Refusal> {
    let given = headers.get(http::header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    // Comparing hashes takes no longer for a nearer guess.
    let matches = given.is_some_and(|given| sha256(&[given]) == sha256(&[token.trim().as_bytes()]));
    if matches {
        Ok(())
    } else {
        Err(Refusal::new(Code::BadKey, "Send the cluster's token as `Authorization: Bearer TOKEN`."))
    }
}
