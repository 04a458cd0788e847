//! Recall: what can be matched, how it is ranked, and what fits in an answer.

mod budget;
mod card;
mod context;
mod filter;
mod index;
mod lens;
mod neighbours;
mod period;
mod rank;
mod search;
mod searchable;
#[cfg(test)]
mod tests;
mod vectors;

pub use budget::Budget;
pub use card::{Card, Spot, Terms, Times, Traits};
pub use filter::{Filter, entity_facet, kind_facet};
pub use index::{Index, Part};
pub use lens::{Conditions, Lens};
pub use period::Period;
pub use rank::{Matches, Mode, Query, rerank};
pub use search::Search;
pub use searchable::{Place, meaning, passages, traits};
