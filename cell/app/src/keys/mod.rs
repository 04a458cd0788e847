//! Keys, from the tenant's down: root key → tenant key → a data key for each memory.

mod data;
mod ring;
mod seal;
mod signing;

pub(crate) use data::DataKey;
pub(crate) use ring::{Keyring, Keyrings};
pub use seal::{Cipher, Secret};
pub use signing::SigningKey;
