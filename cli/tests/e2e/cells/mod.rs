//! Several cells, with parts that fail. Each test has a deployment of its own.

mod cluster;
mod failing;
mod load;
mod moving;
mod party;
mod restoring;
mod tenants;
mod wire;
