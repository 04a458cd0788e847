//! Text as search sees it: terms for BM25, passages for the embedder, and sizes for answer budgets.
//!
//! Everything here takes linear time and accepts any string. Stored postings hold the output of [`terms`], so a change
//! to it means building the index again.

mod budget;
mod english;
mod fold;
mod passages;
mod scan;
mod script;
mod stem;
mod terms;
#[cfg(test)]
mod tests;
mod word;

pub use budget::{estimate_tokens, prefix_within};
pub use passages::passages;
pub use terms::{query_terms, terms};
