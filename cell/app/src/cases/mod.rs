//! The use cases, as methods of the [`Session`](crate::Session) that may do them.

mod audit;
mod keys;
mod paging;
mod read;
mod recall;
mod remember;
mod serve;
mod tenants;
mod upkeep;
mod verdict;
mod view;
mod workareas;
