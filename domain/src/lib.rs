//! Every rule of Open Memory Lab, without I/O, a clock or randomness.

mod ids;
mod name;
pub mod placement;
mod refusal;
pub mod text;
mod time;

pub use ids::*;
pub use name::Name;
pub use refusal::{Code, Refusal};
pub use time::{BadTime, Timestamp};
