//! `oml context`.

use anyhow::{Context as _, Result, ensure};
use oml_api::ApiKey;
use oml_domain::{Name, limits};
use serde::Serialize;

use crate::{
    app::App,
    connect::contexts::{Context, Contexts, DEV},
    dev::Manifest,
    input,
    out::{self, Table},
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Save the server of --url and the key of OML_KEY, --key or --key-stdin under a name
    Add {
        name: Name,
        /// Read the key from standard input
        #[arg(long)]
        key_stdin: bool,
        /// Replace a context of the same name, and with it its key
        #[arg(long)]
        replace: bool,
    },
    /// Use a context from now on; `dev` is the local `oml dev`
    Use { name: Name },
    /// List the contexts, without their keys
    List,
    /// Forget a context; its key is not revoked
    Remove { name: Name },
}

/// What may be shown of a context.
#[derive(Serialize)]
struct Entry {
    name: String,
    url: Option<String>,
    current: bool,
}

pub fn run(app: &App, verb: Verb) -> Result<()> {
    let mut contexts = Contexts::load()?;
    let done = match verb {
        Verb::List => return app.list(entries(&contexts)?, "No contexts.", print),
        Verb::Add { name, key_stdin, replace } => {
            ensure!(name.as_str() != DEV, "`{DEV}` always means the local `oml dev`. Choose another name.");
            ensure!(
                replace || !contexts.saved.contains_key(&name),
                "The context `{name}` exists. To overwrite it, add --replace."
            );
            contexts.saved.insert(name.clone(), given(app, key_stdin)?);
            format!("Saved `{name}`. To switch to it: oml context use {name}")
        }
        Verb::Use { name } => {
            contexts.current = contexts.get(&name)?.map(|_| name.clone());
            format!("Now using `{name}`.")
        }
        Verb::Remove { name } => {
            ensure!(contexts.get(&name)?.is_some(), "`{DEV}` is built in, and cannot be removed.");
            contexts.saved.remove(&name);
            match contexts.current.take_if(|current| *current == name) {
                Some(_) => format!("Removed `{name}`. Now using `{DEV}`."),
                None => format!("Removed `{name}`."),
            }
        }
    };
    contexts.save()?;
    if app.json { app.list(entries(&contexts)?, "No contexts.", print) } else { out::line(done) }
}

fn given(app: &App, key_stdin: bool) -> Result<Context> {
    let url = app.connection.url.clone().context("Name the server with --url.")?;
    let key = if key_stdin { Some(input::text(limits::LABEL.most)?) } else { app.connection.key.clone() };
    let key = key.context("Give the key with --key-stdin, OML_KEY or --key.")?;
    let key = key.parse::<ApiKey>().ok().context("That is not a whole API key (`oml_…`).")?;
    Ok(Context { url, key: key.expose().to_owned(), dev: None })
}

fn entries(Contexts { current, saved, .. }: &Contexts) -> Result<Vec<Entry>> {
    let dev =
        Entry { name: DEV.to_owned(), url: Manifest::find()?.map(|manifest| manifest.url), current: current.is_none() };
    let entry = |(name, context): (&Name, &Context)| Entry {
        name: name.to_string(),
        url: Some(context.url.clone()),
        current: current.as_ref() == Some(name),
    };
    Ok([dev].into_iter().chain(saved.iter().map(entry)).collect())
}

fn print(entries: &[Entry]) -> Result<()> {
    let mut table = Table::new(&["", "context", "server"]);
    for Entry { name, url, current } in entries {
        table.row(&[&if *current { "*" } else { "" }, name, &url.as_deref().unwrap_or("none yet: run `oml dev`")]);
    }
    table.print()
}
