//! `oml cell move`, `drain` and `rebalance`. A move goes on when the command is interrupted.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;
use oml_api::{
    Client, ClientError,
    control::{Move, MoveStep, Tenant},
};
use oml_domain::{
    Name,
    placement::{CellState, Plan, PlannedMove, Stuck},
};
use tokio::time::{Instant, sleep};

use crate::{
    app::App,
    out::{self, Table},
    verbs::plan::NEEDS_YES,
};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// Long enough for the control plane to elect a leader, or a router to restart.
const SILENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    tenant: Name,
    #[arg(required_unless_present = "abort")]
    cell: Option<Name>,
    /// Give up the move that is running; the tenant stays where it is
    #[arg(long, conflicts_with = "cell")]
    abort: bool,
    /// Return once it has begun
    #[arg(long)]
    no_wait: bool,
}

/// How far a move has come.
pub fn progress(Move { from, cell, step, progress, .. }: &Move) -> String {
    let step = match progress.filter(|_| *step == MoveStep::Copying) {
        Some(copied) if copied.entries > 0 => format!("copying, {} of {} entries", copied.entries, copied.of),
        Some(copied) => format!("copying, {} rows", copied.rows),
        None => out::word(step),
    };
    format!("{from} → {cell}: {step}")
}

/// Asks until `look` gives an answer, and shows on a terminal what it says meanwhile.
async fn watch<T>(look: impl AsyncFn() -> Result<Result<T, String>, ClientError>) -> Result<T> {
    let (spinner, mut heard) =
        (ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear), Instant::now());
    loop {
        match look().await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(news)) => {
                spinner.set_message(out::spelled_out(news));
                heard = Instant::now();
            }
            Err(ClientError::Refused(problem)) if problem.status < 500 => bail!(problem),
            Err(error) if heard.elapsed() > SILENCE => bail!(error),
            Err(_) => {}
        }
        sleep(LOOK_EVERY).await;
    }
}

async fn settled(client: &Client, name: &Name) -> Result<Tenant> {
    watch(async || {
        let tenant = client.tenant(name).await?;
        let fault = tenant.fault.as_deref().unwrap_or_default();
        Ok(tenant.moving.as_ref().map(|moving| format!("{name} {} {fault}", progress(moving))).map_or(Ok(tenant), Err))
    })
    .await
}

async fn arrived(client: &Client, name: &Name, cell: &Name) -> Result<Tenant> {
    let tenant = settled(client, name).await?;
    let reason = tenant.last_move.as_ref().and_then(|last| last.aborted.as_deref()).unwrap_or_default();
    ensure!(tenant.cell == *cell, "The move was aborted, and {name} stays in {}. {reason}", tenant.cell);
    Ok(tenant)
}

pub async fn run(app: &App, client: &Client, Args { tenant: name, cell, no_wait, .. }: Args) -> Result<()> {
    let begun = match &cell {
        Some(cell) => client.move_tenant(&name, cell).await?,
        None => client.abort_move(&name).await?,
    };
    let tenant = match &cell {
        _ if no_wait => begun,
        Some(cell) => arrived(client, &name, cell).await?,
        None => settled(client, &name).await?,
    };
    app.show(&tenant, |tenant| match &tenant.moving {
        Some(moving) => out::line(format_args!("{name} {}", progress(moving))),
        None => out::line(format_args!("{name} is in {}.", tenant.cell)),
    })
}

pub async fn drain(app: &App, client: &Client, name: &Name, yes: bool) -> Result<()> {
    let before = client.cell_status(name).await?.witnessed_at;
    app.show(&client.drain_cell(name, !yes).await?, print)?;
    ensure!(yes, NEEDS_YES);
    let left = watch(async || {
        let (plan, status) = (client.drain_cell(name, true).await?, client.cell_status(name).await?);
        let moving: Vec<_> =
            status.attention.iter().filter_map(|tenant| Some((&tenant.name, tenant.moving.as_ref()?))).collect();
        if status.cell.state != CellState::Draining {
            return Ok(Ok(vec!["The drain was called off.".to_owned()]));
        }
        if !moving.is_empty() {
            let moving = moving.iter().map(|(tenant, moving)| format!("{tenant} {}", progress(moving)));
            return Ok(Err(format!("{} left. {}", status.cell.tenants, out::joined(moving))));
        }
        let mut reasons: Vec<_> = plan
            .stuck
            .iter()
            .map(|Stuck { tenant, reason }| format!("{tenant}: {reason}"))
            .chain(status.fault.clone())
            .collect();
        for PlannedMove { tenant, .. } in plan.moves.iter().filter(|_| status.fault.is_none()) {
            match client
                .tenant(tenant)
                .await?
                .last_move
                .filter(|last| Some(last.at) > before)
                .and_then(|last| last.aborted)
            {
                Some(reason) => reasons.push(format!("{tenant}: {reason}")),
                None => return Ok(Err(format!("{} left", status.cell.tenants))),
            }
        }
        Ok(Ok(reasons))
    });
    let left = left.await?;
    left.iter().for_each(out::note);
    ensure!(left.is_empty(), "Cell {name} is not empty. It goes on draining until `oml cell uncordon {name}`.");
    out::note(format_args!("Cell {name} is empty."));
    Ok(())
}

pub async fn rebalance(app: &App, client: &Client, yes: bool) -> Result<()> {
    let plan = client.rebalance_plan().await?;
    app.show(&plan, print)?;
    ensure!(yes || plan.moves.is_empty(), NEEDS_YES);
    for (done, PlannedMove { tenant, to, .. }) in (1..).zip(&plan.moves) {
        client.move_tenant(tenant, to).await?;
        arrived(client, tenant, to).await?;
        out::note(format_args!("{done} of {}: {tenant} is in {to}.", plan.moves.len()));
    }
    Ok(())
}

fn print(Plan { moves, stuck }: &Plan) -> Result<()> {
    if moves.is_empty() && stuck.is_empty() {
        return out::line("Nothing needs to move.");
    }
    let mut table = Table::new(&["tenant", "move"]);
    moves.iter().for_each(|PlannedMove { tenant, from, to }| table.row(&[tenant, &format!("{from} → {to}")]));
    stuck.iter().for_each(|Stuck { tenant, reason }| table.row(&[tenant, &format!("cannot: {reason}")]));
    table.print()
}
