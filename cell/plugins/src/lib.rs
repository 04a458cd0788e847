//! The embedder and other plugins.

mod minilm;
mod scanner;

pub use minilm::{MiniLm, MiniLmError, ModelFile, ModelSource};
pub use scanner::RuleScanner;

impl oml_app::ports::Embedder for MiniLm {
    fn fingerprint(&self) -> &str {
        Self::fingerprint(self)
    }

    fn embed(&self, texts: &[&str]) -> oml_app::Result<Vec<Vec<f32>>> {
        Self::embed(self, texts).map_err(oml_app::Error::broken)
    }
}

impl oml_app::ports::Scanner for RuleScanner {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn scan(&self, text: &str) -> Vec<oml_domain::scan::Match> {
        Self::scan(self, text)
    }
}
