//! A running deployment, its tenants and their users.

use std::{
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};

use oml::dev::Manifest;
use oml_api::{
    Client,
    journal::{JournalQuery, entry_hash},
};
use oml_domain::{Digest, Entry};
use reqwest::Method;
use serde_json::{Value, json};

pub const OML: &str = env!("CARGO_BIN_EXE_oml");

/// One `oml dev`. It stops, and its folder goes, when this is dropped or the test process ends in any way.
pub struct World {
    pub folder: PathBuf,
    pub manifest: Manifest,
    keeper: Child,
}

/// Runs `oml dev` until its own input closes. A line of input kills it outright and starts it again with those options.
const KEEPER: &str = r#"
    start() { "$0" dev --dir "$1/dev" --listen 127.0.0.1:0 $options >>"$1/log" 2>&1 </dev/null & }
    start "$1"; echo $! >"$1/pid"
    while read -r options; do kill -9 $!; wait $!; start "$1"; echo $! >"$1/pid"; done
    kill $!; wait $!; rm -rf "$1""#;

impl World {
    pub fn start() -> Self {
        let folder = tempfile::Builder::new().prefix("oml-test-").tempdir().unwrap().keep();
        let mut keeper = Command::new("sh");
        keeper.args(["-c", KEEPER, OML]).arg(&folder).env("XDG_DATA_HOME", folder.join("data"));
        let keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        Self { manifest: Self::manifest(&folder), folder, keeper }
    }

    fn manifest(folder: &Path) -> Manifest {
        let deadline = Instant::now() + Duration::from_secs(900);
        loop {
            if let Ok(json) = std::fs::read(folder.join("dev/dev.json")) {
                return serde_json::from_slice(&json).unwrap();
            }
            let log = std::fs::read_to_string(folder.join("log")).unwrap_or_default();
            assert!(
                !log.to_lowercase().contains("error: ") && Instant::now() < deadline,
                "oml dev did not start:\n{log}"
            );
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// `kill -9`, and a new start on the same folder.
    pub fn crash(&mut self) {
        self.restart_with("");
    }

    pub fn restart_with(&mut self, options: &str) {
        std::fs::remove_file(self.dev().join("dev.json")).unwrap();
        std::io::Write::write_all(self.keeper.stdin.as_mut().unwrap(), format!("{options}\n").as_bytes()).unwrap();
        self.manifest = Self::manifest(&self.folder);
    }

    /// Its `--dir`.
    pub fn dev(&self) -> PathBuf {
        self.folder.join("dev")
    }

    pub fn user(&self, secret: &str) -> User {
        User::new(&self.manifest.url, secret)
    }

    pub fn operator(&self) -> User {
        self.user(&self.manifest.keys.operator)
    }

    pub async fn tenant(&self) -> Tenant {
        Tenant::create(&self.operator(), json!({})).await
    }

    /// The cell's database, as its superuser.
    pub async fn database(&self) -> tokio_postgres::Client {
        connect(&self.manifest.cells[0].database_url).await
    }

    /// The URL with which the `server` or the `indexer` reaches the cell's database.
    pub fn login(&self, process: &str) -> String {
        let secrets: Value = serde_json::from_slice(&std::fs::read(self.dev().join("secrets.json")).unwrap()).unwrap();
        let (url, id, password) =
            (&self.manifest.cells[0].database_url, text(&secrets["id"]), text(&secrets["database_password"]));
        format!("{url}{}user=oml_{id}_cell_1_{process}&password={password}", if url.contains('?') { '&' } else { '?' })
    }
}

impl Drop for World {
    fn drop(&mut self) {
        drop(self.keeper.wait());
    }
}

/// The deployment that tests share.
pub fn world() -> &'static World {
    static WORLD: LazyLock<World> = LazyLock::new(World::start);
    &WORLD
}

pub async fn connect(url: &str) -> tokio_postgres::Client {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

/// The `id` of each item of a list.
pub fn ids(items: &Value) -> Vec<String> {
    list(items).iter().map(|item| text(&item["id"]).to_owned()).collect()
}

/// Waits for something that happens in the background.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !holds().await {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// `base` with the fields of `more`.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub struct Tenant {
    pub id: String,
    pub name: String,
    pub admin: User,
    pub writer: User,
    pub dreamer: User,
    pub reader: User,
}

impl Tenant {
    /// A new tenant with the workarea `main`, and a key of each role over the whole tree.
    pub async fn create(operator: &User, placement: Value) -> Self {
        let name = format!("t{}", hex::encode(oml_api::crypto::random::<8>()));
        let created = operator.post("/v1/tenants", with(json!({"name": name}), placement)).await;
        let admin = operator.holding(&json!({"secret": created["admin_key"]}));
        admin.post("/v1/workareas", json!({"name": "main"})).await;
        Self {
            id: text(&created["id"]).to_owned(),
            name,
            writer: admin.issue("writer", "writer-1", "root").await,
            dreamer: admin.issue("dreamer", "dreamer-1", "root").await,
            reader: admin.issue("reader", "reader-1", "root").await,
            admin,
        }
    }

