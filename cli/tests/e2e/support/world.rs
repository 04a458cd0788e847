//! A running `oml dev`.

use std::{
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};

use oml::dev::Manifest;
pub use oml_testkit::until_true as until;
use serde_json::{Value, json};

pub use super::{
    json::{ids, list, text, with},
    tenant::Tenant,
    user::{User, refusal},
};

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
    start "$1"
    while read -r options; do kill -9 $!; wait $!; start "$1"; done
    kill $!; wait $!; rm -rf "$1""#;

impl World {
    pub fn start() -> Self {
        let folder = tempfile::Builder::new().prefix("oml-test-").tempdir().unwrap().keep();
        let mut keeper = Command::new("sh");
        keeper.args(["-c", KEEPER, OML]).arg(&folder).env("XDG_DATA_HOME", folder.join("data"));
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"OML_")) {
            keeper.env_remove(name);
        }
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
        User { log: Some(self.folder.join("log")), ..User::new(&self.manifest.url, secret) }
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

    /// The URL with which one of the cell's processes, such as `server` or `reconciler`, reaches its database.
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
