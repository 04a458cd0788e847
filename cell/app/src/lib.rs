//! A cell's use cases, and the ports that they need.
//!
//! A request becomes a [`Session`], whose methods in `cases` are the use cases. They read through the store's ports,
//! and change things only by handing a command to `commit`. The control plane comes in by `orders` and `site`.

mod cases;
mod cell;
mod commit;
mod error;
mod exporting;
mod fairness;
mod index;
mod indexer;
pub mod keys;
pub mod lake;
mod library;
mod markers;
mod moving;
mod orders;
pub mod ports;
mod scan;
mod session;
mod site;
mod snapshot;

pub use cases::Download;
pub use cell::{Cell, Parts};
pub use error::{Error, Result};
pub use fairness::give_way;
pub use indexer::Indexer;
pub use session::{Request, Session};
