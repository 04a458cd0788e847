//! `oml brief`.

use anyhow::Result;
use oml_api::brief::{Brief, NewBrief};
use oml_domain::Name;
use serde_json::json;

use crate::{
    app::App,
    connect::Role,
    dev,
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
    /// Answer as a client's start-of-task hook must, and start `oml dev` if it is down
    #[arg(long, value_name = "FORM")]
    hook: Option<Hook>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Hook {
    /// For Claude Code, VS Code and Codex
    SessionStart,
    Cursor,
}

const FOR_AGENTS: &str = "From the `oml` memory: standing instructions under `steering`, and what is known under `manifest`. \
    Use its tools to `recall` more, and to `remember` what a later task will need.";

pub async fn run(app: &App, Args { workarea, max_tokens, hook }: Args) -> Result<()> {
    if hook.is_some() {
        dev::revive(&app.connection).await?;
    }
    let brief = app.client(Role::Reader)?.brief(&NewBrief { workarea, max_tokens }).await?;
    let context = || format!("{FOR_AGENTS}\n{}", json!(brief));
    match hook {
        None => app.show(&brief, print),
        Some(Hook::Cursor) => out::json_line(&json!({"additional_context": context()})),
        Some(Hook::SessionStart) => out::json_line(
            &json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": context()}}),
        ),
    }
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
