//! An embedder behind an OpenAI-compatible endpoint.

use std::time::Duration;

use oml_app::{Error, Result, ports::Embedder};
use reqwest::{Client, Url, redirect::Policy};
use serde::Deserialize;
use serde_json::json;
use tokio::runtime::Handle;

const PATIENCE: Duration = Duration::from_secs(60);
/// The most that the store takes.
const MOST_DIMENSIONS: usize = 16_000;

pub struct RemoteEmbedder {
    client: Client,
    url: Url,
    key: Option<String>,
    model: String,
    fingerprint: String,
    runtime: Handle,
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl RemoteEmbedder {
    /// `base` is what comes before `/embeddings`. It must be called within the runtime that is to do the calls.
    pub fn new(mut base: Url, model: String, key: Option<String>) -> Result<Self> {
        let is_web = matches!(base.scheme(), "http" | "https");
        let path = base.path_segments_mut().ok().filter(|_| is_web);
        path.ok_or_else(|| Error::broken("an embedder's URL is like https://models.example.com/v1"))?
            .pop_if_empty()
            .push("embeddings");
        // A redirect would send memories where the operator has not said that they may go.
        let client = Client::builder().timeout(PATIENCE).redirect(Policy::none()).build().map_err(Error::broken)?;
        Ok(Self { client, url: base, key, fingerprint: format!("openai-{model}"), model, runtime: Handle::current() })
    }

    async fn call(&self, texts: &[&str]) -> reqwest::Result<Answer> {
        // The API refuses an empty text.
        let texts: Vec<_> = texts.iter().map(|text| if text.is_empty() { " " } else { text }).collect();
        let mut request = self
            .client
            .post(self.url.clone())
            .json(&json!({"model": self.model, "input": texts, "encoding_format": "float"}));
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        request.send().await?.error_for_status()?.json().await
    }
}

fn is_divisible(texts: &[&str]) -> bool {
    texts.len() > 1 || texts.iter().any(|text| text.len() > 128)
}

impl Embedder for RemoteEmbedder {
    fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        // An answer's body is never reported, since it can quote the texts.
        let Answer { mut data } = match self.runtime.block_on(self.call(texts)) {
            Ok(answer) => answer,
            // Endpoints differ in how many texts they take, and how long. One that is never taken would hold up the rest.
            Err(error)
                if error.status().is_some_and(|status| [400, 413, 422].contains(&status.as_u16()))
                    && is_divisible(texts) =>
            {
                return match texts {
                    [text] => self.embed(&[&text[..text.floor_char_boundary(text.len() / 2)]]),
                    _ => Ok([self.embed(&texts[..texts.len() / 2])?, self.embed(&texts[texts.len() / 2..])?].concat()),
                };
            }
            Err(error) => return Err(Error::Unavailable(format!("the embedder's endpoint: {}", error.without_url()))),
        };
        data.sort_by_key(|one| one.index);
        let width = data.first().map_or(0, |first| first.embedding.len()).min(MOST_DIMENSIONS);
        let unit = |(place, Embedding { index, mut embedding }): (usize, Embedding)| {
            (index == place && embedding.len() == width && crate::normalize(&mut embedding).is_ok())
                .then_some(embedding)
        };
        let vectors: Option<Vec<_>> = data.into_iter().enumerate().map(unit).collect();
        let vectors = vectors.filter(|vectors| vectors.len() == texts.len());
        vectors.ok_or_else(|| {
            Error::Unavailable("the embedder's endpoint did not give one usable vector for each text".to_owned())
        })
    }

    fn at_once(&self) -> usize {
        64
    }
}
