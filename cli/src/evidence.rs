//! Downloading and verifying a bundle of evidence.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
};

use anyhow::{Context, Result};
use oml_api::{
    Client, ClientError,
    bundle::{Checked, Export, Summary, Verifier},
    journal::parse_signer,
};
use oml_domain::Signer;
use rayon::prelude::*;

/// No line of a real bundle comes near this, and a file with no line breaks must not fill the memory.
const LONGEST_LINE: u64 = 256 << 20;
/// How much is prepared on all cores before it is checked in order.
const LINES_AT_ONCE: usize = 1024;
const BYTES_AT_ONCE: usize = 4 << 20;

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
    let (mut bundle, mut verifier) = (BufReader::new(bundle), Verifier::new(signer));
    while let lines @ [_, ..] = &next_lines(&mut bundle).with_context(unreadable)?[..] {
        for prepared in lines.par_iter().map(|line| verifier.prepare(line)).collect::<Vec<_>>() {
            each(verifier.feed_prepared(prepared).with_context(flawed)?)?;
        }
    }
    verifier.finish().with_context(flawed)
}

fn next_lines(bundle: &mut impl BufRead) -> io::Result<Vec<Vec<u8>>> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    while lines.len() < LINES_AT_ONCE && bytes < BYTES_AT_ONCE {
        let mut line = Vec::new();
        match bundle.take(LONGEST_LINE).read_until(b'\n', &mut line)? {
            0 => break,
            read => bytes += read,
        }
        lines.push(line);
    }
    Ok(lines)
}
