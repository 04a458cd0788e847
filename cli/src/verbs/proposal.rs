//! `oml proposal`, and how every verb answers with a proposal.

use anyhow::Result;
use oml_api::proposals::{Act, Proposal};
use oml_domain::ProposalId;

use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
    pages,
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List the pending proposals that you made or may decide, oldest first
    List,
    /// Show one proposal
    Show { id: ProposalId },
    /// Carry out what someone else proposed
    Ratify { id: ProposalId },
    /// Turn a proposal down, or withdraw your own
    Decline { id: ProposalId },
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    // The verbs that propose take the writer or the admin, so the dreamer is always a second identity.
    let client = app.client(Role::Dreamer)?;
    let decided = |proposal: &Proposal| {
        out::line(format_args!("{} is {}: {}.", proposal.id, out::word(&proposal.state), in_words(&proposal.act)))
    };
    match verb {
        Verb::List => {
            let pending = pages::all(None, async |paging| client.proposals(&paging).await).await?;
            app.list(pending, "No pending proposals.", print_table)
        }
        Verb::Show { id } => app.show(&client.proposal(id).await?, |proposal| {
            out::heading(format_args!("Proposal to {}", in_words(&proposal.act)))?;
            out::record(proposal, &["id", "state", "kind", "proposer", "proposed_at", "reason"], &[])
        }),
        Verb::Ratify { id } => app.show(&client.ratify(id).await?, decided),
        Verb::Decline { id } => app.show(&client.decline(id).await?, decided),
    }
}

/// Answers with a proposal that was just made.
pub fn made(app: &App, proposal: &Proposal) -> Result<()> {
    app.show(proposal, |Proposal { id, act, .. }| {
        out::line(id)?;
        out::note(format_args!("Proposed: {}.", in_words(act)));
        out::note(next_step(app, *id));
        Ok(())
    })
}

pub fn next_step(app: &App, id: ProposalId) -> String {
    format!("It waits for a second identity to run: {} proposal ratify {id}", app.connection.command_of_another())
}

fn print_table(proposals: &[Proposal]) -> Result<()> {
    let mut table = Table::new(&["id", "proposer", "at", "proposal"]);
    for Proposal { id, proposer, proposed_at, act, reason, .. } in proposals {
        let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        table.row(&[id, proposer, &out::time(*proposed_at), &format_args!("{}{reason}", in_words(act))]);
    }
    table.print()
}

pub fn in_words(act: &Act) -> String {
    match act {
        Act::Transition { workarea, to } => format!("make workarea {workarea} {}", out::word(to)),
        Act::WorkareaEdge { source, relation, target } => format!("link {source} {} {target}", out::word(relation)),
        Act::Edge { source, relation, target } => format!("link {source} {} {target}", out::word(relation)),
        Act::SubKind { workarea, name, parent } => format!("add the kind {name} to {workarea}, as a sort of {parent}"),
        Act::Dispute { memory } => format!("demote {memory}"),
        Act::Restore { memory } => format!("review {memory} afresh"),
        Act::Erasure { of, cascade: false, .. } => format!("erase {of}"),
        Act::Erasure { of, cascade: true, .. } => format!("erase {of}, and all that derives from that"),
        Act::Disclosure { subject } => {
            format!("disclose what is not promoted about {}", subject.as_deref().unwrap_or("a subject"))
        }
    }
}
