//! Root keys, which wrap tenant keys and the signing key.

mod aws;
mod file;
mod signing;

use std::{convert::Infallible, path::PathBuf, str::FromStr};

use async_trait::async_trait;
pub use file::create_key_file;
use oml_app::{Error, Result, ports::Kms};
use oml_domain::TenantId;
pub use signing::{create_signing_key, read_signing_key, rewrap_signing_key};
use zeroize::Zeroizing;

use crate::{aws::AwsKms, file::FileKms};

/// A root key, as a setting names it.
#[derive(Clone)]
pub enum RootKey {
    File(PathBuf),
    /// What follows `aws-kms:`.
    Aws(String),
}

impl FromStr for RootKey {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.strip_prefix("aws-kms:") {
            Some(key) => Self::Aws(key.to_owned()),
            None if text.starts_with("arn:") => Self::Aws(text.to_owned()),
            None => Self::File(text.into()),
        })
    }
}

/// The root key that wraps, and then the earlier ones that may still be needed to unwrap. They can be of any kinds.
pub struct RootKeys(Vec<Box<dyn Kms>>);

impl RootKeys {
    pub async fn open(current: &RootKey, older: &[RootKey]) -> Result<Self> {
        let mut keys = Vec::<Box<dyn Kms>>::new();
        for key in [current].into_iter().chain(older) {
            keys.push(match key {
                RootKey::File(path) => Box::new(FileKms::open(path)?),
                RootKey::Aws(key) => Box::new(AwsKms::open(key).await?),
            });
        }
        Ok(Self(keys))
    }
}

#[async_trait]
impl Kms for RootKeys {
    async fn wrap(&self, tenant: TenantId, key: &[u8]) -> Result<Vec<u8>> {
        self.0[0].wrap(tenant, key).await
    }

    async fn unwrap(&self, tenant: TenantId, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let mut failure = Error::broken("no root key that this process has opens the key. See --old-root-keys");
        for root in &self.0 {
            match root.unwrap(tenant, wrapped).await {
                Ok(key) => return Ok(key),
                // The one that did not answer may be the right one.
                Err(down @ Error::Unavailable(_)) => failure = down,
                Err(_) => {}
            }
        }
        Err(failure)
    }
}
