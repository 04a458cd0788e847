//! What can go wrong, with the caller's text kept apart from the operator's.

use oml_api::Problem;
use oml_domain::{Code, Incoherent, Refusal};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The strings are for the log, so they never hold content.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Something that the cell depends on is down or busy.
    #[error("{0}")]
    Unavailable(String),
    /// A fault in the cell, or in what it has stored.
    #[error("{0}")]
    Broken(String),
}

impl Error {
    pub fn broken(why: impl std::fmt::Display) -> Self {
        Self::Broken(why.to_string())
    }

    /// Sets a refusal, which concerns one item, apart from a fault, which ends the whole batch.
    pub(crate) fn sift<T>(result: Result<T>) -> Result<Result<T, Refusal>> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Refused(refusal)) => Ok(Err(refusal)),
            Err(fault) => Err(fault),
        }
    }
}

/// Logs a fault, and tells the caller only what to do about it.
impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::from(match error {
            Error::Refused(refusal) => refusal,
            Error::Unavailable(why) => {
                tracing::warn!(why, "a request failed");
                Refusal::unavailable(
                    "The cell cannot serve this now. Try again; an `Idempotency-Key` makes a write safe to repeat.",
                )
            }
            Error::Broken(why) => {
                tracing::error!(why, "a request failed");
                Refusal::new(Code::Internal, "The cell failed. Its log says why.")
            }
        })
    }
}

impl From<Incoherent> for Error {
    fn from(error: Incoherent) -> Self {
        Self::broken(error)
    }
}

impl From<serde_json::Error> for Error {
    /// The library's own message can quote the text, which may be content.
    fn from(error: serde_json::Error) -> Self {
        Self::broken(format_args!(
            "a stored record is not in a known format ({:?} at {})",
            error.classify(),
            error.column()
        ))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::broken("a task ended early")
    }
}
