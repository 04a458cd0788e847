//! Tenants in cells: their life, their moves, and parts that fail or go back in time. Most tests start a `Cluster`.

pub mod cluster;
mod failing;
pub mod load;
mod moving;
mod party;
mod restoring;
mod tenants;
mod wire;
