//! Several cells, with parts that fail. Each test has a deployment of its own.

pub mod cluster;
mod failing;
pub mod load;
mod moving;
pub mod party;
mod restoring;
mod tenants;
mod wire;
