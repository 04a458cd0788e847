//! What `oml dev` prints once it serves.

use std::{io::Write, path::Path};

use serde_json::json;

use super::Manifest;

pub fn print(manifest: &Manifest, folder: &Path) -> anyhow::Result<()> {
    let Manifest { url, tenant, workarea, keys, .. } = manifest;
    let program = std::env::current_exe()?;
    let oml = super::program()?;
    let headers = json!({"Authorization": format!("Bearer {}", keys.writer)});
    let http = json!({"mcpServers": {"oml": {"type": "http", "url": format!("{url}/mcp"), "headers": headers}}});
    let stdio = json!({"mcpServers": {"oml": {"command": program, "args": ["mcp"], "env": {"OML_DIR": folder}}}});
    let text = format!(
        "Open Memory Lab is serving at {url} (tenant {tenant}, workarea {workarea}).
Its keys are in {}. Ctrl-C stops it.

Paste this into an MCP client:

  {http}

or, for a client that only runs commands:

  {stdio}

In a repository, `{oml} init` writes that for you. Then, in another terminal:

  {oml} remember \"Deploys go out on Tuesdays.\"
  {oml} review
  {oml} recall \"when do we deploy?\"
",
        folder.join("dev.json").display()
    );
    // It serves whether or not anyone is reading.
    drop(writeln!(std::io::stdout(), "{text}"));
    Ok(())
}
