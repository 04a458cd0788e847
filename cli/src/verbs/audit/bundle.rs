//! `oml audit export` and `oml audit verify`.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use oml_api::{
    authority::ControlKey,
    bundle::{Checked, Export, Summary},
};
use oml_domain::{MemoryId, Name, ProposalId, Signer};
use serde::Serialize;
use serde_json::json;

use super::{report::Report, witness};
use crate::{
    app::App,
    connect::Role,
    evidence,
    out::{self, draft_of, keep},
};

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
    #[arg(long, value_name = "PUBLIC_KEY", value_parser = evidence::signer)]
    signer: Signer,
    /// Also check that the control plane has witnessed this journal, and no other under its name
    #[arg(long)]
    witness: bool,
    /// The control plane's public key, which the witness's answer must be signed with
    #[arg(long, env = "OML_CONTROL_KEY", value_name = "PUBLIC_KEY")]
    control_key: Option<ControlKey>,
    /// Also write the report, from what was verified
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

#[derive(Serialize)]
struct Verified {
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    witnessed: Option<witness::Agreement>,
}

pub async fn export(app: &App, ExportArgs { memory, workarea, subject, disclosure, output }: ExportArgs) -> Result<()> {
    let (client, report) = (app.client(Role::Admin)?, output.with_added_extension("md"));
    let (mut bundle, report_draft) = (draft_of(&output)?, draft_of(&report)?);
    let of = Export { memory, workarea, subject, disclosure, promoted: false };
    let signer = evidence::download(&client, &of, &mut bundle).await?;
    // A bundle that does not verify is kept too: it is the evidence of that.
    keep(bundle, &output)?;
    let summary = check(&output, signer, Some(Report::new(report_draft.as_file())))?;
    keep(report_draft, &report)?;
    app.show(&json!({"bundle": output.to_string_lossy(), "report": report.to_string_lossy(), "holds": summary}), |_| {
        out::line(format_args!("Wrote {} and {}.", output.display(), report.display()))?;
        out::line(super::report::in_words(&summary))
    })
}

pub async fn verify(app: &App, VerifyArgs { bundle, signer, witness, control_key, report }: VerifyArgs) -> Result<()> {
    let draft = report.as_deref().map(draft_of).transpose()?;
    let summary = check(&bundle, signer, draft.as_ref().map(|draft| Report::new(draft.as_file())))?;
    let witnessed = match summary.checkpoint.as_ref().filter(|_| witness) {
        Some(checkpoint) => Some(witness::check(app, control_key, checkpoint).await?),
        None => None,
    };
    draft.zip(report).map(|(draft, path)| keep(draft, &path)).transpose()?;
    app.show(&Verified { summary, witnessed }, |Verified { summary, witnessed }| {
        out::line(format_args!("The bundle verifies. {}", super::report::in_words(summary)))?;
        witnessed.iter().try_for_each(out::line)
    })
}

fn check(path: &Path, signer: Signer, mut report: Option<Report>) -> Result<Summary> {
    let file = File::open(path).with_context(|| format!("Cannot read {}", path.display()))?;
    let add = |checked: Checked| {
        report.as_mut().map_or(Ok(()), |report| report.add(checked)).context("Cannot write the report")
    };
    let summary = evidence::verify(file, path, signer, add)?;
    report.map(|report| report.finish(&summary)).transpose().context("Cannot write the report")?;
    Ok(summary)
}
