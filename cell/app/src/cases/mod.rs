//! The use cases, as methods of the [`Session`](crate::Session) that may do them.

mod attachments;
mod audit;
mod certificate;
mod erasures;
mod evidence;
mod keys;
mod paging;
mod proposals;
mod read;
mod recall;
mod remember;
mod reports;
mod retirement;
mod rotation;
mod serve;
mod simulations;
mod upkeep;
mod verdict;
mod view;
mod webhooks;
mod workareas;

pub use attachments::Download;
pub(crate) use erasures::{Aside, erase_at_once};
pub(crate) use evidence::tree;
