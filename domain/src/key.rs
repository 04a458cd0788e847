//! API keys: who holds one, and who may issue, rotate and revoke it.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use utoipa::ToSchema;

use crate::{
    Access, Digest, Directory, Event, KeyId, Name, Permit, PrincipalId, Refusal, Timestamp, Workarea, can, claim,
    limits,
};

/// What a tenant's key is for. Operators are not a tenant's: the control plane keeps their keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Reader,
    Writer,
    Dreamer,
    Admin,
}

impl Role {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Writer => "writer",
            Self::Dreamer => "dreamer",
            Self::Admin => "admin",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub id: KeyId,
    /// The first key of its line of rotations. Whatever names a key means the whole line.
    pub origin: KeyId,
    /// The hash of the secret.
    pub hash: Digest,
    pub principal: PrincipalId,
    pub role: Role,
    #[serde(flatten)]
    pub access: Access,
    pub crew: Option<Name>,
    /// Whether a person, not a program, holds it.
    pub human: bool,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// The end of its period of grace, once it is rotated.
    pub retired_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

impl Key {
    /// A key with no crew, mark or expiry.
    pub fn new(id: KeyId, hash: Digest, principal: PrincipalId, role: Role, access: Access, now: Timestamp) -> Self {
        let (crew, human, expires_at, retired_at, revoked_at) = (None, false, None, None, None);
        Self {
            id,
            origin: id,
            hash,
            principal,
            role,
            access,
            crew,
            human,
            created_at: now,
            expires_at,
            retired_at,
            revoked_at,
        }
    }

    pub fn is_live(&self, now: Timestamp) -> bool {
        self.revoked_at.is_none() && self.ends_at().is_none_or(|end| now < end)
    }

    /// When it stops working by itself.
    pub fn ends_at(&self) -> Option<Timestamp> {
        self.expires_at.into_iter().chain(self.retired_at).min()
    }

    pub(crate) fn reaches_everything(&self, directory: &Directory) -> bool {
        self.access.contains(directory, &Access::to(Workarea::root()))
    }
}

/// A principal's name in the one spelling that is kept, so that `Ana` cannot review `ana`.
pub fn principal_name(field: &str, name: String) -> Result<String, Refusal> {
    Ok(claim::label(field, name)?.trim().nfkc().flat_map(char::to_lowercase).collect())
}

/// The keys that an admin may see and manage: those within its own grants.
pub fn managed<'a>(directory: &'a Directory, permit: &'a Permit<can::Manage>) -> impl Iterator<Item = &'a Arc<Key>> {
    directory.keys().filter(|key| permit.key().access.contains(directory, &key.access))
}

fn find<'a>(directory: &'a Directory, permit: &Permit<can::Manage>, id: KeyId) -> Result<&'a Key, Refusal> {
    let key = directory.key(id).filter(|key| permit.key().access.contains(directory, &key.access));
    key.map(Arc::as_ref).ok_or_else(|| Refusal::not_found("such key"))
}

/// R1: no key issues a key beyond its own grants, or an admin key that outlives it.
pub fn issue(directory: &Directory, permit: &Permit<can::Manage>, key: Key) -> Result<Event, Refusal> {
    if key.access.grants.is_empty() {
        return Err(Refusal::invalid("`grants` is empty. Name at least one workarea."));
    }
    limits::GRANTS.check("grants", key.access.named().count())?;
    let issuer = permit.key();
    for name in key.access.named() {
        // An issuer must be able to pass on its own exceptions, which it cannot otherwise see.
        if !issuer.access.named().any(|own| own == name) {
            permit.workarea(directory, name)?;
        }
    }
    for grant in &key.access.grants {
        let below = |name: &Name| directory.path(name).skip(1).any(|step| step.name == grant.workarea);
        if let Some(stray) = grant.except.iter().find(|name| !below(name)) {
            return Err(Refusal::invalid(format!("The exception `{stray}` is not below `{}`.", grant.workarea)));
        }
    }
    if !issuer.access.contains(directory, &key.access) {
        return Err(Refusal::forbidden(
            "The new key would reach further than this one. Give it the same exceptions and denials.",
        ));
    }
    if !key.is_live(permit.now()) {
        return Err(Refusal::invalid("`expires_at` has passed. Give a time in the future."));
    }
    check_lifetime(issuer, &key)?;
    Ok(Event::KeyIssued(key))
}

fn check_lifetime(issuer: &Key, key: &Key) -> Result<(), Refusal> {
    match issuer.expires_at {
        Some(end) if key.role == Role::Admin && key.is_live(end) => {
            Err(Refusal::forbidden(format!("This key expires at {end}, so an admin key from it must expire by then.")))
        }
        _ => Ok(()),
    }
}

/// The longest that a rotated key may go on working.
const LONGEST_GRACE: Duration = Duration::from_secs(30 * 24 * 3600);

/// Replaces a key with one that differs only in id and secret. The old one works for `grace` more.
pub fn rotate(
    directory: &Directory,
    permit: &Permit<can::Manage>,
    old: KeyId,
    (id, hash): (KeyId, Digest),
    grace: Duration,
) -> Result<[Event; 2], Refusal> {
    let (old, now) = (find(directory, permit, old)?, permit.now());
    if !old.is_live(now) {
        return Err(Refusal::wrong_state("That key is revoked or expired. Issue a new one."));
    }
    if grace > LONGEST_GRACE {
        return Err(Refusal::invalid(format!("`grace_seconds` is at most {} (30 days).", LONGEST_GRACE.as_secs())));
    }
    let new = Key { id, hash, created_at: now, retired_at: None, ..old.clone() };
    check_lifetime(permit.key(), &new)?;
    // With no grace it is a revocation, which no replica's clock can delay.
    let retired = if grace.is_zero() {
        Event::KeyRevoked { key: old.id }
    } else {
        let end = now.plus(grace);
        Event::KeyRetired { key: old.id, at: old.retired_at.map_or(end, |earlier| earlier.min(end)) }
    };
    Ok([Event::KeyIssued(new), retired])
}

/// Revokes a key, unless that is done already. A tenant cannot lock itself out this way.
pub fn revoke(directory: &Directory, permit: &Permit<can::Manage>, id: KeyId) -> Result<Option<Event>, Refusal> {
    let key = find(directory, permit, id)?;
    check_still_governed(directory, permit.now(), |key| key.id == id)?;
    Ok(key.revoked_at.is_none().then_some(Event::KeyRevoked { key: id }))
}

/// Refuses to end keys if that would leave no admin over the whole tenant.
pub(crate) fn check_still_governed(
    directory: &Directory,
    now: Timestamp,
    ends: impl Fn(&Key) -> bool,
) -> Result<(), Refusal> {
    let admins =
        directory.keys().filter(|key| key.role == Role::Admin && key.is_live(now) && key.reaches_everything(directory));
    let (ending, staying): (Vec<_>, Vec<_>) = admins.partition(|key| ends(key));
    // One that is only living out its period of grace is no heir.
    if !ending.is_empty() && staying.iter().all(|key| key.retired_at.is_some()) {
        return Err(Refusal::wrong_state(
            "That would end the last admin key over the whole tenant. Issue another first.",
        ));
    }
    Ok(())
}
