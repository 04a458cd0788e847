//! Sentence embeddings from all-MiniLM-L6-v2, computed in this process.

use std::{fs::File, io::Read, path::Path};

use aws_lc_rs::digest::{self, SHA256};
use rten_tensor::prelude::*;

use crate::{
    bert::{Bert, Cause, ModelError, ModelFile, ModelSource, TOKENIZER, Vocabulary, WEIGHTS, read},
    sketch::TokenTable,
};

/// The model was trained on 256 tokens, two of which are the markers around the text.
const WINDOW: usize = 254;

/// Short texts share a run up to this many tokens. Larger runs fall out of the processor's cache.
const BATCH_TOKENS: usize = 256;

/// The all-MiniLM-L6-v2 embedder.
pub struct MiniLm {
    vocabulary: Vocabulary,
    encoder: Bert,
    table: Option<TokenTable>,
    fingerprint: String,
}

impl MiniLm {
    /// The width of a vector.
    pub const DIMENSIONS: usize = 384;

    /// Where the files that [`MiniLm::load`] reads are published.
    pub const SOURCE: ModelSource = ModelSource {
        repo: "Xenova/all-MiniLM-L6-v2",
        revision: "751bff37182d3f1213fa05d7196b954e230abad9",
        files: &[
            ModelFile {
                path: TOKENIZER,
                sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
                size: 711_661,
            },
            ModelFile {
                path: WEIGHTS,
                sha256: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
                size: 90_387_606,
            },
        ],
    };

    /// Loads `tokenizer.json` and `onnx/model.onnx` from `folder`.
    pub fn load(folder: &Path) -> Result<MiniLm, ModelError> {
        std::thread::scope(|scope| {
            let rest = scope.spawn(|| Ok((read(folder, TOKENIZER, Vocabulary::load)?, fingerprint(folder)?)));
            let encoder = read(folder, WEIGHTS, |path| Bert::load(path, "last_hidden_state"));
            let (vocabulary, fingerprint) = rest.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok(MiniLm { vocabulary, encoder: encoder?, table: None, fingerprint })
        })
    }

    /// Names the vector space. It follows from the bytes of both files.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// One unit vector for each text, in order. Blocks, and uses one core.
    ///
    /// A text longer than the model's window is embedded in windows of equal size, which are averaged.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, ModelError> {
        let mut windows = Vec::with_capacity(texts.len());
        for (text, content) in texts.iter().enumerate() {
            let cut = self.windows(content).map_err(ModelError::Run)?;
            windows.extend(cut.into_iter().map(|tokens| Window { text, tokens }));
        }
        self.pool(windows, texts.len())
    }

    /// The unit vector of each of so many texts, from their windows.
    fn pool(&self, mut windows: Vec<Window>, texts: usize) -> Result<Vec<Vec<f32>>, ModelError> {
        windows.sort_by_key(|window| std::cmp::Reverse(window.tokens.len()));

        let mut vectors = vec![vec![0.0; Self::DIMENSIONS]; texts];
        let mut rest = windows.as_slice();
        while let Some(longest) = rest.first().map(|window| window.tokens.len()) {
            // A padded token costs as much as a real one, so only windows of nearly one length go together.
            let alike = rest.partition_point(|window| window.tokens.len() * 8 >= longest * 7);
            let (batch, later) = rest.split_at(alike.min(BATCH_TOKENS / longest).max(1));
            self.add_vectors(batch, longest, &mut vectors).map_err(ModelError::Run)?;
            rest = later;
        }
        vectors.iter_mut().try_for_each(|vector| normalize(vector)).map_err(ModelError::Run)?;
        Ok(vectors)
    }

    /// At least one window, even for an empty text.
    fn windows(&self, text: &str) -> Result<Vec<Vec<i32>>, Cause> {
        let (tokens, Vocabulary { open, close, .. }) = (self.vocabulary.tokens(text)?, &self.vocabulary);
        let count = tokens.len().div_ceil(WINDOW).max(1);
        let edge = |n| n * tokens.len() / count;
        Ok((0..count).map(|n| [&[*open], &tokens[edge(n)..edge(n + 1)], &[*close]].concat()).collect())
    }

    /// Runs the windows, of which the longest has `width` tokens, and adds each one's unit vector to the sum of its text.
    fn add_vectors(&self, batch: &[Window], width: usize, sums: &mut [Vec<f32>]) -> Result<(), Cause> {
        let states = self.encoder.run(&Vec::from_iter(batch.iter().map(|window| &window.tokens[..])), usize::MAX)?;
        if states.shape() != [batch.len(), width, Self::DIMENSIONS] {
            return Err(format!("its output has shape {:?}, not {} wide", states.shape(), Self::DIMENSIONS).into());
        }
        for (window, row) in batch.iter().zip(states.into_data().chunks_exact(width * Self::DIMENSIONS)) {
            // The sum of the tokens' states points the same way as their mean.
            let mut vector = [0.0; Self::DIMENSIONS];
            row.chunks_exact(Self::DIMENSIONS).take(window.tokens.len()).for_each(|state| add(&mut vector, state));
            normalize(&mut vector)?;
            add(&mut sums[window.text], &vector);
        }
        Ok(())
    }

    /// Makes [`MiniLm::sketch`] work. The table that it needs takes seconds to compute, so it is kept in the model's
    /// folder if that can be written.
    pub fn with_sketches(self, folder: &Path) -> Result<Self, ModelError> {
        let Vocabulary { open, close, .. } = self.vocabulary;
        let alone = |tokens: &[i32]| {
            let windows =
                tokens.iter().enumerate().map(|(text, token)| Window { text, tokens: vec![open, *token, close] });
            self.pool(windows.collect(), tokens.len())
        };
        let table =
            TokenTable::open(&folder.join(format!("{}.tokens-v1", self.fingerprint)), self.vocabulary.size(), alone)?;
        Ok(Self { table: Some(table), ..self })
    }

    /// The weighted sum of the vectors that a query's words have on their own. It takes no run of the model.
    pub fn sketch(&self, words: &[(&str, f32)]) -> Option<Vec<f32>> {
        let (table, mut sum) = (self.table.as_ref()?, vec![0.0; Self::DIMENSIONS]);
        for (word, weight) in words {
            let tokens = self.vocabulary.tokens(word).ok()?;
            // A word that is spelled in many pieces counts for little more than one that is not.
            tokens.iter().for_each(|token| table.add(*token, weight / (tokens.len() as f32).sqrt(), &mut sum));
        }
        normalize(&mut sum).ok().map(|()| sum)
    }
}

/// As much of one text as the model reads at once, with its markers.
struct Window {
    text: usize,
    tokens: Vec<i32>,
}

fn add(sum: &mut [f32], vector: &[f32]) {
    sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x);
}

pub fn normalize(vector: &mut [f32]) -> Result<(), Cause> {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
    if !length.is_normal() {
        return Err("it gave a vector with no direction".into());
    }
    vector.iter_mut().for_each(|x| *x /= length);
    Ok(())
}

fn fingerprint(folder: &Path) -> Result<String, ModelError> {
    let mut both = digest::Context::new(&SHA256);
    for name in [TOKENIZER, WEIGHTS] {
        both.update(read(folder, name, sha256)?.as_ref());
    }
    Ok(format!("minilm-{}", hex::encode(&both.finish().as_ref()[..8])))
}

fn sha256(path: &Path) -> Result<digest::Digest, Cause> {
    let (mut file, mut hash, mut buffer) = (File::open(path)?, digest::Context::new(&SHA256), vec![0; 1 << 18]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hash.finish()),
            read => hash.update(&buffer[..read]),
        }
    }
}
