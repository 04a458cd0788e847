//! What plays S3 and AWS KMS in tests: MinIO and moto, on loopback, with static credentials.

use anyhow::{Context, Result};

use crate::Software;

const KEY_ID: &str = "test-key-id";
const SECRET: &str = "test-secret-key";

pub const MINIO: Software = Software { title: "MinIO", prefix: "minio", packages: &["minio-server"], program: "minio" };

pub const MOTO: Software = Software {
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

/// The query that points a bucket's URL or a root key at one of them.
pub fn cloud_options(url: &str) -> String {
    format!("endpoint={url}&region=us-east-1&access_key_id={KEY_ID}&secret_access_key={SECRET}")
}

/// Makes a key in the moto at `url`, and gives its ARN.
pub async fn create_kms_key(url: &str) -> Result<String> {
    let signed = format!(
        "AWS4-HMAC-SHA256 Credential={KEY_ID}/20260101/us-east-1/kms/aws4_request, SignedHeaders=host, Signature=0"
    );
    let request = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?.post(url);
    let request = (request.header("authorization", signed).header("x-amz-target", "TrentService.CreateKey"))
        .header("content-type", "application/x-amz-json-1.1");
    let created: serde_json::Value = request.body("{}").send().await?.json().await?;
    Ok(created["KeyMetadata"]["Arn"].as_str().context("moto made no key")?.to_owned())
}
