//! What the lake holds of a journal, and how that is cut into files.

mod effects;
mod layout;

pub use effects::{Day, Differences, Figures, Measure};
pub use layout::{BLOCK, Part, Span, covered, extend};
