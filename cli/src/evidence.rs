//! Downloading and verifying a bundle of evidence.

use std::{
    io::{BufRead, BufReader, Read, Write},
    path::Path,
};

use anyhow::{Context, Result};
use oml_api::{
    Client, ClientError,
    bundle::{Checked, Export, Summary, Verifier},
    journal::parse_signer,
};
use oml_domain::Signer;

/// No line of a real bundle comes near this, and a file with no line breaks must not fill the memory.
const LONGEST_LINE: u64 = 256 << 20;

pub fn signer(text: &str) -> Result<Signer, &'static str> {
    parse_signer(text).ok_or("a public key is 32 bytes in standard base64")
}

/// Gives the journal's first signer.
pub async fn download(client: &Client, of: &Export, file: &mut impl Write) -> Result<Signer> {
    let signer = client.signers().await?.into_iter().next().context("The journal names no signer.")?;
    let mut response = client.export_evidence(of).await?;
    let style = indicatif::ProgressStyle::with_template("{spinner} exporting: {bytes}")?;
    let progress = indicatif::ProgressBar::new_spinner().with_style(style);
    while let Some(chunk) = response.chunk().await.map_err(ClientError::from)? {
        file.write_all(&chunk).context("Cannot write the evidence")?;
        progress.inc(chunk.len() as u64);
    }
    progress.finish_and_clear();
    Ok(signer)
}

/// What `each` is given counts only if this succeeds.
pub fn verify(
    bundle: impl Read,
    name: &Path,
    signer: Signer,
    mut each: impl FnMut(Checked) -> Result<()>,
) -> Result<Summary> {
    let (unreadable, flawed) =
        (|| format!("Cannot read {}", name.display()), || format!("{} does not verify", name.display()));
    let (mut bundle, mut verifier, mut line) = (BufReader::new(bundle), Verifier::new(signer), Vec::new());
    while bundle.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).with_context(unreadable)? > 0 {
        each(verifier.feed(&line).with_context(flawed)?)?;
        line.clear();
    }
    verifier.finish().with_context(flawed)
}
