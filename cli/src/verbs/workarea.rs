//! `oml workarea`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use oml_api::{
    proposals::{NewKind, NewWorkareaEdge},
    workareas::{Crew, NewWorkarea, Workarea},
};
use oml_domain::{Name, Status, proposal::Relation};

use super::{policy, proposal};
use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
    pages, parse,
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Add a workarea, which starts from its parent's policy
    Create {
        /// Its name, unique in the tenant
        name: Name,
        /// The workarea to put it under [default: root]
        #[arg(long)]
        parent: Option<Name>,
        /// The crew that looks after it
        #[arg(long)]
        crew: Option<Name>,
        #[command(flatten)]
        details: CrewDetails,
        #[command(flatten)]
        policy: policy::Options,
    },
    /// Show the workareas that the key reaches, as a tree
    List,
    /// Show one workarea and its policy
    Show { name: Name },
    /// Change a workarea's policy, or with no option show it
    Policy {
        name: Name,
        #[command(flatten)]
        policy: policy::Options,
    },
    /// Name the crew that looks after a workarea
    Crew {
        name: Name,
        #[arg(required_unless_present = "none")]
        crew: Option<Name>,
        #[command(flatten)]
        details: CrewDetails,
        /// Leave it without a crew
        #[arg(long, conflicts_with_all = ["crew", "charter", "manager"])]
        none: bool,
    },
    /// Propose a workarea's next status; there is no way back, and `validated` freezes it
    Transition {
        name: Name,
        #[arg(value_parser = parse::variant::<Status>())]
        to: Status,
    },
    /// Propose a sub-kind for a workarea and those below it
    Kind {
        workarea: Name,
        /// The new kind, such as adr
        name: Name,
        /// The kind that it is a sort of, such as decision
        #[arg(long, value_name = "KIND")]
        of: Name,
    },
    /// Propose an edge to another workarea; it grants no access
    Link {
        source: Name,
        /// relates_to, continues, derived_from or mirrors
        #[arg(value_parser = parse::variant::<Relation>(), hide_possible_values = true)]
        relation: Relation,
        target: Name,
    },
}

#[derive(clap::Args)]
pub struct CrewDetails {
    /// Where the crew's charter is
    #[arg(long, value_name = "URI", requires = "crew")]
    charter: Option<String>,
    /// Who manages the crew
    #[arg(long, value_name = "PRINCIPAL", requires = "crew")]
    manager: Option<String>,
}

impl CrewDetails {
    fn of(self, name: Option<Name>) -> Option<Crew> {
        name.map(|name| Crew { name, charter: self.charter, manager: self.manager })
    }
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    let workarea = match verb {
        Verb::Create { name, parent, crew, details, policy } => {
            let (client, above) = (app.client(Role::Admin)?, parent.clone().unwrap_or_else(oml_domain::Workarea::root));
            let policy = policy.change(async || Ok(client.workarea(&above).await?.policy)).await?;
            client.create_workarea(&NewWorkarea { name, parent, policy, crew: details.of(crew) }).await?
        }
        Verb::Policy { name, policy } if policy != policy::Options::default() => {
            let client = app.client(Role::Admin)?;
            let change = policy.change(async || Ok(client.workarea(&name).await?.policy)).await?;
            client.set_policy(&name, &change).await?
        }
        Verb::Show { name } | Verb::Policy { name, .. } => app.client(Role::Reader)?.workarea(&name).await?,
        Verb::Crew { name, crew, details, none: _ } => {
            app.client(Role::Admin)?.set_crew(&name, details.of(crew)).await?
        }
        Verb::Transition { name, to } => {
            return proposal::made(app, &app.client(Role::Admin)?.propose_transition(&name, to).await?);
        }
        Verb::Link { source, relation, target } => {
            let edge = NewWorkareaEdge { relation, target };
            return proposal::made(app, &app.client(Role::Admin)?.propose_workarea_edge(&source, &edge).await?);
        }
        Verb::Kind { workarea, name, of } => {
            return proposal::made(
                app,
                &app.client(Role::Writer)?.propose_kind(&workarea, &NewKind { name, parent: of }).await?,
            );
        }
        Verb::List => {
            let client = app.client(Role::Reader)?;
            let workareas = pages::all(None, async |paging| client.workareas(&paging).await).await?;
            return app.list(workareas, "This key reaches no workarea.", print_tree);
        }
    };
    app.show(&workarea, print)
}

fn print(workarea: &Workarea) -> Result<()> {
    let section = |title| out::line("").and_then(|()| out::heading(title));
    out::record(workarea, &["name", "parent", "status"], &["policy", "crew", "edges", "kinds"])?;
    if let Some(crew) = &workarea.crew {
        section("Crew")?;
        out::record(crew, &["name"], &[])?;
    }
    if !workarea.edges.is_empty() {
        section("Edges")?;
        for edge in &workarea.edges {
            out::line(format_args!("{} {}", out::word(&edge.relation), edge.target))?;
        }
    }
    if !workarea.kinds.is_empty() {
        section("Sub-kinds")?;
        workarea.kinds.iter().try_for_each(|(kind, parent)| out::line(format_args!("{kind} is a sort of {parent}")))?;
    }
    section("Policy")?;
    policy::print(&workarea.policy)
}

fn print_tree(workareas: &[Workarea]) -> Result<()> {
    let mut table = Table::new(&["workarea", "status", "approvals", "subject required", "crew"]);
    for (branch, Workarea { name, status, policy, crew, .. }) in tree(workareas) {
        let approvals = if policy.self_sign { "self-signed".to_owned() } else { policy.approvals.to_string() };
        let required = if policy.subject_required { "yes" } else { "no" };
        let crew = crew.as_ref().map_or("-", |crew| crew.name.as_str());
        table.row(&[&format_args!("{branch}{name}"), &out::word(status), &approvals, &required, &crew]);
    }
    table.print()
}

/// Each workarea after its parent, with the lines that lead to it. A key with several grants sees several tops.
fn tree(workareas: &[Workarea]) -> Vec<(String, &Workarea)> {
    let names: BTreeSet<_> = workareas.iter().map(|workarea| &workarea.name).collect();
    let mut children: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for workarea in workareas {
        let parent = workarea.parent.as_ref().filter(|parent| names.contains(parent));
        children.entry(parent).or_default().insert(&workarea.name, workarea);
    }
    let mut last_first = |parent| children.remove(&parent).unwrap_or_default().into_values().rev();
    let mut stack: Vec<_> = last_first(None).map(|top| (String::new(), String::new(), top)).collect();
    let mut rows = Vec::new();
    while let Some((branch, indent, workarea)) = stack.pop() {
        for (from_end, child) in last_first(Some(&workarea.name)).enumerate() {
            let (fork, rail) = if from_end == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            stack.push((format!("{indent}{fork}"), format!("{indent}{rail}"), child));
        }
        rows.push((branch, workarea));
    }
    rows
}
