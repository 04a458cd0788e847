//! Identifiers. Each is 128 bits, written as 32 hex digits in the API, the journal and the lake alike.

use std::{fmt, str::FromStr};

use uuid::Uuid;

/// Text that is not an identifier.
#[derive(Debug, thiserror::Error)]
#[error("an id is 32 hexadecimal digits")]
pub struct BadId;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
        #[schema(value_type = String, pattern = "^[0-9a-f]{32}$")]
        pub struct $name(Uuid);

        impl $name {
            pub const fn uuid(self) -> Uuid {
                self.0
            }
        }

        impl From<Uuid> for $name {
            fn from(id: Uuid) -> Self {
                Self(id)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.simple().fmt(f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = BadId;

            fn from_str(text: &str) -> Result<Self, BadId> {
                Uuid::try_parse(text).map(Self).map_err(|_| BadId)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

ids! {
    TenantId,
    KeyId,
    /// Who holds a key. The name lies in a side record, so that it can be erased.
    PrincipalId,
    MemoryId,
    /// One lease of a held memory to one reviewer.
    ServeId,
    SimulationId,
    ProposalId,
    ErasureId,
    /// A request to be shown what is written about a subject.
    DisclosureId,
    /// One record of the read log. They are ordered by time.
    ReadId,
    /// One upload. It is random, since a digest would outlive an erasure and confirm guesses.
    FileId,
    /// A short text that lies in a side record, because the journal holds none.
    TextId,
    WebhookId,
    /// A signing key: the first 128 bits of the SHA-256 of its public key.
    SignerId,
}

/// A position in a tenant's journal, counted from 1.
pub type Seq = i64;

/// How many times a tenant has been placed. Only the cell with the highest epoch may serve it.
pub type Epoch = i64;

/// A 256-bit hash or commitment, written in hex.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize, utoipa::ToSchema,
)]
#[schema(value_type = String, pattern = "^[0-9a-f]{64}$")]
pub struct Digest(#[serde(with = "hex::serde")] pub [u8; 32]);

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

/// A keyed 64-bit hash of a word or a filter value. It can be matched, but not read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Blind(pub i64);

impl Blind {
    /// Stands for an absent value.
    pub const NONE: Self = Self(0);
}
