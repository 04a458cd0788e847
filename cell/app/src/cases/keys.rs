//! Issuing, listing, rotating and revoking API keys.

use std::time::Duration;

use async_trait::async_trait;
use oml_api::{
    ApiKey, Empty, Page, Paging,
    keys::{self as wire, IssuedKey, Me, NewKey, Rotation},
};
use oml_domain::{Access, Action, Digest, Key, KeyId, Name, Permit, Refusal, can, key};

use super::paging::{cursor, page, page_size};
use crate::{
    Result, Session,
    commit::{Command, Work},
};

impl<A: Action> Session<A> {
    pub fn me(&self) -> Result<Me> {
        Ok(Me {
            home: self
                .permit
                .home(self.directory(), None)
                .ok()
                .map(|home| home.name.clone())
                .filter(|home| *home != oml_domain::Workarea::root()),
            tenant: self.tenant_name()?,
            tenant_id: self.tenant,
            key: self.key_view(self.permit.key()),
        })
    }

    pub(crate) fn tenant_name(&self) -> Result<Name> {
        Ok(self.directory().tenant().ok_or_else(Refusal::bad_key)?.name.clone())
    }

    fn key_view(&self, key: &Key) -> wire::Key {
        wire::Key {
            id: key.id,
            principal: self.snapshot.names.of(key.principal.uuid()),
            role: key.role,
            access: key.access.clone(),
            crew: key.crew.clone(),
            human: key.human,
            created_at: key.created_at,
            expires_at: key.ends_at(),
            revoked_at: key.revoked_at,
            live: key.is_live(self.permit.now()),
        }
    }
}

impl Session<can::Manage> {
    pub fn keys(&self, paging: Paging) -> Result<Page<wire::Key>> {
        let after: Option<KeyId> = cursor(paging.cursor.as_deref())?;
        let keys = key::managed(self.directory(), &self.permit).filter(|key| Some(key.id) > after);
        Ok(page(keys.map(|key| self.key_view(key)), page_size(paging.limit)?, |key| key.id.to_string()))
    }

    pub async fn issue_key(&self, mut request: NewKey) -> Result<IssuedKey> {
        request.principal = key::principal_name("principal", request.principal)?;
        let (submission, secret) = (self.submission("issue key", &request)?, ApiKey::generate(Some(self.tenant)));
        Ok(shown_once(submission.one(Issue { request, new: (secret.id(), secret.hash()) }).await?, &secret))
    }

    pub async fn rotate_key(&self, old: KeyId, rotation: Rotation) -> Result<IssuedKey> {
        let (submission, secret) =
            (self.submission("rotate key", &(old, &rotation))?, ApiKey::generate(Some(self.tenant)));
        let grace = Duration::from_secs(rotation.grace_seconds.unwrap_or(0));
        Ok(shown_once(submission.one(Rotate { old, new: (secret.id(), secret.hash()), grace }).await?, &secret))
    }

    pub async fn revoke_key(&self, id: KeyId) -> Result<Empty> {
        self.submission("revoke key", &id)?.one(Revoke(id)).await
    }
}

/// A replay answers with the id of the first attempt, whose secret is gone.
fn shown_once(id: KeyId, secret: &ApiKey) -> IssuedKey {
    IssuedKey { id, secret: (id == secret.id()).then(|| secret.expose().to_owned()) }
}

struct Issue {
    request: NewKey,
    new: (KeyId, Digest),
}

#[async_trait]
impl Command for Issue {
    type By = Permit<can::Manage>;
    type Receipt = KeyId;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<KeyId> {
        let (NewKey { principal: name, role, grants, deny, crew, human, expires_at }, (id, hash)) =
            (self.request, self.new);
        let principal = work.principal(&name);
        let key =
            Key { crew, human, expires_at, ..Key::new(id, hash, principal, role, Access { grants, deny }, work.now()) };
        work.record([key::issue(work.directory(), permit, key)?])?;
        work.keep_principal(principal, &name);
        Ok(id)
    }
}

struct Rotate {
    old: KeyId,
    new: (KeyId, Digest),
    grace: Duration,
}

#[async_trait]
impl Command for Rotate {
    type By = Permit<can::Manage>;
    type Receipt = KeyId;
    const WITHDRAWS: bool = true;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<KeyId> {
        work.record(key::rotate(work.directory(), permit, self.old, self.new, self.grace)?)?;
        Ok(self.new.0)
    }
}

struct Revoke(KeyId);

#[async_trait]
impl Command for Revoke {
    type By = Permit<can::Manage>;
    type Receipt = Empty;
    const WITHDRAWS: bool = true;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Empty> {
        work.record(key::revoke(work.directory(), permit, self.0)?)?;
        Ok(Empty {})
    }
}
