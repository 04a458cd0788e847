//! The embedder and other plugins.
