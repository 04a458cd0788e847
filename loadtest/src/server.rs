//! An `oml-server` in a process of its own, in place of the one inside `oml dev`, so that its memory can be told apart.

use std::path::Path;

use anyhow::Context;
use oml_api::control::NewCell;
use serde_json::Value;
use tokio::process::Child;

use crate::{
    dev::Dev,
    process::{free_address, start, until},
};

/// The first cell's requests go to it until `oml dev` starts again.
pub async fn take_over(dev: &Dev, dir: &Path, program: &Path, model: &Path) -> anyhow::Result<Child> {
    let secrets: Value = serde_json::from_slice(&std::fs::read(dir.join("secrets.json"))?)?;
    let (own, public, internal) = (dir.join("cell-1").display().to_string(), free_address()?, free_address()?);
    let options = [
        format!("--listen={public}"),
        format!("--internal-listen={internal}"),
        format!("--database-url={}", dev.lakewriter_url.replace("_lakewriter", "_server")),
        format!("--root-key={own}/root.key"),
        format!("--signing-key-file={own}/signing.key"),
        format!("--objects={own}/objects"),
        format!("--cluster-token={}", secrets["cluster_token"].as_str().context("no cluster token")?),
        format!("--control-key={}", dev.control_key),
        format!("--model-dir={}", model.display()),
    ];
    let server = start(program, &Vec::from_iter(["serve"].into_iter().chain(options.iter().map(String::as_str))))?;
    let cell = NewCell {
        name: "cell-1".parse()?,
        region: "eu-west".parse()?,
        urls: vec![format!("http://{public}")],
        internal_url: format!("http://{internal}"),
        weight: None,
        capacity: None,
        standby: None,
    };
    until("the server", async || dev.operator.add_cell(&cell).await.is_ok()).await.map(|()| server)
}
