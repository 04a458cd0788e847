//! `oml brief`.

use anyhow::Result;
use oml_api::brief::{Brief, NewBrief};
use oml_domain::Name;

use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
};

#[derive(clap::Args)]
pub struct Args {
    /// This workarea and those below it [default: all that the key reads]
    #[arg(short, long)]
    workarea: Option<Name>,
    /// Roughly the most tokens that the answer may take [default: 2000]
    #[arg(long, value_name = "COUNT")]
    max_tokens: Option<usize>,
}

pub async fn run(app: &App, Args { workarea, max_tokens }: Args) -> Result<()> {
    app.show(&app.client(Role::Reader)?.brief(&NewBrief { workarea, max_tokens }).await?, print)
}

fn print(Brief { steering, manifest, omitted }: &Brief) -> Result<()> {
    for rule in steering {
        out::heading(format_args!("Steering  {}", rule.id))?;
        out::quote(&rule.claim.text)?;
        out::line("")?;
    }
    if !manifest.is_empty() {
        let mut table = Table::new(&["id", "kind", "title"]);
        manifest.iter().for_each(|entry| table.row(&[&entry.id, &entry.kind, &entry.title]));
        table.print()?;
    }
    match omitted {
        0 if steering.is_empty() && manifest.is_empty() => out::note("No promoted memories."),
        0 => {}
        _ => out::note(format_args!("{omitted} more did not fit in the answer.")),
    }
    Ok(())
}
