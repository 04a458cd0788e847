//! `oml cell`.

mod moves;
mod status;

use anyhow::{Result, bail};
use oml_api::control::{Cell, Failover, Loss, NewCell};
use oml_domain::{
    Name,
    placement::{Site, TenantState},
};

use super::{plan::NEEDS_YES, tenant};
use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
    pages,
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List the cells
    List,
    /// Register a cell that is running, or update the one of that name
    Add(Box<Registration>),
    /// Show the quorum, each cell's health, and the tenants that need attention; exits 1 if anything is down
    Status { name: Option<Name> },
    /// Keep new tenants out of a cell
    Cordon { name: Name },
    /// End a cordon or a drain
    Uncordon { name: Name },
    /// Move every tenant out of a cell
    Drain {
        name: Name,
        /// Go ahead, and do not only print the plan
        #[arg(long)]
        yes: bool,
    },
    /// Move a tenant to another cell while it serves
    Move(moves::Args),
    /// Even out the tenants among the active cells, by their weights
    Rebalance {
        /// Go ahead, and do not only print the plan
        #[arg(long)]
        yes: bool,
    },
    /// Put a cell's standby in its place
    Failover {
        name: Name,
        /// Go ahead, and do not only show what would be lost
        #[arg(long)]
        yes: bool,
    },
    /// Let every fenced tenant of a cell go on without what its journal has lost
    Acknowledge {
        name: Name,
        /// Go ahead, and do not only list them
        #[arg(long)]
        yes: bool,
    },
    /// Forget a cell that holds no tenant
    Remove {
        name: Name,
        /// It is lost: do not wait for its purges, and send back a tenant that was arriving
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
pub struct Registration {
    name: Name,
    /// Its region, fixed while it holds tenants
    #[arg(long)]
    region: Name,
    /// Where routers reach one of its servers, as https://HOST:PORT or http://HOST:PORT; repeat for more
    #[arg(long = "server-url", value_name = "URL", required = true)]
    urls: Vec<String>,
    /// Where the control plane reaches its internal listener
    #[arg(long, value_name = "URL")]
    internal_url: String,
    /// Its share of new tenants, from 1 to 100 [default: as it was, at first 1]
    #[arg(long)]
    weight: Option<u32>,
    /// The most tenants that it takes [default: as it was, at first unlimited]
    #[arg(long)]
    capacity: Option<u32>,
    /// The region of its standby [default: it has none]
    #[arg(long, value_name = "REGION", requires_all = ["standby_urls", "standby_internal_url"])]
    standby_region: Option<Name>,
    /// As --server-url, for the standby
    #[arg(long = "standby-server-url", value_name = "URL", requires = "standby_region")]
    standby_urls: Vec<String>,
    /// As --internal-url, for the standby
    #[arg(long, value_name = "URL", requires = "standby_region")]
    standby_internal_url: Option<String>,
}

impl From<Registration> for NewCell {
    fn from(given: Registration) -> Self {
        let Registration { name, region, urls, internal_url, weight, capacity, .. } = given;
        let standby = given.standby_region.zip(given.standby_internal_url);
        let standby = standby.map(|(region, internal_url)| Site { region, urls: given.standby_urls, internal_url });
        Self { name, region, urls, internal_url, weight, capacity, standby }
    }
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    let client = app.client(Role::Operator)?;
    let show = |cell: Cell| app.show(&cell, |cell| print(std::slice::from_ref(cell)));
    match verb {
        Verb::List => app.list(pages::all(None, async |paging| client.cells(&paging).await).await?, "No cells.", print),
        Verb::Add(given) => show(client.add_cell(&(*given).into()).await?),
        Verb::Status { name } => status::run(app, &client, name).await,
        Verb::Cordon { name } => show(client.set_cordoned(&name, true).await?),
        Verb::Uncordon { name } => show(client.set_cordoned(&name, false).await?),
        Verb::Drain { name, yes } => moves::drain(app, &client, &name, yes).await,
        Verb::Move(args) => moves::run(app, &client, args).await,
        Verb::Rebalance { yes } => moves::rebalance(app, &client, yes).await,
        Verb::Remove { name, force } => {
            app.show(&client.remove_cell(&name, force).await?, |_| out::line(format_args!("Removed {name}.")))
        }
        Verb::Failover { name, yes } => {
            app.show(&client.fail_over(&name, !yes).await?, |failover| print_failover(failover, yes))?;
            if yes { Ok(()) } else { bail!(NEEDS_YES) }
        }
        Verb::Acknowledge { name, yes } => {
            client.cell_status(&name).await?;
            let mut fenced = pages::all(None, async |paging| client.tenants(&paging).await).await?;
            fenced.retain(|tenant| tenant.cell == name && tenant.state == TenantState::Fenced);
            tenant::acknowledge(app, &client, fenced, yes).await
        }
    }
}

fn print(cells: &[Cell]) -> Result<()> {
    let mut table = Table::new(&["cell", "region", "state", "tenants", "weight", "standby", "servers"]);
    for cell @ Cell { name, region, state, urls, weight, standby, .. } in cells {
        let standby = standby.as_ref().map_or("none", |site| site.region.as_str());
        table.row(&[name, region, &state.as_str(), &occupancy(cell), weight, &standby, &out::joined(urls)]);
    }
    table.print()
}

fn occupancy(Cell { capacity, tenants, .. }: &Cell) -> String {
    capacity.map_or_else(|| tenants.to_string(), |most| format!("{tenants} of {most}"))
}

fn print_failover(Failover { to, tenants, losses }: &Failover, is_done: bool) -> Result<()> {
    let verb = if is_done { "has taken" } else { "would take" };
    out::line(format_args!("The standby in {} {verb} over. Tenants: {tenants}.", to.region))?;
    if losses.is_empty() {
        return out::line("It has all that the witness has seen.");
    }
    let mut table = Table::new(&["tenant", "entries witnessed", "at the standby", "lost"]);
    for Loss { tenant, witnessed, kept } in losses {
        table.row(&[tenant, witnessed, kept, &(witnessed - kept)]);
    }
    table.print()
}
