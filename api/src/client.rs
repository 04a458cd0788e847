//! The HTTP client that the typed calls are made on.

use std::time::Duration;

use http::Method;
use serde::{Serialize, de::DeserializeOwned};

use crate::Problem;

/// The header that pins a request to one subject.
pub const SUBJECT_HEADER: &str = "oml-subject";
/// The header that makes a write safe to repeat.
pub const IDEMPOTENCY_HEADER: &str = "idempotency-key";

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error("the request did not go through")]
    Transport(#[from] reqwest::Error),
    #[error("the answer (status {0}) is not from Open Memory Lab")]
    Foreign(u16),
}

/// Calls one service with one bearer token. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    token: String,
    subject: Option<String>,
    idempotency_key: Option<String>,
}

impl Client {
    pub fn new(url: &str, token: &str) -> Result<Self, ClientError> {
        let mut builder = reqwest::Client::builder();
        if url.starts_with("http://") {
            // Loading the system's roots is most of a short command's time, and plain HTTP has no use for them.
            builder = builder.tls_certs_only([]).no_proxy();
        }
        Self::build(builder, url, token)
    }

    /// For calls between the parts of a deployment, each [`at`](Self::at) a URL of either scheme, and through no proxy.
    pub fn between_parts(token: &str) -> Result<Self, ClientError> {
        Self::build(reqwest::Client::builder().no_proxy(), "", token)
    }

    fn build(builder: reqwest::ClientBuilder, url: &str, token: &str) -> Result<Self, ClientError> {
        let http =
            builder.connect_timeout(Duration::from_secs(5)).redirect(reqwest::redirect::Policy::none()).build()?;
        let url = url.trim_end_matches('/').to_owned();
        Ok(Self { http, url, token: token.trim().to_owned(), subject: None, idempotency_key: None })
    }

    /// The same service, called with another key.
    #[must_use]
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// Another service, called with the same key.
    #[must_use]
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.trim_end_matches('/').to_owned(), ..self.clone() }
    }

    pub fn subject(&self) -> Option<&str> {
        self.subject.as_deref()
    }

    /// Pins every call to one subject.
    #[must_use]
    pub fn with_subject(&self, subject: &str) -> Self {
        Self { subject: Some(subject.to_owned()), ..self.clone() }
    }

    /// Makes a write safe to repeat.
    #[must_use]
    pub fn with_idempotency_key(&self, key: &str) -> Self {
        Self { idempotency_key: Some(key.to_owned()), ..self.clone() }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// A request with this client's headers, to be finished by the caller.
    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let mut request = self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token);
        for (name, value) in [(SUBJECT_HEADER, &self.subject), (IDEMPOTENCY_HEADER, &self.idempotency_key)] {
            if let Some(value) = value {
                request = request.header(name, value.as_bytes());
            }
        }
        request
    }

    /// Sends a request, and turns any answer but success into an error.
    pub async fn send(request: reqwest::RequestBuilder) -> Result<reqwest::Response, ClientError> {
        let response = request.send().await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(response.json().await.map_or(ClientError::Foreign(status.as_u16()), ClientError::Refused))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T, ClientError> {
        Ok(Self::send(self.request(Method::GET, path).query(query)).await?.json().await?)
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, ClientError> {
        Ok(Self::send(self.request(Method::POST, path).json(body)).await?.json().await?)
    }
}
