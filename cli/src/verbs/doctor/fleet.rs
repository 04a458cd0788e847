//! What an operator's key can see to be wrong.

use anyhow::Result;
use oml_api::{Client, control::CellStatus};
use oml_domain::placement::{CellState, TenantState};

use super::Report;
use crate::{out, pages};

pub async fn examine(client: &Client, report: &mut Report) -> Result<()> {
    let control = client.control_status().await?;
    report.checked.push("the control plane");
    for member in &control.members {
        if let Some(fault) = &member.fault {
            let fix =
                format!("Start it. If its disk is lost, start it empty and run `oml control add {}`.", member.url);
            report.problem(format!("The control node at {} {fault}.", member.url), fix);
        }
    }
    if control.margin < 0 {
        let what = "The control plane has no quorum. Tenants are served, but none can be created or moved.";
        report.problem(what, "Bring nodes back, or use `oml-control restore` if most are lost.");
        return Ok(());
    }

    let cells = pages::all(None, async |paging| client.cells(&paging).await).await?;
    let has_room = |cell: &oml_api::control::Cell| cell.capacity.is_none_or(|most| cell.tenants < most);
    if !cells.iter().any(|cell| cell.state == CellState::Active && has_room(cell)) {
        report.warning("No cell takes new tenants.", "Use `oml cell add` or `oml cell uncordon`.");
    }
    for status in futures::future::try_join_all(cells.iter().map(|cell| client.cell_status(&cell.name))).await? {
        cell(&status, report);
    }
    report.checked.push("the cells");
    Ok(())
}

fn cell(CellStatus { cell, fault, standby_fault, attention, unknown, .. }: &CellStatus, report: &mut Report) {
    let name = &cell.name;
    if let Some(fault) = fault {
        let or = if cell.standby.is_some() { format!(", or `oml cell failover {name}`") } else { String::new() };
        let what = format!("{fault} Tenants affected: {}.", cell.tenants);
        report.problem(what, format!("Bring back its servers and its database{or}."));
    }
    if let Some(fault) = standby_fault {
        report.problem(fault, format!("Bring back the standby of {name}, or it cannot take over."));
    }
    for tenant in attention.iter().filter(|tenant| tenant.cell == *name) {
        if tenant.state == TenantState::Fenced {
            let fix =
                format!("Restore a later backup, or accept that: `oml tenant acknowledge {} --yes`.", tenant.name);
            report.problem(format!("The tenant {} is fenced, since its journal has lost entries.", tenant.name), fix);
        } else if let Some(why) = tenant.fault.as_ref().filter(|_| fault.is_none()) {
            let fix = "It is repeated until it works. A move can be ended with `oml cell move TENANT --abort`.";
            report.problem(format!("An order about the tenant {} fails. {why}", tenant.name), fix);
        }
    }
    if !unknown.is_empty() {
        let what =
            format!("{name} holds journals that the control plane cannot account for: {}.", out::joined(unknown));
        report.warning(what, "Register again any cell that was added since the control plane's backup.");
    }
}
