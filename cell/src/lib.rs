//! A cell's processes: the app with its adapters plugged in. The binaries and `oml dev` both start them from here.

mod extractor;
mod indexer;
mod server;

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
pub use indexer::Indexer;
use oml_app::ports::{Embedder, Kms};
pub use oml_extract::{ChildArgs as ExtractArgs, child_main as extract};
use oml_kms::FileKms;
pub use oml_kms::create_key_file;
use oml_plugins::MiniLm;
pub use oml_postgres::{schema, tables};
pub use server::{Server, ServerSettings};

/// What every process that can decrypt is given.
#[derive(Clone, clap::Args)]
pub struct Storage {
    /// The cell's database, with a login that is a member of this process's role
    #[arg(long, env = "OML_DATABASE_URL", hide_env_values = true)]
    pub database_url: String,
    /// The file that holds the root key
    #[arg(long, env = "OML_ROOT_KEY_FILE")]
    pub root_key_file: PathBuf,
    /// Earlier root keys, for tenants whose key has not been rotated under the new one yet
    #[arg(long, env = "OML_OLD_ROOT_KEY_FILES", value_delimiter = ',')]
    pub old_root_key_files: Vec<PathBuf>,
}

impl Storage {
    fn kms(&self) -> anyhow::Result<Arc<dyn Kms>> {
        Ok(Arc::new(FileKms::open(&self.root_key_file, &self.old_root_key_files)?))
    }
}

#[derive(Clone, clap::Args)]
pub struct Model {
    /// The folder with the embedding model: tokenizer.json and onnx/model.onnx
    #[arg(long, env = "OML_MODEL_DIR")]
    pub model_dir: PathBuf,
}

impl Model {
    pub async fn load(self) -> anyhow::Result<Arc<dyn Embedder>> {
        let model = tokio::task::spawn_blocking(move || MiniLm::load(&self.model_dir)).await?;
        Ok(Arc::new(model.context("cannot load the embedding model (see --model-dir)")?))
    }
}
