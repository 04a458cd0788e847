//! `oml tenant`.

use anyhow::{Result, bail, ensure};
use oml_api::{
    Client,
    control::{CreatedTenant, NewTenant, Tenant},
};
use oml_domain::{Name, placement::TenantState};

use super::plan::NEEDS_YES;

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
    /// Refuse all of a tenant's keys, and keep its data
    Suspend { name: Name },
    /// End a suspension
    Resume { name: Name },
    /// Issue a tenant another admin key, and print it this once; its journal records that
    AdminKey { name: Name },
    /// Let a fenced tenant go on without what its journal has lost
    Acknowledge {
        name: Name,
        /// Go ahead
        #[arg(long)]
        yes: bool,
    },
    /// Destroy all of a tenant, for good
    Delete {
        name: Name,
        /// Go ahead
        #[arg(long)]
        yes: bool,
    },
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
        Verb::Suspend { name } => app.show(&client.set_suspended(&name, true).await?, print_one),
        Verb::Resume { name } => app.show(&client.set_suspended(&name, false).await?, print_one),
        Verb::AdminKey { name } => app.show(&client.issue_admin_key(&name).await?, |key| {
            out::note(format_args!("This admin key of {name} is shown only this once."));
            out::line(&key.admin_key)
        }),
        Verb::Acknowledge { name, yes } => {
            let tenant = client.tenant(&name).await?;
            ensure!(tenant.state == TenantState::Fenced, "Tenant {name} is not fenced.");
            acknowledge(app, &client, vec![tenant], yes).await
        }
        Verb::Delete { name, yes: true } => {
            app.show(&client.delete_tenant(&name).await?, |_| out::line(format_args!("Deleted {name}.")))
        }
        Verb::Delete { name, yes: false } => {
            app.show(&client.tenant(&name).await?, print_one)?;
            bail!("This would destroy its memories, files, keys and journal. {NEEDS_YES}")
        }
        Verb::Show { name } => {
            app.show(&client.tenant(&name).await?, |tenant| out::record(tenant, &["name", "id", "state", "cell"], &[]))
        }
    }
}

pub async fn acknowledge(app: &App, client: &Client, mut fenced: Vec<Tenant>, yes: bool) -> Result<()> {
    for tenant in fenced.iter_mut().filter(|_| yes) {
        *tenant = client.acknowledge_loss(&tenant.name).await?;
    }
    let is_done = yes || fenced.is_empty();
    app.list(fenced, "No tenant is fenced.", print_tenants)?;
    ensure!(is_done, "The entries that were lost would stay lost. {NEEDS_YES}");
    Ok(())
}

fn print_one(tenant: &Tenant) -> Result<()> {
    print_tenants(std::slice::from_ref(tenant))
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
