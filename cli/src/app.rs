//! What every verb is given: the global options, a client, and a way to answer.

use anyhow::Result;
use oml_api::{Client, Items};
use serde::Serialize;

use crate::{
    connect::{Connection, Role},
    out,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct App {
    /// Answer in JSON, for programs
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    #[command(flatten)]
    pub connection: Connection,
}

impl App {
    /// A client for the chosen server. `role` says which key to take if they are those of `oml dev`.
    pub fn client(&self, role: Role) -> Result<Client> {
        self.connection.open(role).map(|(client, _)| client)
    }

    /// Prints an answer: as JSON, or else as `for_people` does.
    pub fn show<T: Serialize>(&self, answer: &T, for_people: impl FnOnce(&T) -> Result<()>) -> Result<()> {
        if self.json { out::json(answer) } else { for_people(answer) }
    }

    /// Prints a list. If it is empty, people are told `none`.
    pub fn list<T: Serialize>(
        &self,
        items: Vec<T>,
        none: &str,
        for_people: impl FnOnce(&[T]) -> Result<()>,
    ) -> Result<()> {
        self.show(&Items { items }, |Items { items }| {
            if items.is_empty() {
                out::note(none);
                return Ok(());
            }
            for_people(items)
        })
    }
}
