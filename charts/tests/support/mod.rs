//! What the tests stand on. Everything listens on loopback alone.

pub mod helm;
pub mod kubernetes;
pub mod manifest;
pub mod node;
pub mod pki;
pub mod process;
pub mod prometheus;
pub mod secrets;
