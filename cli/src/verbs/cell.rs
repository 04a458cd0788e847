//! `oml cell`.

use anyhow::Result;
use oml_api::control::{Cell, NewCell};
use oml_domain::Name;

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
    /// Register a cell, or update the one of that name
    Add {
        name: Name,
        /// Its region, fixed while it holds tenants
        #[arg(long)]
        region: Name,
        /// Where routers reach one of its servers, as http://HOST:PORT; repeat for more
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
    },
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    let client = app.client(Role::Operator)?;
    match verb {
        Verb::List => app.list(pages::all(None, async |paging| client.cells(&paging).await).await?, "No cells.", print),
        Verb::Add { name, region, urls, internal_url, weight, capacity } => {
            let cell = client.add_cell(&NewCell { name, region, urls, internal_url, weight, capacity }).await?;
            app.show(&cell, |cell| print(std::slice::from_ref(cell)))
        }
    }
}

fn print(cells: &[Cell]) -> Result<()> {
    let mut table = Table::new(&["cell", "region", "state", "tenants", "weight", "servers"]);
    for Cell { name, region, state, urls, weight, capacity, tenants, .. } in cells {
        let tenants = capacity.map_or_else(|| tenants.to_string(), |most| format!("{tenants} of {most}"));
        table.row(&[name, region, &state.as_str(), &tenants, weight, &out::joined(urls)]);
    }
    table.print()
}
