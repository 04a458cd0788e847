//! What the tests of several crates share. Everything listens on loopback alone, and no shipped binary links this.

mod control_keys;
mod loopback;
mod process;
mod stand_ins;
mod waiting;

pub use control_keys::ControlKeys;
pub use loopback::{Port, http, listen, serve};
pub use process::{Daemon, command, output};
pub use stand_ins::{CLOUD_ENV, MINIO, StandIn, cloud_options, create_kms_key};
pub use waiting::{in_time, until, until_true, until_within};
