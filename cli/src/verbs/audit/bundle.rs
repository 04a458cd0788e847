//! `oml audit export` and `oml audit verify`.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use oml_api::{
    ClientError,
    bundle::{Export, Summary, Verifier},
    journal::parse_signer,
};
use oml_domain::{MemoryId, Name, ProposalId, Signer};
use serde_json::json;
use tempfile::NamedTempFile;

use super::report::Report;
use crate::{app::App, connect::Role, out};

/// No line of a real bundle comes near this, and a file with no line breaks must not fill the memory.
const LONGEST_LINE: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct ExportArgs {
    /// Only this memory
    #[arg(long, value_name = "ID", group = "of")]
    memory: Option<MemoryId>,
    /// Only this workarea, and those below it
    #[arg(long, value_name = "NAME", group = "of")]
    workarea: Option<Name>,
    /// Only the memories about this subject, for an access request
    #[arg(long, group = "of")]
    subject: Option<String>,
    /// A ratified `oml audit disclose`, which adds the subject's unpromoted text
    #[arg(long, value_name = "PROPOSAL", requires = "subject")]
    disclosure: Option<ProposalId>,
    /// The bundle to write; the report goes beside it, as FILE.md
    #[arg(short, long, value_name = "FILE", default_value = "evidence.jsonl")]
    output: PathBuf,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    bundle: PathBuf,
    /// The journal's first signer, as `oml audit signers` prints it; get it apart from the bundle
    #[arg(long, value_name = "PUBLIC_KEY", value_parser = signer)]
    signer: Signer,
    /// Also write the report, from what was verified
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

fn signer(text: &str) -> Result<Signer, &'static str> {
    parse_signer(text).ok_or("a public key is 32 bytes in standard base64")
}

/// A file that only its owner can read, and that takes its name once it is whole.
fn draft_of(path: &Path) -> Result<NamedTempFile> {
    ensure!(!path.exists(), "{} exists already. Name another file.", path.display());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    NamedTempFile::new_in(folder).with_context(|| format!("Cannot write in {}", folder.display()))
}

fn keep(draft: NamedTempFile, path: &Path) -> Result<()> {
    draft.as_file().sync_all()?;
    draft.persist_noclobber(path).map(drop).with_context(|| format!("Cannot write {}", path.display()))
}

pub async fn export(app: &App, ExportArgs { memory, workarea, subject, disclosure, output }: ExportArgs) -> Result<()> {
    let (client, report) = (app.client(Role::Admin)?, output.with_added_extension("md"));
    let (mut bundle, report_draft) = (draft_of(&output)?, draft_of(&report)?);
    let signer = client.signers().await?.into_iter().next().context("The journal names no signer.")?;
    let mut response = client.export_evidence(&Export { memory, workarea, subject, disclosure }).await?;
    let progress = indicatif::ProgressBar::new_spinner()
        .with_style(indicatif::ProgressStyle::with_template("{spinner} exporting: {bytes}")?);
    while let Some(chunk) = response.chunk().await.map_err(ClientError::from)? {
        bundle.write_all(&chunk).with_context(|| format!("Cannot write {}", output.display()))?;
        progress.inc(chunk.len() as u64);
    }
    progress.finish_and_clear();
    // A bundle that does not verify is kept too: it is the evidence of that.
    keep(bundle, &output)?;
    let summary = check(&output, signer, Some(Report::new(report_draft.as_file())))?;
    keep(report_draft, &report)?;
    app.show(&json!({"bundle": output.to_string_lossy(), "report": report.to_string_lossy(), "holds": summary}), |_| {
        out::line(format_args!("Wrote {} and {}.", output.display(), report.display()))?;
        out::line(super::report::in_words(&summary))
    })
}

pub fn verify(app: &App, VerifyArgs { bundle, signer, report }: VerifyArgs) -> Result<()> {
    let draft = report.as_deref().map(draft_of).transpose()?;
    let summary = check(&bundle, signer, draft.as_ref().map(|draft| Report::new(draft.as_file())))?;
    draft.zip(report).map(|(draft, path)| keep(draft, &path)).transpose()?;
    app.show(&summary, |summary| out::line(format_args!("The bundle verifies. {}", super::report::in_words(summary))))
}

fn check(path: &Path, signer: Signer, mut report: Option<Report>) -> Result<Summary> {
    let (unreadable, flawed) =
        (|| format!("Cannot read {}", path.display()), || format!("{} does not verify", path.display()));
    let mut file = BufReader::new(File::open(path).with_context(unreadable)?);
    let (mut verifier, mut line) = (Verifier::new(signer), Vec::new());
    while file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).with_context(unreadable)? > 0 {
        let checked = verifier.feed(&line).with_context(flawed)?;
        report.as_mut().map(|report| report.add(checked)).transpose().context("Cannot write the report")?;
        line.clear();
    }
    let summary = verifier.finish().with_context(flawed)?;
    report.map(|report| report.finish(&summary)).transpose().context("Cannot write the report")?;
    Ok(summary)
}
