//! What the tests stand on. `world` also exports the tenants, the users and the JSON helpers.

pub mod dice;
mod json;
pub mod replica;
pub mod shell;
mod tenant;
mod user;
pub mod world;
