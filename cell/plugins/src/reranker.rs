//! A cross-encoder, which reads a query and a passage together.

use std::path::Path;

use rten_tensor::prelude::*;

use crate::bert::{Bert, ModelError, ModelFile, ModelSource, TOKENIZER, Vocabulary, WEIGHTS, read};

/// Together, with their markers, they fit the model's 512 tokens.
const QUERY_TOKENS: usize = 128;
const PASSAGE_TOKENS: usize = 380;
/// The model's answers run from about -11 to 11. This keeps those at the ends apart.
const TEMPERATURE: f32 = 4.0;

pub struct CrossEncoder {
    vocabulary: Vocabulary,
    model: Bert,
}

impl CrossEncoder {
    /// Where the files that [`CrossEncoder::load`] reads are published.
    pub const SOURCE: ModelSource = ModelSource {
        repo: "cross-encoder/ms-marco-MiniLM-L6-v2",
        revision: "main",
        files: &[
            ModelFile {
                path: TOKENIZER,
                sha256: "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
                size: 711_396,
            },
            ModelFile {
                path: WEIGHTS,
                sha256: "5d3e70fd0c9ff14b9b5169a51e957b7a9c74897afd0a35ce4bd318150c1d4d4a",
                size: 91_011_230,
            },
        ],
    };

    /// Loads `tokenizer.json` and `onnx/model.onnx` from `folder`.
    pub fn load(folder: &Path) -> Result<Self, ModelError> {
        Ok(Self {
            vocabulary: read(folder, TOKENIZER, Vocabulary::load)?,
            model: read(folder, WEIGHTS, |path| Bert::load(path, "logits"))?,
        })
    }

    /// How well each passage answers, from 0 to 1. Blocks, and uses one core.
    pub fn scores(&self, query: &str, passages: &[String]) -> Result<Vec<f32>, ModelError> {
        let Vocabulary { open, close, .. } = self.vocabulary;
        let closed =
            |text, most| Ok(self.vocabulary.tokens(text)?.into_iter().take(most).chain([close]).collect::<Vec<_>>());
        let query = [vec![open], closed(query, QUERY_TOKENS).map_err(ModelError::Run)?].concat();
        let score = |passage| {
            let logits = self.model.run(&[&[&query[..], &closed(passage, PASSAGE_TOKENS)?].concat()], query.len())?;
            Ok(1.0 / (1.0 + (-logits.item().ok_or("it gave more than one score")? / TEMPERATURE).exp()))
        };
        passages.iter().map(|passage| score(passage).map_err(ModelError::Run)).collect()
    }
}
