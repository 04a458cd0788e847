//! Sentence embeddings from all-MiniLM-L6-v2, computed in this process.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::digest::{self, SHA256};
use rten::{Model, ModelOptions, NodeId, RunOptions, ThreadPool};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use tokenizers::{EncodeOptions, Override, Tokenizer};

/// A model on the Hugging Face hub, pinned to its bytes.
#[derive(Debug, Clone, Copy)]
pub struct ModelSource {
    pub repo: &'static str,
    pub commit: &'static str,
    pub files: &'static [ModelFile],
}

/// One file of a model. Its path is the same in the repository and in a model folder.
#[derive(Debug, Clone, Copy)]
pub struct ModelFile {
    pub path: &'static str,
    pub sha256: &'static str,
    pub size: u64,
}

const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "onnx/model.onnx";

/// The model was trained on 256 tokens, two of which are the markers around the text.
const WINDOW: usize = 254;

/// Short texts share a run up to this many tokens. Larger runs fall out of the processor's cache.
const BATCH_TOKENS: usize = 256;

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum MiniLmError {
    #[error("cannot load {}: {cause}", path.display())]
    Load { path: PathBuf, cause: Cause },
    #[error("the embedding model failed: {0}")]
    Run(Cause),
}

thread_local! {
    /// rten runs only inside a pool. With one thread per caller, a call uses one core and waits for no other call.
    static WORKER: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
}

/// The all-MiniLM-L6-v2 embedder.
pub struct MiniLm {
    vocabulary: Vocabulary,
    encoder: Encoder,
    fingerprint: String,
}

impl MiniLm {
    /// The width of a vector.
    pub const DIMENSIONS: usize = 384;

    /// Where the files that [`MiniLm::load`] reads are published.
    pub const SOURCE: ModelSource = ModelSource {
        repo: "Xenova/all-MiniLM-L6-v2",
        commit: "751bff37182d3f1213fa05d7196b954e230abad9",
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
    pub fn load(folder: &Path) -> Result<MiniLm, MiniLmError> {
        std::thread::scope(|scope| {
            let rest = scope.spawn(|| Ok((read(folder, TOKENIZER, Vocabulary::load)?, fingerprint(folder)?)));
            let encoder = read(folder, WEIGHTS, Encoder::load);
            let (vocabulary, fingerprint) = rest.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok(MiniLm { vocabulary, encoder: encoder?, fingerprint })
        })
    }

    /// Names the vector space. It follows from the bytes of both files.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// One unit vector for each text, in order. Blocks, and uses one core.
    ///
    /// A text longer than the model's window is embedded in windows of equal size, which are averaged.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, MiniLmError> {
        let mut windows = Vec::with_capacity(texts.len());
        for (text, content) in texts.iter().enumerate() {
            let cut = self.vocabulary.windows(content).map_err(MiniLmError::Run)?;
            windows.extend(cut.into_iter().map(|tokens| Window { text, tokens }));
        }
        windows.sort_by_key(|window| std::cmp::Reverse(window.tokens.len()));

        let mut vectors = vec![vec![0.0; Self::DIMENSIONS]; texts.len()];
        let mut rest = windows.as_slice();
        while let Some(longest) = rest.first().map(|window| window.tokens.len()) {
            // A padded token costs as much as a real one, so only windows of nearly one length go together.
            let alike = rest.partition_point(|window| window.tokens.len() * 8 >= longest * 7);
            let (batch, later) = rest.split_at(alike.min(BATCH_TOKENS / longest).max(1));
            self.encoder.add_vectors(batch, longest, &mut vectors).map_err(MiniLmError::Run)?;
            rest = later;
        }
        vectors.iter_mut().try_for_each(|vector| normalize(vector)).map_err(MiniLmError::Run)?;
        Ok(vectors)
    }
}

/// As much of one text as the model reads at once, with its markers.
struct Window {
    text: usize,
    tokens: Vec<i32>,
}

struct Vocabulary {
    tokenizer: Tokenizer,
    options: EncodeOptions,
    open: u32,
    close: u32,
}

