//! What plays S3 and AWS KMS in tests: MinIO and moto, on loopback, with static credentials.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oml_local::Software;
use tokio::process::Command;

use crate::{Daemon, Port, command, http};

const KEY_ID: &str = "test-key-id";
const SECRET: &str = "test-secret-key";

pub const MINIO: Software = Software { title: "MinIO", prefix: "minio", packages: &["minio-server"], program: "minio" };

const MOTO: Software = Software {
    title: "moto",
    prefix: "moto-5",
    packages: &["moto 5.*", "flask", "flask-cors", "python 3.12.*"],
    program: "python",
};

/// For both, and for their clients. Nothing then looks for updates or instance metadata.
pub const CLOUD_ENV: [(&str, &str); 5] = [
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("MINIO_ROOT_USER", KEY_ID),
    ("MINIO_ROOT_PASSWORD", SECRET),
    ("MINIO_UPDATE", "off"),
    ("MINIO_BROWSER", "off"),
];

/// One of the two, running. It is killed when this is dropped, and keeps its port until then.
pub struct StandIn {
    daemon: Daemon,
    pub port: Port,
    command: Command,
    log: PathBuf,
    /// The path that answers once it serves.
    probe: &'static str,
}

impl StandIn {
    /// Each bucket is a folder in `home/s3`.
    pub async fn minio(home: &Path, buckets: &[&str]) -> Result<Self> {
        for bucket in buckets {
            std::fs::create_dir_all(home.join("s3").join(bucket))?;
        }
        let port = Port::new()?;
        let arguments = format!("server --address {} s3", port.address);
        Self::start(&MINIO, home, port, &arguments, "/minio/health/cluster").await
    }

    pub async fn moto(home: &Path) -> Result<Self> {
        let port = Port::new()?;
        let arguments = format!("-m moto.server --host {} --port {}", port.address.ip(), port.address.port());
        Self::start(&MOTO, home, port, &arguments, "/moto-api/").await
    }

    async fn start(software: &Software, home: &Path, port: Port, arguments: &str, probe: &'static str) -> Result<Self> {
        let mut command = command(&software.programs().await?.join(software.program), home);
        command.args(arguments.split(' ')).envs(CLOUD_ENV);
        let log = home.join(format!("{}.log", software.prefix));
        let mut started = Self { daemon: Daemon::start(&mut command, log.clone())?, port, command, log, probe };
        started.serves().await?;
        Ok(started)
    }

    async fn serves(&mut self) -> Result<()> {
        self.daemon.answers(http()?.get(self.url() + self.probe)).await
    }

    pub async fn kill(&mut self) -> Result<()> {
        self.daemon.kill().await
    }

    /// Starts it again, at the same address.
    pub async fn resume(&mut self) -> Result<()> {
        self.daemon = Daemon::start(&mut self.command, self.log.clone())?;
        self.serves().await
    }

    pub fn url(&self) -> String {
        self.port.url()
    }
}

/// The query that points a bucket's URL or a root key at one of them.
pub fn cloud_options(url: &str) -> String {
    format!("endpoint={url}&region=us-east-1&access_key_id={KEY_ID}&secret_access_key={SECRET}")
}

/// Makes a key in the moto at `url`, and gives its ARN.
pub async fn create_kms_key(url: &str) -> Result<String> {
    let signed = format!(
        "AWS4-HMAC-SHA256 Credential={KEY_ID}/20260101/us-east-1/kms/aws4_request, SignedHeaders=host, Signature=0"
    );
    let request = http()?.post(url);
    let request = (request.header("authorization", signed).header("x-amz-target", "TrentService.CreateKey"))
        .header("content-type", "application/x-amz-json-1.1");
    let created: serde_json::Value = request.body("{}").send().await?.json().await?;
    Ok(created["KeyMetadata"]["Arn"].as_str().context("moto made no key")?.to_owned())
}
