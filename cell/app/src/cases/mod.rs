//! The use cases, as methods of the [`Session`](crate::Session) that may do them.

mod attachments;
mod audit;
mod brief;
mod certificate;
mod conflicts;
mod episodes;
mod erasures;
mod evidence;
mod keys;
mod paging;
mod passages;
mod proposals;
mod ranking;
mod read;
mod recall;
mod remember;
mod reports;
mod retirement;
mod rotation;
mod serve;
mod similar;
mod simulations;
mod stuck;
mod trace;
mod upkeep;
mod verdict;
mod view;
mod webhooks;
mod workareas;

pub use attachments::Download;
pub(crate) use erasures::{Aside, erase_at_once};
pub(crate) use evidence::tree;
