//! The embedding model: its vectors, its windows and its fingerprint.

use std::fs;

use anyhow::{Context, Result};
use oml_plugins::MiniLm;
use tokio::sync::OnceCell;

async fn minilm() -> Result<&'static MiniLm> {
    static MODEL: OnceCell<MiniLm> = OnceCell::const_new();
    MODEL.get_or_try_init(async || Ok(MiniLm::load(&oml_local::model().await?)?)).await
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[tokio::test]
async fn vectors_are_those_of_onnx_runtime() -> Result<()> {
    // The first four numbers of each. The last text has 189 tokens, so a cut at 128 would show.
    let long = "alpha beta ".repeat(90) + "and the vault code is tangerine";
    let cases = [
        ("The deploy runs every Friday.", [0.01567, -0.03128, -0.00544, -0.04082]),
        ("Café déjà vu: 東京でラーメンを食べた。", [0.01495, 0.03604, 0.07535, 0.03499]),
        ("", [-0.11884, 0.0483, -0.00255, -0.01101]),
        (&long, [0.05077, -0.02451, -0.05727, -0.04404]),
    ];
    let vectors = minilm().await?.embed(&cases.map(|(text, _)| text))?;
    assert_eq!(vectors.len(), cases.len());
    for (vector, (text, expected)) in vectors.iter().zip(cases) {
        assert_eq!(vector.len(), 384);
        assert!((dot(vector, vector) - 1.0).abs() < 1e-4);
        assert!(vector.iter().zip(expected).all(|(x, y)| (x - y).abs() < 1e-4), "{text}: {:?}", &vector[..4]);
    }
    Ok(())
}

#[tokio::test]
async fn a_vector_depends_neither_on_its_batch_nor_on_other_callers() -> Result<()> {
    let model = minilm().await?;
    let texts = ["one two three four five six seven", "[SEP] \0 🚀", "a b c d e f g h", "cats"];
    let together = model.embed(&texts)?;
    std::thread::scope(|scope| {
        for (text, vector) in texts.into_iter().zip(&together) {
            scope.spawn(move || assert!(dot(&model.embed(&[text]).unwrap()[0], vector) > 0.99999, "{text}"));
        }
    });
    assert!(model.embed(&[])?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_long_text_is_the_mean_of_its_windows() -> Result<()> {
    // Both halves have 150 tokens.
    let (head, tail) = ("the server is down . ".repeat(30), "we eat fresh bread . ".repeat(30));
    let vectors = minilm().await?.embed(&[&(head.clone() + &tail), &head, &tail])?;
    let sum: Vec<f32> = vectors[1].iter().zip(&vectors[2]).map(|(a, b)| a + b).collect();
    assert!(dot(&vectors[0], &sum) / dot(&sum, &sum).sqrt() > 0.99999);
    assert!(dot(&vectors[0], &vectors[1]) < 0.9);
    Ok(())
}

#[tokio::test]
async fn the_fingerprint_follows_the_files_and_a_bad_file_is_named() -> Result<()> {
    // Stores record this, so it must not drift.
    assert_eq!(minilm().await?.fingerprint(), "minilm-51aa60daa2ad08f8");

    let (original, copy) = (oml_local::model().await?, tempfile::tempdir()?);
    let failure = || MiniLm::load(copy.path()).err().map(|error| error.to_string()).context("it loaded");
    assert!(failure()?.contains("tokenizer.json"));

    fs::write(copy.path().join("tokenizer.json"), fs::read_to_string(original.join("tokenizer.json"))? + "\n")?;
    fs::create_dir(copy.path().join("onnx"))?;
    let weights = copy.path().join("onnx/model.onnx");
    fs::write(&weights, "not a model")?;
    assert!(failure()?.contains("model.onnx"));

    fs::remove_file(&weights)?;
    std::os::unix::fs::symlink(original.join("onnx/model.onnx"), weights)?;
    assert_ne!(MiniLm::load(copy.path())?.fingerprint(), minilm().await?.fingerprint());
    Ok(())
}
