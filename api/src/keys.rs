//! Issuing and ending API keys.

use oml_domain::{Access, Grant, KeyId, Name, Role, TenantId, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, Empty, Page, Paging, null_as_default};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// Who will hold it. Keys with one principal are one identity, whatever the letter case.
    pub principal: String,
    pub role: Role,
    pub grants: Vec<Grant>,
    /// Subtrees that no grant reaches.
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub deny: Vec<Name>,
    pub crew: Option<Name>,
    /// Whether a person, not a program, holds it.
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(nullable)]
    pub human: bool,
    pub expires_at: Option<Timestamp>,
}

impl NewKey {
    /// A key to one workarea's subtree.
    pub fn new(principal: &str, role: Role, workarea: Name) -> Self {
        let Access { grants, deny } = Access::to(workarea);
        Self { principal: principal.to_owned(), role, grants, deny, crew: None, human: false, expires_at: None }
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct IssuedKey {
    pub id: KeyId,
    /// Shown once: null when an `Idempotency-Key` repeats the request.
    pub secret: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// How long the old key goes on working: not at all by default, 30 days at most.
    pub grace_seconds: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Key {
    pub id: KeyId,
    pub principal: String,
    pub role: Role,
    #[serde(flatten)]
    pub access: Access,
    pub crew: Option<Name>,
    pub human: bool,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
    /// Whether it works now.
    pub live: bool,
}

/// The caller's own key and tenant.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Me {
    pub tenant: Name,
    pub tenant_id: TenantId,
    pub key: Key,
    /// The workarea that a request means if it names none.
    pub home: Option<Name>,
}

impl Client {
    pub async fn issue_key(&self, key: &NewKey) -> Result<IssuedKey, ClientError> {
        self.post("/v1/keys", key).await
    }

    pub async fn keys(&self, paging: &Paging) -> Result<Page<Key>, ClientError> {
        self.get("/v1/keys", paging).await
    }

    pub async fn rotate_key(&self, id: KeyId, rotation: &Rotation) -> Result<IssuedKey, ClientError> {
        self.post(&format!("/v1/keys/{id}/rotate"), rotation).await
    }

    pub async fn revoke_key(&self, id: KeyId) -> Result<Empty, ClientError> {
        self.post(&format!("/v1/keys/{id}/revoke"), &Empty {}).await
    }

    pub async fn me(&self) -> Result<Me, ClientError> {
        self.get("/v1/me", &()).await
    }
}
