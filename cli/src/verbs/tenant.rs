//! `oml tenant`.

use anyhow::Result;
use oml_api::control::{CreatedTenant, NewTenant, Tenant};
use oml_domain::Name;

use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
    pages,
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Create a tenant, and print its first admin key this once
    Create {
        name: Name,
        /// The cell to put it in [default: an active one with room]
        #[arg(long)]
        cell: Option<Name>,
        /// A region that may hold it; repeat for more [default: any]
        #[arg(long = "region", value_name = "REGION", value_delimiter = ',')]
        regions: Vec<Name>,
    },
    /// List the tenants
    List,
    /// Show where a tenant is
    Show { name: Name },
    /// As a tenant's admin, replace its key and destroy the old one
    RotateKey,
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    let client = app.client(if matches!(verb, Verb::RotateKey) { Role::Admin } else { Role::Operator })?;
    match verb {
        Verb::RotateKey => app.show(&client.rotate_tenant_key().await?, |rotated| {
            out::line(format_args!(
                "Everything is now wrapped under generation {} of the tenant key.",
                rotated.generation
            ))
        }),
        Verb::Create { name, cell, regions } => {
            app.show(&client.create_tenant(&NewTenant { name, cell, regions }).await?, print_created)
        }
        Verb::List => app.list(
            pages::all(None, async |paging| client.tenants(&paging).await).await?,
            "No tenants.",
            print_tenants,
        ),
        Verb::Show { name } => {
            app.show(&client.tenant(&name).await?, |tenant| out::record(tenant, &["name", "id", "state", "cell"], &[]))
        }
    }
}

fn print_created(CreatedTenant { name, cell, admin_key, .. }: &CreatedTenant) -> Result<()> {
    out::note(format_args!("Created tenant {name} in {cell}. Its admin key is shown only this once."));
    admin_key.iter().try_for_each(out::line)
}

fn print_tenants(tenants: &[Tenant]) -> Result<()> {
    let mut table = Table::new(&["tenant", "state", "cell", "epoch", "regions"]);
    for Tenant { name, state, cell, epoch, regions, moving, .. } in tenants {
        let cell = moving.as_ref().map_or_else(|| cell.to_string(), |to| format!("{cell} → {}", to.cell));
        let regions = if regions.is_empty() { "any".to_owned() } else { out::joined(regions) };
        table.row(&[name, &state.as_str(), &cell, epoch, &regions]);
    }
    table.print()
}
