//! `oml cell status`: what someone on call needs first.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use oml_api::{
    Client,
    control::{CellStatus, ControlStatus, LostSite, Surplus},
};
use oml_domain::Name;
use serde::Serialize;

use super::{moves::progress, occupancy};
use crate::{
    app::App,
    out::{self, Table},
    pages,
    verbs::control,
};

#[derive(Serialize)]
struct Status {
    control: ControlStatus,
    cells: Vec<CellStatus>,
}

pub async fn run(app: &App, client: &Client, name: Option<Name>) -> Result<()> {
    let control = client.control_status().await?;
    let has_quorum = control.margin >= 0;
    let names = match name {
        _ if !has_quorum => Vec::new(),
        Some(name) => vec![name],
        None => pages::all(None, async |paging| client.cells(&paging).await)
            .await?
            .into_iter()
            .map(|cell| cell.name)
            .collect(),
    };
    let status = Status { control, cells: try_join_all(names.iter().map(|name| client.cell_status(name))).await? };
    app.show(&status, print)?;
    ensure!(has_quorum, "The cells cannot be listed without a quorum. They go on serving their tenants.");
    ensure!(status.cells.iter().all(|cell| cell.fault.is_none()), "Not every cell is up.");
    Ok(())
}

fn print(Status { control, cells }: &Status) -> Result<()> {
    out::line(control::summary(control))?;
    if cells.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(&["cell", "region", "state", "health", "tenants", "witnessed", "standby"]);
    for CellStatus { cell, fault, witnessed_at, standby_fault, .. } in cells {
        let standby = match (&cell.standby, standby_fault) {
            (None, _) => "none".to_owned(),
            (Some(site), fault) => format!("{}, {}", site.region, if fault.is_some() { "DOWN" } else { "up" }),
        };
        let (health, witnessed) =
            (if fault.is_some() { "DOWN" } else { "up" }, witnessed_at.map_or("not yet".to_owned(), out::time));
        table.row(&[&cell.name, &cell.region, &cell.state.as_str(), &health, &occupancy(cell), &witnessed, &standby]);
    }
    table.print()?;
    cells.iter().flat_map(remarks).try_for_each(out::line)
}

fn remarks(CellStatus { cell, fault, standby_fault, attention, unknown, lost_sites, .. }: &CellStatus) -> Vec<String> {
    let name = &cell.name;
    let mut lines = Vec::from_iter(fault.as_ref().map(|fault| format!("{fault} Tenants affected: {}.", cell.tenants)));
    lines.extend(standby_fault.clone());
    for tenant in attention.iter().filter(|tenant| tenant.cell == *name) {
        let state = tenant.moving.as_ref().map_or_else(|| format!("in {name}: {}", tenant.state.as_str()), progress);
        let waiting = if tenant.pending && tenant.moving.is_none() { ", with an order waiting" } else { "" };
        lines.push(
            format!("{} {state}{waiting}. {}", tenant.name, tenant.fault.as_deref().unwrap_or_default())
                .trim_end()
                .to_owned(),
        );
    }
    if !unknown.is_empty() {
        lines.push(format!(
            "{name} holds journals that the control plane cannot account for: {}.",
            out::joined(unknown)
        ));
    }
    for LostSite { site, surplus } in lost_sites {
        let found = match surplus.as_deref() {
            None => "has not been reached, and is fenced as soon as it is".to_owned(),
            Some([]) => "is fenced, and has nothing that was lost".to_owned(),
            Some(surplus) => {
                let journals =
                    surplus.iter().map(|Surplus { tenant, entries }| format!("{tenant} (to entry {entries})"));
                format!("is fenced. It has entries that were lost, of {}", out::joined(journals))
            }
        };
        lines.push(format!("The lost site of {name} in {} {found}.", site.region));
    }
    lines
}
