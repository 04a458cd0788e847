//! Recall: what can be matched, how it is ranked, and what fits in an answer.

mod budget;
mod filter;
mod rank;
mod searchable;

pub use budget::Budget;
pub use filter::{Filter, facets};
pub use rank::{Mode, Posting, Postings, Spot, Totals, bm25, fuse};
pub use searchable::{Place, meaning, passages};
