//! What the embedder and the reranker share: pinned files, a vocabulary, and a BERT that runs in this process.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rten::{Model, ModelOptions, NodeId, RunOptions, ThreadPool};
use rten_tensor::{NdTensor, Tensor};
use tokenizers::{EncodeOptions, Override, Tokenizer};

/// A model on the Hugging Face hub, pinned to its bytes.
#[derive(Debug, Clone, Copy)]
pub struct ModelSource {
    pub repo: &'static str,
    pub revision: &'static str,
    pub files: &'static [ModelFile],
}

/// One file of a model. Its path is the same in the repository and in a model folder.
#[derive(Debug, Clone, Copy)]
pub struct ModelFile {
    pub path: &'static str,
    pub sha256: &'static str,
    pub size: u64,
}

pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "onnx/model.onnx";

pub type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("cannot load {}: {cause}", path.display())]
    Load { path: PathBuf, cause: Cause },
    #[error("the model failed: {0}")]
    Run(Cause),
}

thread_local! {
    /// rten runs only inside a pool. With one thread per caller, a call uses one core and waits for no other call.
    static WORKER: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
}

/// Loads one file of the folder, and names it in a failure.
pub fn read<T>(folder: &Path, name: &str, load: impl FnOnce(&Path) -> Result<T, Cause>) -> Result<T, ModelError> {
    let path = folder.join(name);
    load(&path).map_err(|cause| ModelError::Load { path, cause })
}

pub struct Vocabulary {
    tokenizer: Tokenizer,
    options: EncodeOptions,
    /// The markers before and after a text.
    pub open: i32,
    pub close: i32,
}

impl Vocabulary {
    pub fn load(path: &Path) -> Result<Self, Cause> {
        let tokenizer = tokenizers::from_bytes(std::fs::read(path)?)?;
        let marker =
            |name| tokenizer.token_to_id(name).map(u32::cast_signed).ok_or_else(|| format!("it has no {name} token"));
        let (open, close) = (marker("[CLS]")?, marker("[SEP]")?);
        let mut options = EncodeOptions::no_specials();
        // The file asks to pad and cut every text to 128 tokens.
        options.padding = Override::Off;
        options.truncation = Override::Off;
        // A "[SEP]" in a memory is only text.
        options.encode_special_tokens = true;
        Ok(Self { tokenizer, options, open, close })
    }

    pub fn size(&self) -> i32 {
        (0..).take_while(|id| self.tokenizer.id_to_token(*id).is_some()).count() as i32
    }

    /// Without markers.
    pub fn tokens(&self, text: &str) -> Result<Vec<i32>, Cause> {
        let mut tokens = Vec::new();
        self.tokenizer.encode_into(text, &self.options, &mut tokens)?;
        Ok(tokens.iter().map(|token| token.id().cast_signed()).collect())
    }
}

pub struct Bert {
    model: Model,
    /// The tokens, which of them are not padding, and which are of the second text.
    inputs: [NodeId; 3],
    output: NodeId,
}

impl Bert {
    pub fn load(path: &Path, output: &str) -> Result<Self, Cause> {
        // Unless the weights are packed once here, every run packs them again, which is most of a short query's time.
        let model = ModelOptions::with_all_ops().prepack_weights(true).load_file(path)?;
        let inputs = [model.node_id("input_ids")?, model.node_id("attention_mask")?, model.node_id("token_type_ids")?];
        Ok(Self { inputs, output: model.node_id(output)?, model })
    }

    /// Runs the rows, padded to the longest. In each, a second text starts at `second`. Blocks, and uses one core.
    pub fn run(&self, rows: &[&[i32]], second: usize) -> Result<Tensor<f32>, Cause> {
        let shape = [rows.len(), rows.iter().map(|row| row.len()).max().unwrap_or(0)];
        let inputs = [
            NdTensor::from_fn(shape, |[row, at]| rows[row].get(at).copied().unwrap_or(0)),
            NdTensor::from_fn(shape, |[row, at]| i32::from(at < rows[row].len())),
            NdTensor::from_fn(shape, |[_, at]| i32::from(at >= second)),
        ];
        let inputs = self.inputs.into_iter().zip(inputs.map(Into::into)).collect();
        let options = RunOptions::default().with_thread_pool(Some(WORKER.with(Arc::clone)));
        let [output] = self.model.run_n(inputs, [self.output], Some(options))?;
        Ok(output.try_into()?)
    }
}
