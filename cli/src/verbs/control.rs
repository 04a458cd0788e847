//! `oml control`.

use std::{io::Write, path::PathBuf};

use anyhow::{Result, ensure};
use oml_api::{
    Client,
    control::{BACKUP_PATH, ControlStatus, Member},
};
use serde_json::json;

use crate::{
    app::App,
    connect::Role,
    out::{self, Table, draft_of, keep},
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Show the nodes and the quorum; exits 1 if there is none
    Status,
    /// Make a running node a voter, in place of any that had its URL
    Add {
        /// Where the other nodes reach it, as https://HOST:PORT or http://HOST:PORT
        #[arg(value_name = "NODE_URL")]
        node: String,
    },
    /// Remove a node
    Remove {
        /// Its id or its URL
        member: String,
    },
    /// Save the control plane's state, for `oml-control restore`
    Backup { file: PathBuf },
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    let client = app.client(Role::Operator)?;
    let status = match verb {
        Verb::Status => client.control_status().await?,
        Verb::Add { node } => client.add_member(&node).await?,
        Verb::Remove { member } => client.remove_member(&member).await?,
        Verb::Backup { file } => {
            let mut draft = draft_of(&file)?;
            draft.write_all(&Client::send(client.request(reqwest::Method::GET, BACKUP_PATH)).await?.bytes().await?)?;
            keep(draft, &file)?;
            return app.show(&json!({"file": file}), |_| out::line(format_args!("Wrote {}.", file.display())));
        }
    };
    app.show(&status, print)?;
    ensure!(status.margin >= 0, "Placement cannot change until a quorum is back. Tenants go on being served.");
    Ok(())
}

pub fn summary(ControlStatus { members, margin }: &ControlStatus) -> String {
    let voters = || members.iter().filter(|member| member.voter);
    let verdict = if *margin < 0 { "NO QUORUM".to_owned() } else { format!("quorum margin {margin}") };
    format!(
        "Control plane: {} of {} voters up, {verdict}.",
        voters().filter(|voter| voter.fault.is_none()).count(),
        voters().count()
    )
}

fn print(status: &ControlStatus) -> Result<()> {
    let mut table = Table::new(&["node", "url", "role", "applied", "health"]);
    for Member { id, url, voter, leader, applied, fault } in &status.members {
        let role = match (leader, voter) {
            (true, _) => "leader",
            (_, true) => "voter",
            _ => "learner",
        };
        table.row(&[id, url, &role, &out::joined(applied), &fault.as_deref().unwrap_or("up")]);
    }
    table.print()?;
    out::line(summary(status))
}