    /// Writes a claim, approves all that is held, and waits for the vectors.
    pub async fn publish(&self, text: &str, fields: Value) -> String {
        let id = self.writer.remember(text, fields).await;
        self.dreamer.approve_all().await;
        self.settle().await;
        id
    }

    pub async fn settle(&self) {
        until("the indexer", async || self.admin.get("/v1/status").await["index_pending"] == 0).await;
    }

    /// The tenant's objects in the cell's store.
    pub fn objects(&self) -> Vec<Vec<u8>> {
        let files =
            std::fs::read_dir(world().dev().join(format!("cell-1/objects/{}/files", self.id))).into_iter().flatten();
        files.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect()
    }

    /// Takes a workarea one step up the ladder.
    pub async fn climb(&self, workarea: &str, to: &str) {
        let proposal = self.admin.post(&format!("/v1/workareas/{workarea}/transitions"), json!({"to": to})).await;
        assert_eq!(self.dreamer.ratify(&proposal).await.0, 200);
    }

    pub async fn workarea(&self, name: &str, fields: Value) {
        self.admin.post("/v1/workareas", with(json!({"name": name}), fields)).await;
    }

    /// The whole journal, after checking its order, its chain and every signature.
    pub async fn journal(&self) -> Vec<Entry> {
        let (client, mut entries, mut prev) = (&self.admin.client, Vec::<Entry>::new(), Digest::default());
        let signers = client.signers().await.unwrap();
        loop {
            let page =
                client.journal(&JournalQuery { after: Some(entries.len() as i64), limit: Some(1000) }).await.unwrap();
            for signed in page.items {
                let entry: Entry = serde_json::from_str(&signed.event).unwrap();
                assert_eq!((entry.seq, signed.seq, entry.prev), (entries.len() as i64 + 1, entry.seq, prev));
                assert!(entries.last().is_none_or(|last| last.at <= entry.at));
                assert!(signed.is_signed_by(signers.iter().find(|signer| signer.id == entry.signer).unwrap()));
                prev = entry_hash(&signed.event);
                entries.push(entry);
            }
            if page.next.is_none() {
                return entries;
            }
        }
    }
}

/// The holder of one key.
#[derive(Clone)]
pub struct User {
    pub client: Client,
    pub secret: String,
}

impl User {
    pub fn new(url: &str, secret: &str) -> Self {
        Self { client: Client::new(url, secret).unwrap(), secret: secret.to_owned() }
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
            assert_ne!(status, 500, "{}", std::fs::read_to_string(world().folder.join("log")).unwrap());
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

    /// The holder of a key that was just issued.
    pub fn holding(&self, issued: &Value) -> Self {
        let secret = text(&issued["secret"]).to_owned();
        Self { client: self.client.with_token(&secret), secret }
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

fn succeeded(path: &str, (status, body): (u16, Value)) -> Value {
    assert!(status < 300, "{path}: {status} {body}");
    body
}
