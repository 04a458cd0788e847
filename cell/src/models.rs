//! Choosing and loading the embedder and the reranker.

use std::{num::NonZero, path::PathBuf, sync::Arc};

use anyhow::{Context, bail};
use async_trait::async_trait;
use futures::future::BoxFuture;
use oml_app::{
    Error,
    ports::{Embedder, Reranker},
};
use oml_plugins::{CrossEncoder, MiniLm, RemoteEmbedder};
use tokio::sync::{OnceCell, Semaphore};

#[derive(Clone, Default, clap::Args)]
pub struct Model {
    /// The folder with the embedding model: tokenizer.json and onnx/model.onnx
    #[arg(long, env = "OML_MODEL_DIR")]
    pub model_dir: Option<PathBuf>,
    /// Instead, an OpenAI-compatible endpoint, such as https://models.example.com/v1. It is sent promoted text and queries
    #[arg(long, env = "OML_EMBEDDER_URL", hide_env_values = true, requires = "embedder_model")]
    pub embedder_url: Option<url::Url>,
    /// The name of the model there. Changing it embeds everything again
    #[arg(long, env = "OML_EMBEDDER_MODEL", requires = "embedder_url")]
    pub embedder_model: Option<String>,
    /// The endpoint's API key
    #[arg(long, env = "OML_EMBEDDER_KEY", hide_env_values = true)]
    pub embedder_key: Option<String>,
}

impl Model {
    pub async fn load(self) -> anyhow::Result<Arc<dyn Embedder>> {
        self.load_for(true).await
    }

    /// Without what only queries need.
    pub async fn load_for_passages(self) -> anyhow::Result<Arc<dyn Embedder>> {
        self.load_for(false).await
    }

    async fn load_for(self, queries: bool) -> anyhow::Result<Arc<dyn Embedder>> {
        if let Some((url, model)) = self.embedder_url.zip(self.embedder_model) {
            return Ok(Arc::new(RemoteEmbedder::new(url, model, self.embedder_key)?));
        }
        let Some(folder) = self.model_dir else { bail!("give --model-dir, or --embedder-url and --embedder-model") };
        let load = move || {
            MiniLm::load(&folder).and_then(|model| if queries { model.with_sketches(&folder) } else { Ok(model) })
        };
        Ok(Arc::new(
            tokio::task::spawn_blocking(load).await?.context("cannot load the embedding model (see --model-dir)")?,
        ))
    }
}

/// Gives the folder of a model, which it may first have to download.
pub type FetchModel = fn() -> BoxFuture<'static, anyhow::Result<PathBuf>>;

/// The cross-encoder: loaded at the start from a folder that is given, or else fetched when it is first asked for.
pub struct Reranking {
    model: OnceCell<Arc<CrossEncoder>>,
    fetch: Option<FetchModel>,
    /// Half of the cores, so that other requests keep the rest.
    cores: Arc<Semaphore>,
}

async fn load(folder: PathBuf) -> anyhow::Result<Arc<CrossEncoder>> {
    let model = tokio::task::spawn_blocking(move || CrossEncoder::load(&folder)).await?;
    Ok(Arc::new(model.context("cannot load the reranker (see --reranker-dir)")?))
}

impl Reranking {
    pub async fn open(folder: Option<PathBuf>, fetch: Option<FetchModel>) -> anyhow::Result<Option<Arc<dyn Reranker>>> {
        let model = match (folder, fetch) {
            (Some(folder), _) => Some(load(folder).await?),
            (None, Some(_)) => None,
            (None, None) => return Ok(None),
        };
        let cores = Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get).div_ceil(2));
        Ok(Some(Arc::new(Self { model: OnceCell::new_with(model), fetch, cores: cores.into() })))
    }
}

#[async_trait]
impl Reranker for Reranking {
    async fn scores(&self, query: String, passages: Vec<String>) -> oml_app::Result<Vec<f32>> {
        let model = self.model.get_or_try_init(async || load(self.fetch.context("there is no model")?().await?).await);
        let model = model.await.map_err(|error| Error::Unavailable(format!("{error:#}")))?.clone();
        let core = self.cores.clone().acquire_owned().await;
        tokio::task::spawn_blocking(move || (model.scores(&query, &passages), core).0).await?.map_err(Error::broken)
    }
}
