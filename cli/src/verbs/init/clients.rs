//! Where each client looks for MCP servers and for hooks, and in what form.

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use oml_domain::Name;
use serde_json::json;

use super::edit::Edit;
use crate::connect::quoted;

#[derive(Clone, Copy, ValueEnum)]
pub enum Agent {
    ClaudeCode,
    Cursor,
    Vscode,
    Codex,
}

impl Agent {
    pub fn found_in(root: &Path) -> Vec<Self> {
        let folders = Self::value_variants().iter().zip([".claude", ".cursor", ".vscode", ".codex"]);
        let found: Vec<_> = folders.filter(|(_, folder)| root.join(folder).is_dir()).map(|(agent, _)| *agent).collect();
        if found.is_empty() { vec![Self::ClaudeCode] } else { found }
    }

    /// What the client asks of its user before it heeds a repository's settings.
    pub fn next_step(self) -> &'static str {
        match self {
            Self::ClaudeCode => {
                "Claude Code: start it at the top of the repository, trust the folder, and approve `oml`."
            }
            Self::Cursor => "Cursor: restart it.",
            Self::Vscode => "VS Code: restart it, and trust the workspace.",
            Self::Codex => "Codex: restart it, trust this project, and then trust its hook.",
        }
    }

    /// They name a context and hold no key, so they can be committed.
    pub fn edits(self, root: &Path, program: &str, context: &Name) -> Result<[Edit; 2]> {
        let args = ["mcp", "--context", context.as_str()];
        let server = |file: &str, list: &str| {
            Edit::field(root.join(file), list, &json!({"type": "stdio", "command": program, "args": args}))
        };
        let brief = |form: &str| format!("{} brief --hook {form} --context {context}", quoted(program.to_owned()));
        let command = json!({"type": "command", "command": brief("session-start")});
        let grouped = |file: &str| Edit::hook(root.join(file), "SessionStart", &json!({"hooks": [command]}), None);
        Ok(match self {
            Self::ClaudeCode => [server(".mcp.json", "mcpServers")?, grouped(".claude/settings.json")?],
            Self::Cursor => [
                server(".cursor/mcp.json", "mcpServers")?,
                Edit::hook(
                    root.join(".cursor/hooks.json"),
                    "sessionStart",
                    &json!({"command": brief("cursor")}),
                    Some(1),
                )?,
            ],
            Self::Vscode => [
                server(".vscode/mcp.json", "servers")?,
                Edit::hook(root.join(".github/hooks/oml.json"), "SessionStart", &command, None)?,
            ],
            Self::Codex => {
                [Edit::toml_server(root.join(".codex/config.toml"), program, &args)?, grouped(".codex/hooks.json")?]
            }
        })
    }
}
