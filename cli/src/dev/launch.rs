//! Starting `oml dev` in the background, as it was last started, when a command finds it down.

use std::{
    collections::BTreeMap,
    fs::File,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use oml_api::Client;
use serde::{Deserialize, Serialize};

use super::Manifest;
use crate::{
    connect::Connection,
    out,
    private::{read_json, write_json},
};

const FILE: &str = "launch.json";
/// For a start that has failed because another was under way.
const RIVAL_WITHIN: Duration = Duration::from_secs(20);

/// With other options it could come up on another database or another embedder.
#[derive(Serialize, Deserialize)]
struct Launch {
    arguments: Vec<String>,
    variables: BTreeMap<String, String>,
    within: PathBuf,
}

/// How to name this program in a command: by its name, if that finds it.
pub fn program() -> Result<String> {
    let (own, path) = (std::env::current_exe()?, std::env::var_os("PATH").unwrap_or_default());
    let is_found =
        std::env::split_paths(&path).any(|folder| folder.join("oml").canonicalize().is_ok_and(|found| found == own));
    Ok(if is_found { "oml".to_owned() } else { own.display().to_string() })
}

pub(super) fn remember(folder: &Path) -> Result<()> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let variables = variables.filter(|(name, _)| name.starts_with("OML_") && name != "OML_KEY").collect();
    let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
    write_json(&folder.join(FILE), &Launch { arguments, variables, within: std::env::current_dir()? })
}

async fn is_up(folder: &Path) -> Result<bool> {
    // Something else may have its port by now.
    let is_running = |manifest: &Manifest| Path::new("/proc").join(manifest.pid.to_string()).exists();
    let Some(Manifest { url, .. }) = Manifest::of(folder)?.filter(is_running) else { return Ok(false) };
    Ok(!Client::new(&url, "")?
        .request(reqwest::Method::GET, "/healthz")
        .send()
        .await
        .is_err_and(|error| error.is_connect()))
}

/// Does nothing if the command is for another server, or the local one is up.
pub async fn revive(connection: &Connection) -> Result<()> {
    let Some(folder) = connection.local_folder()? else { return Ok(()) };
    if is_up(&folder).await? {
        return Ok(());
    }
    let first = || Launch { arguments: vec!["dev".to_owned()], variables: BTreeMap::new(), within: folder.clone() };
    let (Launch { arguments, variables, within }, log) =
        (read_json(&folder.join(FILE))?.unwrap_or_else(first), folder.join("dev.log"));
    let errors = std::fs::create_dir_all(&folder).and_then(|()| File::options().create(true).append(true).open(&log));
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).envs(variables).env("OML_DIR", &folder).current_dir(if within.exists() {
        &within
    } else {
        &folder
    });
    // In a group of its own, it outlives the client that has started this.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors?).process_group(0);
    let mut child = command.spawn().context("Cannot start `oml dev`")?;
    out::note(format_args!("Starting `oml dev` as process {}. Its log is {}.", child.id(), log.display()));

    let mut ended = None;
    while !is_up(&folder).await? {
        if child.try_wait()?.is_some() && ended.get_or_insert_with(Instant::now).elapsed() > RIVAL_WITHIN {
            bail!("`oml dev` did not start. See {}.", log.display());
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    Ok(())
}
