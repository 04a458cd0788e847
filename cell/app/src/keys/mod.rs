//! Keys, from the tenant's down: root key → tenant key → a data key for each memory.

mod data;
mod file;
mod ring;
mod seal;
mod signing;
mod transfer;

pub(crate) use data::DataKey;
pub(crate) use file::FileKey;
pub(crate) use ring::{Generation, Keyring, Keyrings};
pub use seal::{Cipher, Secret};
pub use signing::SigningKey;
pub(crate) use transfer::{Recipient, seal_for};
