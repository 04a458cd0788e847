//! Fetches models into the user's cache.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{self, SHA256};
use oml_plugins::{CrossEncoder, MiniLm, ModelFile, ModelSource};
use tokio::io::AsyncWriteExt;

use crate::cache;
use crate::progress::Progress;

const HUB: &str = "https://huggingface.co";
const ATTEMPTS: u32 = 3;

/// The folder to give to [`MiniLm::load`], downloaded on first use from the Hugging Face hub or `HF_ENDPOINT`.
pub async fn model() -> Result<PathBuf> {
    cached(&MiniLm::SOURCE, "--model-dir or OML_MODEL_DIR").await
}

/// The same for [`CrossEncoder::load`].
pub async fn reranker() -> Result<PathBuf> {
    cached(&CrossEncoder::SOURCE, "--reranker-dir or OML_RERANKER_DIR").await
}

async fn cached(source: &ModelSource, setting: &str) -> Result<PathBuf> {
    let hub = std::env::var("HF_ENDPOINT").ok().filter(|hub| !hub.is_empty());
    let fetched = async { fetch(source, hub.as_deref().unwrap_or(HUB), &cache::folder()?.join("models")).await };
    fetched.await.with_context(|| {
        let files: Vec<_> = source.files.iter().map(|file| file.path).collect();
        let (repo, files) = (source.repo, files.join(" and "));
        format!(
            "cannot download the model {repo} (to use your own copy, name a folder that holds {files} with {setting})"
        )
    })
}

async fn fetch(source: &ModelSource, hub: &str, models: &Path) -> Result<PathBuf> {
    let name = format!("{}-{:.12}", source.repo.replace('/', "--"), source.revision);
    let folder = models.join(&name);
    // A file gets its name only once its checksum is right, so its size is check enough later.
    let missing = || -> Vec<&ModelFile> {
        let present = |file: &ModelFile| folder.join(file.path).metadata().is_ok_and(|found| found.len() == file.size);
        source.files.iter().filter(|file| !present(file)).collect()
    };
    if missing().is_empty() {
        return Ok(folder);
    }

    std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let _lock = cache::lock(&models.join(format!("{name}.lock")), source.repo).await?;
    let files = missing();
    if files.is_empty() {
        return Ok(folder);
    }
    let client = cache::client()?;
    let what = format!("the model {}", source.repo);
    let progress = Progress::start(&what, files.iter().map(|file| file.size).sum());
    let mut done = 0;
    for file in files {
        let url = format!("{}/{}/resolve/{}/{}", hub.trim_end_matches('/'), source.repo, source.revision, file.path);
        install(&client, &url, file, &folder, |bytes| progress.reach(done + bytes)).await.context(url)?;
        done += file.size;
    }
    Ok(folder)
}

/// Downloads one file beside its place, and moves it there when it is whole.
async fn install(
    client: &reqwest::Client,
    url: &str,
    file: &ModelFile,
    folder: &Path,
    report: impl Fn(u64),
) -> Result<()> {
    let (partial, target) = (folder.join("partial"), folder.join(file.path));
    let mut attempt = 1;
    while let Err(error) = download(client, url, file, &partial, &report).await {
        if attempt == ATTEMPTS || !may_pass(&error) {
            // The next download overwrites it anyway.
            let _ = std::fs::remove_file(&partial);
            return Err(error);
        }
        tokio::time::sleep(Duration::from_millis(250) * attempt).await;
        attempt += 1;
    }
    std::fs::create_dir_all(target.parent().unwrap_or(folder))?;
    Ok(std::fs::rename(partial, target)?)
}

/// A broken connection or a busy server is worth another try. A refusal or a wrong file is not.
fn may_pass(error: &anyhow::Error) -> bool {
    let busy = |status: reqwest::StatusCode| status.is_server_error() || status.as_u16() == 429;
    error.downcast_ref::<reqwest::Error>().is_some_and(|error| !error.is_builder() && error.status().is_none_or(busy))
}

