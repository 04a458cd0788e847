//! Text as search sees it: terms for BM25, passages for the embedder, and sizes for answer budgets.
//!
//! Everything here takes linear time and accepts any string. The stored index holds the output of [`terms`], so a change
//! to it means building the index again.

mod budget;
mod english;
mod fold;
mod invisible;
mod script;
mod sections;
mod stem;
mod terms;
#[cfg(test)]
mod tests;
mod tokens;
mod windows;
mod word;
mod words;

pub use budget::{estimate_tokens, prefix_within};
pub use invisible::is_invisible;
pub use sections::{Passage, passages};
pub use terms::{query_terms, terms};
pub use words::{Sort, Word, folded, speaker, words};
