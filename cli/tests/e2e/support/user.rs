//! The holder of one key, and the requests that tests make most.

use std::path::PathBuf;

use oml_api::{Client, ClientError};
use oml_domain::Code;
use reqwest::Method;
use serde_json::{Value, json};

use super::json::{ids, list, text, with};

#[derive(Clone)]
pub struct User {
    pub client: Client,
    pub secret: String,
    /// The log of the deployment that it calls, if that writes to a file.
    pub(super) log: Option<PathBuf>,
}

impl User {
    pub fn new(url: &str, secret: &str) -> Self {
        Self { client: Client::new(url, secret).unwrap(), secret: secret.to_owned(), log: None }
    }

    pub fn key_id(&self) -> &str {
        self.secret.split('_').nth(2).unwrap()
    }

    pub fn pinned(&self, subject: &str) -> Self {
        Self { client: self.client.with_subject(subject), ..self.clone() }
    }

    pub fn once(&self, idempotency_key: &str) -> Self {
        Self { client: self.client.with_idempotency_key(idempotency_key), ..self.clone() }
    }

    /// The same key, sent to another address.
    pub fn at(&self, url: &str) -> Self {
        Self::new(url, &self.secret)
    }

    /// The status and the body. Whatever was sent, a failure must be a problem document and not a 500.
    pub async fn send(&self, request: reqwest::RequestBuilder) -> (u16, Value) {
        let response = request.send().await.unwrap();
        let (status, media_type) = (response.status().as_u16(), response.headers().get("content-type").cloned());
        let body = serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or(Value::Null);
        if status >= 400 {
            let log = || self.log.as_ref().map(|log| std::fs::read_to_string(log).unwrap()).unwrap_or_default();
            assert_ne!(status, 500, "{body}\n{}", log());
            assert_eq!(media_type.unwrap(), "application/problem+json");
            assert!(body["status"] == status && body["code"].is_string() && body["detail"].is_string(), "{body}");
        }
        (status, body)
    }

    pub async fn try_get(&self, path: &str) -> (u16, Value) {
        self.send(self.client.request(Method::GET, path)).await
    }

    pub async fn try_post(&self, path: &str, body: Value) -> (u16, Value) {
        self.send(self.client.request(Method::POST, path).json(&body)).await
    }

    pub async fn get(&self, path: &str) -> Value {
        succeeded(path, self.try_get(path).await)
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        succeeded(path, self.try_post(path, body).await)
    }

    /// The code with which a request is refused.
    pub async fn refused(&self, path: &str, body: Value) -> String {
        let (status, answer) = self.try_post(path, body).await;
        assert!(status >= 400, "{path} was not refused: {answer}");
        text(&answer["code"]).to_owned()
    }

    pub async fn issue(&self, role: &str, principal: &str, workarea: &str) -> Self {
        self.issue_with(role, principal, json!({"grants": [{"workarea": workarea}]})).await
    }

    pub async fn issue_with(&self, role: &str, principal: &str, fields: Value) -> Self {
        let key = with(json!({"role": role, "principal": principal, "grants": [{"workarea": "root"}]}), fields);
        self.holding(&self.post("/v1/keys", key).await)
    }

    pub async fn revoke(&self, holder: &Self) {
        self.post(&format!("/v1/keys/{}/revoke", holder.key_id()), json!({})).await;
    }

    /// The holder of a key that was just issued.
    pub fn holding(&self, issued: &Value) -> Self {
        let secret = text(&issued["secret"]).to_owned();
        Self { client: self.client.with_token(&secret), secret, log: self.log.clone() }
    }

    /// Writes to `main`, unless the fields say otherwise.
    pub async fn remember(&self, claim: &str, fields: Value) -> String {
        text(&self.post("/v1/memories", with(json!({"workarea": "main", "text": claim}), fields)).await["id"])
            .to_owned()
    }

    pub async fn sees(&self, id: &str) -> bool {
        let (status, _) = self.try_get(&format!("/v1/memories/{id}")).await;
        assert!(matches!(status, 200 | 404), "{status}");
        status == 200
    }

    pub async fn memory(&self, id: &str) -> Value {
        self.get(&format!("/v1/memories/{id}")).await
    }

    pub async fn search(&self, query: &str, options: Value) -> Value {
        self.post("/v1/recall", with(json!({"query": query}), options)).await
    }

    /// The ids of the hits.
    pub async fn recall(&self, query: &str, options: Value) -> Vec<String> {
        ids(&self.search(query, options).await["hits"])
    }

    pub async fn serves(&self) -> Vec<Value> {
        list(&self.post("/v1/reviews/next", json!({"limit": 200})).await["items"]).to_vec()
    }

    pub async fn try_judge(&self, serve: &Value, decision: &str, reason: Option<&str>) -> (u16, Value) {
        let verdict = json!({"digest": serve["digest"], "decision": decision, "reason": reason});
        self.try_post(&format!("/v1/reviews/{}/verdict", text(&serve["serve_id"])), verdict).await
    }

    /// Uploads a file, and gives what a claim's `attachments` takes.
    pub async fn upload(&self, name: &str, media_type: &str, file: impl Into<reqwest::Body>) -> Value {
        json!({"digest": self.client.upload(media_type, file).await.unwrap().digest, "name": name})
    }

    pub async fn download(&self, path: &str, file: &Value) -> reqwest::Response {
        self.client.request(Method::GET, &format!("{path}/attachments/{}", text(&file["digest"]))).send().await.unwrap()
    }

    /// An act on one memory that takes a reason.
    pub async fn act(&self, id: &str, verb: &str) -> Value {
        self.post(&format!("/v1/memories/{id}/{verb}"), json!({"reason": "Because."})).await
    }

    pub async fn ratify(&self, proposal: &Value) -> (u16, Value) {
        self.try_post(&format!("/v1/proposals/{}/ratify", text(&proposal["id"])), json!({})).await
    }

    /// Approves all that it is served, and says how many that was.
    pub async fn approve_all(&self) -> usize {
        let mut approved = 0;
        loop {
            let serves = self.serves().await;
            if serves.is_empty() {
                return approved;
            }
            for serve in &serves {
                for file in list(&serve["memory"]["attachments"]) {
                    self.download(&format!("/v1/reviews/{}", text(&serve["serve_id"])), file)
                        .await
                        .bytes()
                        .await
                        .unwrap();
                }
            }
            let verdict = |serve: &Value| json!({"serve_id": serve["serve_id"], "digest": serve["digest"], "decision": "approve"});
            let answer = self
                .post("/v1/reviews/verdicts", json!({"verdicts": serves.iter().map(verdict).collect::<Vec<_>>()}))
                .await;
            assert!(list(&answer["results"]).iter().all(|result| result["state"].is_string()), "{answer}");
            approved += serves.len();
        }
    }
}

/// The code of the server's own answer to a call that must fail. A call that did not go through has none.
#[track_caller]
pub fn refusal<T>(answer: Result<T, ClientError>) -> Code {
    match answer.map(drop) {
        Err(ClientError::Refused(problem)) => problem.code,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

fn succeeded(path: &str, (status, body): (u16, Value)) -> Value {
    assert!(status < 300, "{path}: {status} {body}");
    body
}
