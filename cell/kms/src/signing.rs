//! The file of a cell's signing key. It is wrapped by the root key, as the key of the tenant whose id is all zeros.

use std::path::Path;

use base64::prelude::*;
use oml_app::{Result, keys::Secret, ports::Kms};
use oml_domain::TenantId;

use crate::file::{unusable, write_whole};

const FORMAT: &str = "oml signing key 1";

fn nobody() -> TenantId {
    uuid::Uuid::nil().into()
}

async fn write(path: &Path, kms: &dyn Kms, seed: &Secret, may_replace: bool) -> Result<()> {
    let wrapped = BASE64_STANDARD.encode(kms.wrap(nobody(), seed.expose()).await?);
    write_whole(path, &format!("{FORMAT}\n{wrapped}"), may_replace).map_err(|error| unusable(path, error))
}

/// It never replaces a file.
pub async fn create_signing_key(path: &Path, kms: &dyn Kms) -> Result<()> {
    write(path, kms, &Secret::generate(), false).await
}

pub async fn read_signing_key(path: &Path, kms: &dyn Kms) -> Result<Secret> {
    let text = std::fs::read_to_string(path).map_err(|error| unusable(path, error))?;
    let wrapped = text.trim().strip_prefix(FORMAT).and_then(|rest| BASE64_STANDARD.decode(rest.trim()).ok());
    let wrapped = wrapped.ok_or_else(|| unusable(path, "it is not from `oml-server signing-key`"))?;
    Secret::from_bytes(&kms.unwrap(nobody(), &wrapped).await.map_err(|error| unusable(path, error))?)
}

/// Wraps the same key under the current root key.
pub async fn rewrap_signing_key(path: &Path, kms: &dyn Kms) -> Result<()> {
    write(path, kms, &read_signing_key(path, kms).await?, true).await
}
