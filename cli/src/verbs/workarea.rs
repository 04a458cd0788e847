//! `oml workarea`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use oml_api::workareas::{NewWorkarea, Workarea};
use oml_domain::{Name, PolicyChange};

use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
    pages,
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
        #[command(flatten)]
        policy: PolicyOptions,
    },
    /// Show the workareas that the key reaches, as a tree
    List,
    /// Show one workarea and its policy
    Show { name: Name },
    /// Change a workarea's policy, or with no option show it
    Policy {
        name: Name,
        #[command(flatten)]
        policy: PolicyOptions,
    },
}

#[derive(clap::Args)]
pub struct PolicyOptions {
    /// How many distinct principals must approve a claim, from 1 to 10
    #[arg(long, value_name = "COUNT")]
    approvals: Option<u8>,
    /// Whether a reader or writer that pins no subject sees only memories with none
    #[arg(long, value_name = "BOOL")]
    subject_required: Option<bool>,
}

impl From<PolicyOptions> for PolicyChange {
    fn from(PolicyOptions { approvals, subject_required }: PolicyOptions) -> Self {
        Self { approvals, subject_required, ..Self::default() }
    }
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    let workarea = match verb {
        Verb::Create { name, parent, policy } => {
            app.client(Role::Admin)?
                .create_workarea(&NewWorkarea { crew: None, name, parent, policy: policy.into() })
                .await?
        }
        Verb::Show { name } => app.client(Role::Reader)?.workarea(&name).await?,
        Verb::Policy { name, policy } => match PolicyChange::from(policy) {
            change if change == PolicyChange::default() => app.client(Role::Reader)?.workarea(&name).await?,
            change => app.client(Role::Admin)?.set_policy(&name, &change).await?,
        },
        Verb::List => {
            let client = app.client(Role::Reader)?;
            let workareas = pages::all(None, async |paging| client.workareas(&paging).await).await?;
            return app.list(workareas, "This key reaches no workarea.", print_tree);
        }
    };
    app.show(&workarea, |workarea| {
        out::record(workarea, &["name", "parent", "status"], &["policy"])?;
        out::line("")?;
        out::heading("Policy")?;
        out::record(&workarea.policy, &[], &[])
    })
}

fn print_tree(workareas: &[Workarea]) -> Result<()> {
    let mut table = Table::new(&["workarea", "status", "approvals", "subject required"]);
    for (branch, Workarea { name, status, policy, .. }) in tree(workareas) {
        let (status, required) = (serde_json::to_value(status)?, if policy.subject_required { "yes" } else { "no" });
        table.row(&[
            &format_args!("{branch}{name}"),
            &status.as_str().unwrap_or_default(),
            &policy.approvals,
            &required,
        ]);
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