impl Vocabulary {
    fn load(path: &Path) -> Result<Self, Cause> {
        let tokenizer = tokenizers::from_bytes(std::fs::read(path)?)?;
        let marker = |name| tokenizer.token_to_id(name).ok_or_else(|| format!("it has no {name} token"));
        let (open, close) = (marker("[CLS]")?, marker("[SEP]")?);
        let mut options = EncodeOptions::no_specials();
        // The file asks to pad and cut every text to 128 tokens.
        options.padding = Override::Off;
        options.truncation = Override::Off;
        // A "[SEP]" in a memory is only text.
        options.encode_special_tokens = true;
        Ok(Self { tokenizer, options, open, close })
    }

    /// At least one window, even for an empty text.
    fn windows(&self, text: &str) -> Result<Vec<Vec<i32>>, Cause> {
        let mut tokens = Vec::new();
        self.tokenizer.encode_into(text, &self.options, &mut tokens)?;
        let count = tokens.len().div_ceil(WINDOW).max(1);
        let edge = |n| n * tokens.len() / count;
        let window = |n| {
            let inner = tokens[edge(n)..edge(n + 1)].iter().map(|token| token.id());
            [self.open].into_iter().chain(inner).chain([self.close]).map(u32::cast_signed).collect()
        };
        Ok((0..count).map(window).collect())
    }
}

struct Encoder {
    model: Model,
    tokens: NodeId,
    mask: NodeId,
    segments: NodeId,
    states: NodeId,
}

impl Encoder {
    fn load(path: &Path) -> Result<Self, Cause> {
        // Unless the weights are packed once here, every run packs them again, which is most of a short query's time.
        let model = ModelOptions::with_all_ops().prepack_weights(true).load_file(path)?;
        Ok(Self {
            tokens: model.node_id("input_ids")?,
            mask: model.node_id("attention_mask")?,
            segments: model.node_id("token_type_ids")?,
            states: model.node_id("last_hidden_state")?,
            model,
        })
    }

    /// Runs the windows, padded to `width`, and adds each one's unit vector to the sum of its text.
    fn add_vectors(&self, batch: &[Window], width: usize, sums: &mut [Vec<f32>]) -> Result<(), Cause> {
        let shape = [batch.len(), width];
        let tokens = NdTensor::from_fn(shape, |[row, at]| batch[row].tokens.get(at).copied().unwrap_or(0));
        let mask = NdTensor::from_fn(shape, |[row, at]| i32::from(at < batch[row].tokens.len()));
        let segments = NdTensor::<i32, 2>::zeros(shape);
        let inputs = vec![(self.tokens, tokens.into()), (self.mask, mask.into()), (self.segments, segments.into())];
        let options = RunOptions::default().with_thread_pool(Some(WORKER.with(Arc::clone)));
        let [states] = self.model.run_n(inputs, [self.states], Some(options))?;

        let states = NdTensor::<f32, 3>::try_from(states)?;
        if states.shape() != [batch.len(), width, MiniLm::DIMENSIONS] {
            return Err(format!("its output has shape {:?}, not {} wide", states.shape(), MiniLm::DIMENSIONS).into());
        }
        for (window, row) in batch.iter().zip(states.into_data().chunks_exact(width * MiniLm::DIMENSIONS)) {
            // The sum of the tokens' states points the same way as their mean.
            let mut vector = [0.0; MiniLm::DIMENSIONS];
            row.chunks_exact(MiniLm::DIMENSIONS).take(window.tokens.len()).for_each(|state| add(&mut vector, state));
            normalize(&mut vector)?;
            add(&mut sums[window.text], &vector);
        }
        Ok(())
    }
}

fn add(sum: &mut [f32], vector: &[f32]) {
    sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x);
}

fn normalize(vector: &mut [f32]) -> Result<(), Cause> {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
    if !length.is_normal() {
        return Err("it gave a vector with no direction".into());
    }
    vector.iter_mut().for_each(|x| *x /= length);
    Ok(())
}

/// Loads one file of the folder, and names it in a failure.
fn read<T>(folder: &Path, name: &str, load: impl FnOnce(&Path) -> Result<T, Cause>) -> Result<T, MiniLmError> {
    let path = folder.join(name);
    load(&path).map_err(|cause| MiniLmError::Load { path, cause })
}

fn fingerprint(folder: &Path) -> Result<String, MiniLmError> {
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
