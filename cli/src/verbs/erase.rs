//! `oml memory erase` and `oml memory certificate`.

use anyhow::{Result, bail};
use oml_api::erasures::{Certificate, Erase, Erased, ErasureState, NewErasure};
use oml_domain::{ErasureId, MemoryId, Name};

use super::{
    plan::{NEEDS_YES, memories, print_ids},
    proposal,
};
use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
};

#[derive(clap::Args)]
#[group(id = "erasure")]
pub struct Args {
    #[command(flatten)]
    of: Of,
    /// Erase what derives from it too, rather than demote that
    #[arg(long)]
    cascade: bool,
    /// Why; it outlives what is erased, and stands in the certificate
    #[arg(long)]
    reason: String,
    /// Go ahead where more than one memory is touched, rather than show what would be done
    #[arg(long)]
    yes: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Of {
    /// One memory
    id: Option<MemoryId>,
    /// All that is about this subject
    #[arg(long)]
    subject: Option<String>,
    /// All in this workarea and those below it
    #[arg(short, long)]
    workarea: Option<Name>,
    /// All that this principal wrote; give its name, or the id of one of its keys
    #[arg(long, value_name = "PRINCIPAL")]
    author: Option<String>,
    /// This principal's name itself; its keys are revoked and its held work is rejected
    #[arg(long, value_name = "NAME")]
    principal: Option<String>,
}

pub async fn erase(app: &App, Args { of, cascade, reason, yes }: Args) -> Result<()> {
    let client = app.client(Role::Admin)?;
    let Of { id, subject, workarea, author, principal } = of;
    let request = NewErasure { subject, workarea, author, principal, reason, dry_run: true, cascade };
    let send = async |dry_run| match id {
        Some(id) => client.erase(id, &Erase { reason: request.reason.clone(), cascade, dry_run }).await,
        None => client.erase_all(&NewErasure { dry_run, ..request.clone() }).await,
    };
    let show = |erased: &Erased| app.show(erased, |erased| print(app, erased, request.principal.as_deref()));
    if !yes {
        let plan = send(true).await?;
        if id.is_none() || cascade || !plan.demoted.is_empty() {
            show(&plan)?;
            bail!(NEEDS_YES);
        }
    }
    show(&send(false).await?)
}

fn print(app: &App, Erased { id, state, count, demoted, proposal }: &Erased, name: Option<&str>) -> Result<()> {
    let [erase, demote] = match state {
        ErasureState::DryRun | ErasureState::Proposed => ["Would erase", "Would demote"],
        ErasureState::Running | ErasureState::Done => ["Erased", "Demoted"],
    };
    match name {
        Some(name) => out::line(format_args!("{erase} the name {name}, and with it its keys and its held work."))?,
        None => out::line(format_args!("{erase} {}.", memories(*count)))?,
    }
    if !demoted.is_empty() {
        print_ids(format_args!("{demote} {} derived from that.", memories(demoted.len() as u64)), demoted)?;
    }
    proposal.iter().try_for_each(|id| out::line(proposal::next_step(app, *id)))?;
    id.iter().try_for_each(|id| out::line(format_args!("Certificate: {}", certificate_command(app, *id))))
}

fn certificate_command(app: &App, id: ErasureId) -> String {
    format!("{} memory certificate {id}", app.connection.command())
}

pub async fn certificate(app: &App, id: ErasureId) -> Result<()> {
    app.show(&app.client(Role::Admin)?.certificate(id).await?, |Certificate { statement, .. }| {
        let first = ["id", "state", "of", "reason", "count", "started_at", "finished_at"];
        out::record(statement, &first, &["copies", "erased", "demoted", "certificate"])?;
        for (title, ids) in [("Erased:", &statement.erased), ("Demoted:", &statement.demoted)] {
            if !ids.is_empty() {
                out::line("")?;
                print_ids(title, ids)?;
            }
        }
        out::line("")?;
        let mut table = Table::new(&["copy", "state", "detail"]);
        for copy in &statement.copies {
            table.row(&[&copy.class, &out::word(&copy.state), &copy.detail]);
        }
        table.print()?;
        out::note("For the signed text and its signature, add --json.");
        Ok(())
    })
}
