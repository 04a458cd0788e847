//! `oml simulation`.

use anyhow::{Context, Result, bail};
use oml_api::{
    Client,
    simulations::{NewSimulation, Simulation},
};
use oml_domain::{KeyId, SimulationId};

use super::plan::NEEDS_YES;
use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
    pages,
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Open a simulation, whose memories only its audience sees, and print its id
    Open {
        name: String,
        /// The id of a key that writes, reviews or reads in it; repeat for more. Without a dreamer's, nothing promotes
        #[arg(long, value_name = "KEY_ID", required = true, value_delimiter = ',')]
        audience: Vec<KeyId>,
    },
    /// List the simulations
    List,
    /// End a simulation: demote its memories and all that they tainted, and reject those still held
    End {
        id: SimulationId,
        /// Go ahead, rather than show what would be done
        #[arg(long)]
        yes: bool,
    },
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    let client = app.client(Role::Admin)?;
    match verb {
        Verb::Open { name, audience } => {
            app.show(&client.open_simulation(&NewSimulation { name, audience }).await?, |Simulation { id, .. }| {
                out::line(id)?;
                out::note(format_args!("Its audience writes into it with `oml remember --simulation {id}`."));
                Ok(())
            })
        }
        Verb::List => app.list(all(&client).await?, "No simulations.", print_table),
        Verb::End { id, yes: true } => {
            app.show(&client.end_simulation(id).await?, |ended| out::line(format_args!("Ended {}.", ended.name)))
        }
        Verb::End { id, yes: false } => {
            let found = all(&client).await?.into_iter().find(|simulation| simulation.id == id);
            app.show(&found.context("There is no such simulation. See `oml simulation list`.")?, |simulation| {
                out::line(format_args!(
                    "Would end {}: demote all that was written in it or tainted by it, and reject what is still held.",
                    simulation.name
                ))
            })?;
            bail!(NEEDS_YES)
        }
    }
}

async fn all(client: &Client) -> Result<Vec<Simulation>> {
    pages::all(None, async |paging| client.simulations(&paging).await).await
}

fn print_table(simulations: &[Simulation]) -> Result<()> {
    let mut table = Table::new(&["id", "name", "opened", "ended", "audience"]);
    for Simulation { id, name, audience, opened_at, ended_at } in simulations {
        let ended = ended_at.map_or_else(|| "-".to_owned(), out::time);
        table.row(&[id, name, &out::time(*opened_at), &ended, &out::joined(audience)]);
    }
    table.print()
}
