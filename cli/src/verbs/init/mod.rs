//! `oml init`: a workarea and a key for a repository's agents, and the set-up of their clients.

mod clients;
mod edit;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use oml_api::{
    ApiKey, Client, ClientError,
    keys::NewKey,
    workareas::{NewWorkarea, Workarea},
};
use oml_domain::{Name, PolicyChange};
use serde_json::json;

use self::clients::Agent;
use crate::{
    app::App,
    connect::{
        Role,
        contexts::{Context, Contexts},
    },
    dev, files, out,
};

#[derive(clap::Args)]
pub struct Args {
    /// The clients to set up [default: those whose folders the repository has, or else claude-code]
    #[arg(long = "client", value_name = "CLIENT", value_delimiter = ',')]
    clients: Vec<Agent>,
    /// [default: the repository's name]
    #[arg(short, long)]
    workarea: Option<Name>,
    /// You work alone: serve what the agent writes here at once, marked as self-signed
    #[arg(long)]
    solo: bool,
}

pub async fn run(app: &App, Args { mut clients, workarea, solo }: Args) -> Result<()> {
    let here = std::env::current_dir()?;
    let root = files::repository_of(&here).unwrap_or(&here);
    dev::revive(&app.connection).await?;
    let (client, key) = app.connection.open(Role::Admin)?;
    let me = client.me().await?;
    let is_admin = me.key.role == oml_domain::Role::Admin;
    ensure!(
        is_admin || me.key.role == oml_domain::Role::Writer,
        "This needs an admin's key, or the agent's own writer key."
    );
    let (mut contexts, mut named) = (Contexts::load()?, workarea.or(me.home.filter(|_| !is_admin)));
    // Run again, it stays with the workarea that it chose or was given before.
    if let Some(earlier) = contexts.repositories.get(root).and_then(|name| contexts.saved.get(name))
        && named.is_none()
        && earlier.url == client.url()
    {
        named = client.with_token(&earlier.key).me().await.ok().and_then(|agent| agent.home);
    }
    let workarea = named.clone().map_or_else(|| name_of(root), Ok)?;
    let context: Name = format!("{:.56}-agent", workarea.as_str()).parse()?;
    let is_namesake = |(other, its): &(&PathBuf, &Name)| **its == context && *other != root && other.exists();
    if let Some((other, _)) = contexts
        .repositories
        .iter()
        .find(is_namesake)
        .filter(|_| named.is_none() && !contexts.repositories.contains_key(root))
    {
        bail!("{} uses the workarea `{workarea}`. Give --workarea: that one to share it, or another.", other.display());
    }

    if clients.is_empty() {
        clients = Agent::found_in(root);
    }
    // Worked out first, so that a file that cannot be edited stops it before anything has changed.
    let program = dev::program()?;
    let edits = clients.iter().map(|agent| agent.edits(root, &program, &context)).collect::<Result<Vec<_>>>()?;

    let solo = prepare(&client, &workarea, solo, is_admin).await?.policy.self_sign;
    let own = (!is_admin).then_some(&key);
    find_key(&client, app.connection.local_folder()?, own, &workarea, &context, &mut contexts).await?;
    contexts.repositories.insert(root.to_owned(), context.clone());
    contexts.save()?;
    let written: Vec<PathBuf> = edits.into_iter().flatten().map(edit::Edit::write).collect::<Result<_>>()?;
    app.show(&json!({"workarea": workarea, "context": context, "files": written}), |_| {
        out::line(format_args!("Agents here use the workarea `{workarea}`. Their key is in the context `{context}`, outside the repository."))?;
        written.iter().try_for_each(|file| out::line(format_args!("  {}", file.strip_prefix(root).unwrap_or(file).display())))?;
        clients.iter().try_for_each(|agent| out::line(agent.next_step()))?;
        out::line(if solo { "What they remember is served at once." } else { "Run `oml review` to judge what they remember." })
    })
}

fn name_of(root: &Path) -> Result<Name> {
    let name = root
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    format!("{:.56}", name.trim_matches(['-', '_']))
        .parse()
        .ok()
        .context("This folder's name makes no workarea's. Give --workarea.")
}

async fn prepare(client: &Client, workarea: &Name, solo: bool, is_admin: bool) -> Result<Workarea> {
    let policy = PolicyChange { self_sign: solo.then_some(true), ..PolicyChange::default() };
    Ok(match client.workarea(workarea).await {
        Ok(found) if solo && !found.policy.self_sign => client.set_policy(workarea, &policy).await?,
        Err(ClientError::Refused(problem)) if problem.status == 404 && is_admin => {
            client.create_workarea(&NewWorkarea { policy, ..NewWorkarea::new(workarea.clone(), None) }).await?
        }
        Err(ClientError::Refused(problem)) if problem.status == 404 => {
            let reached = client
                .workareas(&Default::default())
                .await?
                .items
                .into_iter()
                .filter(|area| area.name.as_str() != "root");
            bail!(
                "This key reaches no workarea `{workarea}`. Add --workarea, with one of: {}.",
                out::joined(reached.map(|area| area.name))
            );
        }
        found => found?,
    })
}

/// Keeps a key that is saved already and still works. It never overwrites one that works elsewhere.
async fn find_key(
    client: &Client,
    dev: Option<PathBuf>,
    own: Option<&ApiKey>,
    workarea: &Name,
    name: &Name,
    contexts: &mut Contexts,
) -> Result<()> {
    if let Some(Context { url, key, dev: its_dev }) = contexts.saved.get(name) {
        let elsewhere =
            || format!("The context `{name}` is for another server or tenant. Remove it, or give another --workarea.");
        // Another `oml dev` can have had this port.
        ensure!(
            url == client.url() && its_dev.as_ref().is_none_or(|its| !its.exists() || dev.as_ref() == Some(its)),
            elsewhere()
        );
        match client.with_token(key).me().await {
            Err(ClientError::Refused(problem)) if problem.status == 401 => {}
            saved => return (saved?.tenant_id == client.me().await?.tenant_id).then_some(()).with_context(elsewhere),
        }
    }
    let key = match own {
        Some(own) => own.expose().to_owned(),
        None => {
            let issued =
                client.issue_key(&NewKey::new(name.as_str(), oml_domain::Role::Writer, workarea.clone())).await?;
            issued.secret.context("The key came without its secret.")?
        }
    };
    contexts.saved.insert(name.clone(), Context { url: client.url().to_owned(), key, dev });
    Ok(())
}
