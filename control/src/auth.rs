//! Who is calling: an operator, by key, or a router, by the cluster's token.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, request::Parts},
};
use oml_api::{ApiKey, IDEMPOTENCY_HEADER, Problem, control::operators_only, crypto::hmac, server::check_token};
use oml_domain::{
    Digest, KeyId, Refusal, limits,
    placement::{Placement, Request},
};

use crate::Service;

/// A caller with a live operator's key.
pub struct Operator {
    pub key: ApiKey,
    /// The linearizable read that the key was checked against.
    pub state: Placement,
}

impl FromRequestParts<Arc<Service>> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, Problem> {
        // The first check keeps a stranger from making the leader ask the quorum.
        check(&parts.headers, |id| service.node.local().operator(id))?;
        let state = service.node.read().await?;
        Ok(Self { key: check(&parts.headers, |id| state.operator(id))?, state })
    }
}

fn check(headers: &HeaderMap, hash_of: impl FnOnce(KeyId) -> Option<Digest>) -> Result<ApiKey, Refusal> {
    let key = ApiKey::from_headers(headers)?;
    match hash_of(key.id()) {
        _ if key.tenant().is_some() => Err(operators_only()),
        Some(hash) if verify_slices_are_equal(&hash.0, &key.hash().0).is_ok() => Ok(key),
        _ => Err(Refusal::bad_key()),
    }
}

impl Service {
    /// Checks an operator's key against what this node has, for when there may be no quorum.
    pub fn check_operator_alone(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let hash_of = |id| match self.operator {
            Some((configured, hash)) => (configured == id).then_some(hash),
            None => self.node.local().operator(id),
        };
        check(headers, hash_of).map(drop)
    }
}

impl Operator {
    /// What is stored of a write that has an idempotency key. The hashes are keyed by the operator's secret.
    pub fn request(&self, headers: &HeaderMap, path: &str, body: &[u8]) -> Result<Option<Request>, Refusal> {
        let Some(key) = headers.get(IDEMPOTENCY_HEADER) else { return Ok(None) };
        if !(1..=limits::LABEL.most).contains(&key.len()) {
            return Err(Refusal::invalid(format!("`Idempotency-Key` is 1 to {} bytes.", limits::LABEL.most)));
        }
        let hash = |label: &str, data| hmac(self.key.expose().as_bytes(), &[label.as_bytes(), b"\0", data]);
        Ok(Some(Request { key: hash(IDEMPOTENCY_HEADER, key.as_bytes()), body: hash(path, body) }))
    }
}

/// A caller with the cluster's token.
pub struct TokenHolder;

impl FromRequestParts<Arc<Service>> for TokenHolder {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, Problem> {
        check_token(&parts.headers, &service.cluster_token)?;
        Ok(Self)
    }
}
