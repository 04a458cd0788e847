//! The embedder and other plugins.

mod bert;
mod minilm;
mod remote;
mod reranker;
mod scanner;
mod sketch;

pub use bert::{ModelError, ModelFile, ModelSource};
pub use minilm::MiniLm;
use minilm::normalize;
pub use remote::RemoteEmbedder;
pub use reranker::CrossEncoder;
pub use scanner::RuleScanner;

impl oml_app::ports::Embedder for MiniLm {
    fn fingerprint(&self) -> &str {
        Self::fingerprint(self)
    }

    fn embed(&self, texts: &[&str]) -> oml_app::Result<Vec<Vec<f32>>> {
        Self::embed(self, texts).map_err(oml_app::Error::broken)
    }

    fn sketch(&self, words: &[(&str, f32)]) -> Option<Vec<f32>> {
        Self::sketch(self, words)
    }
}
