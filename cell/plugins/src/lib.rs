//! The embedder and other plugins.

mod minilm;

pub use minilm::{MiniLm, MiniLmError, ModelFile, ModelSource};
