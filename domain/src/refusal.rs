//! Why a request was not carried out: a stable code for programs, and a sentence that says what to do.

use serde::{Deserialize, Serialize};

// The text is a `tt`, since the schema's derive reads only a bare literal.
macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident = $status:literal $text:tt,)*) => {
        /// The stable reason for a refusal.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
        pub enum Code {
            $($(#[$doc])* #[serde(rename = $text)] $name,)*
        }

        impl Code {
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                }
            }

            /// The HTTP status that reports this code.
            pub const fn status(self) -> u16 {
                match self {
                    $(Self::$name => $status,)*
                }
            }
        }
    };
}

codes! {
    /// The body is not JSON.
    Unparsable = 400 "unparsable",
    /// The key is missing, malformed, unknown, revoked or expired.
    BadKey = 401 "bad_key",
    /// The key's role or grants do not allow the act.
    Forbidden = 403 "forbidden",
    /// The act needs an identity independent of the one that asked for it.
    NotIndependent = 403 "not_independent",
    /// An operator has suspended the tenant.
    Suspended = 403 "suspended",
    /// Absent, or hidden from this key.
    NotFound = 404 "not_found",
    MethodNotAllowed = 405 "method_not_allowed",
    /// The name is taken.
    AlreadyExists = 409 "already_exists",
    /// The thing is not in a state that allows the act.
    WrongState = 409 "wrong_state",
    /// The workarea is validated.
    Frozen = 409 "frozen",
    /// A verdict counts only once every attachment was fetched under its serve.
    UnfetchedAttachment = 409 "unfetched_attachment",
    /// The serve was used, ran out, or is of a memory that has changed.
    StaleServe = 409 "stale_serve",
    /// The digest is not the one that was served.
    WrongDigest = 409 "wrong_digest",
    /// The idempotency key was used with another request.
    IdempotencyConflict = 409 "idempotency_conflict",
    /// A stated limit was passed.
    TooLarge = 413 "too_large",
    /// This cell does not own the tenant. The router handles it; clients never see it.
    Misdirected = 421 "misdirected",
    /// A field is missing, unknown or has a bad value.
    Invalid = 422 "invalid",
    /// The scan found a credential.
    ScanVeto = 422 "scan_veto",
    RateLimited = 429 "rate_limited",
    /// A fault of the service, which its log describes.
    Internal = 500 "internal",
    /// A part of the service is down or busy. Try again.
    Unavailable = 503 "unavailable",
    /// The tenant's journal has lost entries, and an operator has yet to acknowledge that.
    Fenced = 503 "fenced",
}

/// A refusal. The detail is for the caller alone: it may quote their input, so it is never logged or stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    pub code: Code,
    pub detail: String,
}

impl Refusal {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into() }
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(Code::Invalid, detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(Code::Forbidden, detail)
    }

    pub fn wrong_state(detail: impl Into<String>) -> Self {
        Self::new(Code::WrongState, detail)
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(Code::Unavailable, detail)
    }

    /// The one answer for what is absent and for what is hidden.
    pub fn not_found(what: impl std::fmt::Display) -> Self {
        Self::new(Code::NotFound, format!("There is no {what} that this key can see."))
    }

    pub fn no_memory(id: crate::MemoryId) -> Self {
        Self::not_found(format_args!("memory {id}"))
    }

    pub fn misdirected() -> Self {
        Self::new(Code::Misdirected, "This cell does not own the tenant.")
    }

    /// The one answer for every key that does not work.
    pub fn bad_key() -> Self {
        Self::new(
            Code::BadKey,
            "Send a live key as `Authorization: Bearer KEY`. This one is missing, wrong, revoked or expired.",
        )
    }
}