async fn download(
    client: &reqwest::Client,
    url: &str,
    file: &ModelFile,
    path: &Path,
    report: &impl Fn(u64),
) -> Result<()> {
    let response = client.get(url).send().await.and_then(reqwest::Response::error_for_status);
    let mut response = response.map_err(reqwest::Error::without_url)?;
    let unwritable = || format!("cannot write {}", path.display());
    let mut output = tokio::fs::File::create(path).await.with_context(unwritable)?;
    let (mut hash, mut size) = (digest::Context::new(&SHA256), 0);
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        size += chunk.len() as u64;
        ensure!(size <= file.size, "it is longer than the expected {} bytes", file.size);
        hash.update(&chunk);
        output.write_all(&chunk).await.with_context(unwritable)?;
        report(size);
    }
    let sha256 = hex::encode(hash.finish());
    ensure!(sha256 == file.sha256, "its SHA-256 is {sha256}, not the expected {}", file.sha256);
    output.flush().await.with_context(unwritable)?;
    output.sync_all().await.with_context(unwritable)
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use tokio::io::{AsyncBufReadExt, BufReader};

    use super::*;

    const SOURCE: ModelSource = ModelSource {
        repo: "maker/tiny",
        revision: "0123456789abcdef",
        files: &[ModelFile {
            path: "onnx/model.onnx",
            sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
            size: 3,
        }],
    };
    const RIGHT: &str = "200 OK\r\ncontent-length: 3\r\n\r\nabc";
    const CUT_SHORT: &str = "200 OK\r\ncontent-length: 3\r\n\r\na";

    /// A hub that gives these answers in turn, and the request lines that it has seen.
    async fn hub(answers: &'static [&str]) -> (String, Arc<Mutex<Vec<String>>>) {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        tokio::spawn(async move {
            for answer in answers {
                let (mut socket, _) = listener.accept().await.unwrap();
                let mut lines = BufReader::new(&mut socket).lines();
                let request = lines.next_line().await.unwrap().unwrap();
                while !lines.next_line().await.unwrap().unwrap().is_empty() {}
                seen.lock().unwrap().push(request);
                let answer = answer.replacen("\r\n", "\r\nconnection: close\r\n", 1);
                socket.write_all(format!("HTTP/1.1 {answer}").as_bytes()).await.unwrap();
            }
        });
        (url, requests)
    }

    #[tokio::test]
    async fn callers_at_once_and_later_share_one_download() {
        let (cache, (url, requests)) = (tempfile::tempdir().unwrap(), hub(&[RIGHT, RIGHT]).await);
        let get = || fetch(&SOURCE, &url, cache.path());
        let (first, second) = tokio::try_join!(get(), get()).unwrap();
        assert_eq!([&first, &second], [&get().await.unwrap(); 2]);
        assert_eq!(std::fs::read(first.join("onnx/model.onnx")).unwrap(), b"abc");
        assert_eq!(*requests.lock().unwrap(), ["GET /maker/tiny/resolve/0123456789abcdef/onnx/model.onnx HTTP/1.1"]);
    }

    #[tokio::test]
    async fn a_broken_transfer_and_a_busy_hub_are_tried_again() {
        let (cache, (url, _)) = (tempfile::tempdir().unwrap(), hub(&[CUT_SHORT, "503 Busy\r\n\r\n", RIGHT]).await);
        let folder = fetch(&SOURCE, &url, cache.path()).await.unwrap();
        assert_eq!(std::fs::read(folder.join("onnx/model.onnx")).unwrap(), b"abc");
    }

    #[tokio::test]
    async fn a_cached_file_of_the_wrong_size_is_fetched_again() {
        let (cache, (url, _)) = (tempfile::tempdir().unwrap(), hub(&[RIGHT, RIGHT]).await);
        let file = fetch(&SOURCE, &url, cache.path()).await.unwrap().join("onnx/model.onnx");
        std::fs::write(&file, "a").unwrap();
        fetch(&SOURCE, &url, cache.path()).await.unwrap();
        assert_eq!(std::fs::read(file).unwrap(), b"abc");
    }

    #[tokio::test]
    async fn a_failure_names_the_file_and_the_cause_and_keeps_nothing() {
        let cache = tempfile::tempdir().unwrap();
        let (url, _) = hub(&["200 OK\r\n\r\nabd", "200 OK\r\n\r\nabcd", "404 Not Found\r\n\r\n"]).await;
        for cause in ["its SHA-256 is", "longer than", "404"] {
            let error = format!("{:#}", fetch(&SOURCE, &url, cache.path()).await.unwrap_err());
            assert!(error.contains("onnx/model.onnx") && error.contains(cause), "{error}");
            assert_eq!(cache.path().join("maker--tiny-0123456789ab").read_dir().unwrap().count(), 0);
        }
    }
}
