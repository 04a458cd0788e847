//! Keys, from the tenant's down: root key → tenant key → a data key for each memory.

mod cache;
mod data;
mod file;
mod ring;
mod seal;
mod signing;
mod transfer;

pub(crate) use cache::Keyrings;
pub(crate) use data::DataKey;
pub(crate) use file::FileKey;
pub(crate) use ring::{Generation, Keyring};
pub use seal::{Cipher, Secret};
pub use signing::SigningKey;
pub(crate) use transfer::{Recipient, seal_for};
