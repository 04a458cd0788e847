//! The format of API keys: `oml_<tenant id>_<key id>_<secret and checksum>`.
//!
//! The tenant is in the key, so the router needs no look-up. An operator's key has `operator` in its place.

use std::str::FromStr;

use oml_domain::{Digest, KeyId, Refusal, TenantId};
use zeroize::Zeroizing;

use crate::crypto::{random, sha256};

const OPERATOR: &str = "operator";
const SECRET_DIGITS: usize = 48;
const CHECKSUM_DIGITS: usize = 8;

/// A well-formed key. Whether it works is for its cell, or the control plane, to say.
#[derive(Clone)]
pub struct ApiKey {
    tenant: Option<TenantId>,
    id: KeyId,
    text: Zeroizing<String>,
}

impl ApiKey {
    /// A new key for a tenant, or with `None` for an operator.
    pub fn generate(tenant: Option<TenantId>) -> Self {
        let id = KeyId::from(uuid::Uuid::new_v4());
        let owner = tenant.map_or_else(|| OPERATOR.to_owned(), |tenant| tenant.to_string());
        let mut text = format!("oml_{owner}_{id}_{}", hex::encode(random::<{ SECRET_DIGITS / 2 }>()));
        text += &checksum(&text);
        Self { tenant, id, text: text.into() }
    }

    /// The key in a request's `Authorization` header.
    pub fn from_headers(headers: &http::HeaderMap) -> Result<Self, Refusal> {
        let value = headers.get(http::header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        match value.and_then(|value| value.split_once(' ')) {
            Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => key.parse(),
            _ => Err(Refusal::bad_key()),
        }
    }

    /// `None` for an operator's key.
    pub fn tenant(&self) -> Option<TenantId> {
        self.tenant
    }

    pub fn id(&self) -> KeyId {
        self.id
    }

    /// What is stored in place of the key. The secret has 192 random bits, so a fast hash is enough.
    pub fn hash(&self) -> Digest {
        sha256(&[self.text.as_bytes()])
    }

    pub fn expose(&self) -> &str {
        &self.text
    }
}

fn checksum(body: &str) -> String {
    format!("{:0CHECKSUM_DIGITS$x}", crc32fast::hash(body.as_bytes()))
}

impl FromStr for ApiKey {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        fn parse(text: &str) -> Option<ApiKey> {
            let (owner, rest) = text.strip_prefix("oml_")?.split_once('_')?;
            let (id, secret) = rest.split_once('_')?;
            let (body, sum) = text.split_at_checked(text.len().checked_sub(CHECKSUM_DIGITS)?)?;
            if secret.len() != SECRET_DIGITS + CHECKSUM_DIGITS || sum != checksum(body) {
                return None;
            }
            let tenant = if owner == OPERATOR { None } else { Some(owner.parse().ok()?) };
            Some(ApiKey { tenant, id: id.parse().ok()?, text: text.to_owned().into() })
        }
        parse(text.trim()).ok_or_else(Refusal::bad_key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_names_its_tenant_and_id() {
        for tenant in [Some(uuid::Uuid::new_v4().into()), None] {
            let key = ApiKey::generate(tenant);
            let read: ApiKey = key.expose().parse().unwrap();
            assert_eq!((read.tenant(), read.id(), read.hash()), (tenant, key.id(), key.hash()));
        }
    }

    #[test]
    fn any_changed_or_missing_character_is_caught() {
        let key = ApiKey::generate(Some(uuid::Uuid::new_v4().into())).expose().to_owned();
        for (at, old) in key.char_indices() {
            for new in [if old == '0' { "1" } else { "0" }, "é", ""] {
                let changed = format!("{}{new}{}", &key[..at], &key[at + 1..]);
                assert!(changed.parse::<ApiKey>().is_err(), "{changed}");
            }
        }
    }
}
