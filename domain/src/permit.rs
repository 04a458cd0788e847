//! Proof that a live key may do a sort of thing. Only this module can make one.

use std::{marker::PhantomData, ops::Deref, sync::Arc};

use crate::{Blind, Code, Digest, Directory, Identity, Key, KeyId, Name, Refusal, Role, Timestamp, Workarea};

/// A sort of act, and the roles that may do it.
pub trait Action: Send + Sync + 'static {
    const ROLES: &[Role];
    /// Completes "A reader key cannot …".
    const WHAT: &str;
    /// Whether the act shows or changes the whole tenant, so that it needs a grant on all of it.
    const TENANT_WIDE: bool;
}

/// The actions. With the tool list of MCP, this table is R1.
pub mod can {
    use super::Action;
    use crate::Role::{self, *};

    macro_rules! actions {
        ($($name:ident: $what:literal, [$($role:ident),*], tenant_wide = $wide:literal;)*) => {$(
            #[doc = concat!("May ", $what, ".")]
            pub enum $name {}

            impl Action for $name {
                const ROLES: &[Role] = &[$($role),*];
                const WHAT: &str = $what;
                const TENANT_WIDE: bool = $wide;
            }
        )*};
    }

    actions! {
        Read: "read", [Reader, Writer, Dreamer, Admin], tenant_wide = false;
        Write: "write claims", [Writer, Dreamer], tenant_wide = false;
        Review: "review claims", [Dreamer], tenant_wide = false;
        Propose: "take part in proposals", [Writer, Dreamer, Admin], tenant_wide = false;
        Govern: "ratify, demote or move", [Dreamer, Admin], tenant_wide = false;
        Manage: "manage workareas and keys, or erase", [Admin], tenant_wide = false;
        Oversee: "act on the whole tenant", [Admin], tenant_wide = true;
        Audit: "audit the tenant", [Admin], tenant_wide = true;
    }
}

/// What a request shows to be let in.
#[derive(Clone, Copy)]
pub struct Credential {
    pub key: KeyId,
    pub hash: Digest,
    /// The subject that the request is pinned to.
    pub pin: Option<Blind>,
}

/// A key that was live at one instant.
#[derive(Clone)]
pub struct Caller {
    key: Arc<Key>,
    pin: Option<Blind>,
    now: Timestamp,
}

impl Caller {
    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn pin(&self) -> Option<Blind> {
        self.pin
    }

    /// When the key was checked, which is the time of the act.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn identity(&self) -> Identity {
        Identity { key: self.key.id, principal: self.key.principal, crew: self.key.crew.clone() }
    }

    /// Whether the key can have claims of its own.
    pub fn writes(&self) -> bool {
        can::Write::ROLES.contains(&self.key.role)
    }

    pub fn reaches(&self, directory: &Directory, workarea: &Name) -> bool {
        self.key.access.covers(directory, workarea)
    }

    /// A workarea that the key reaches. One that it does not reach is as good as absent.
    pub fn workarea<'a>(&self, directory: &'a Directory, name: &Name) -> Result<&'a Workarea, Refusal> {
        let workarea = directory.workarea(name).filter(|_| self.reaches(directory, name));
        workarea.ok_or_else(|| Refusal::not_found(format_args!("workarea `{name}`")))
    }
}

/// A caller whose role allows the action `A`.
pub struct Permit<A>(Caller, PhantomData<fn() -> A>);

impl<A: Action> Permit<A> {
    pub fn check(directory: &Directory, credential: Credential, now: Timestamp) -> Result<Self, Refusal> {
        let key = directory.key(credential.key).filter(|key| key.hash == credential.hash && key.is_live(now));
        let key = key.ok_or_else(Refusal::bad_key)?;
        if directory.tenant().is_some_and(|tenant| tenant.suspended) {
            return Err(Refusal::new(Code::Suspended, "This tenant is suspended. Ask the operator to resume it."));
        }
        if !A::ROLES.contains(&key.role) {
            let roles: Vec<_> = A::ROLES.iter().map(|role| role.as_str()).collect();
            let (own, what, roles) = (key.role.as_str(), A::WHAT, roles.join(" or "));
            return Err(Refusal::forbidden(format!("This {own} key cannot {what}. Use a key with the role {roles}.")));
        }
        if A::TENANT_WIDE && !key.reaches_everything(directory) {
            return Err(Refusal::forbidden(format!("To {}, use a key granted all of `root`.", A::WHAT)));
        }
        Ok(Self(Caller { key: key.clone(), pin: credential.pin, now }, PhantomData))
    }

    /// The same key checked again: later, or for another action.
    pub fn recheck<B: Action>(&self, directory: &Directory, now: Timestamp) -> Result<Permit<B>, Refusal> {
        Permit::check(directory, Credential { key: self.key.id, hash: self.key.hash, pin: self.pin }, now)
    }
}

impl<A> Clone for Permit<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<A> Deref for Permit<A> {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.0
    }
}
