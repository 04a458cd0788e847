//! Choosing the server to call and the key to send.
//!
//! A key that the user gave goes where the user says. A key that was found, in a context or in the manifest of
//! `oml dev`, goes only to the URL that it was found with.

pub mod contexts;

use std::{cell::OnceCell, fmt, path::PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use oml_api::{ApiKey, Client};
use oml_domain::Name;

use self::contexts::{Context, Contexts};
use crate::{dev::Manifest, input};

const NO_SERVER: &str = "No server is known. Start one with `oml dev`, or give --url and --key (OML_URL and OML_KEY).";

/// One of the keys of `oml dev`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Role {
    Reader,
    Writer,
    Dreamer,
    Admin,
    Operator,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        clap::ValueEnum::to_possible_value(self).map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

#[derive(clap::Args)]
pub struct Connection {
    /// The server
    #[arg(long, global = true, env = "OML_URL", hide_env_values = true, value_parser = base_url, display_order = 101)]
    pub url: Option<String>,
    /// The API key; prefer the variable, since other users can see arguments
    #[arg(long, global = true, env = "OML_KEY", hide_env_values = true, display_order = 102)]
    pub key: Option<String>,
    /// A saved context to use this once; `dev` is the local `oml dev`
    #[arg(long, global = true, value_name = "NAME", display_order = 103)]
    context: Option<Name>,
    /// Which key of the local `oml dev` to use
    #[arg(long = "as", global = true, value_name = "ROLE", display_order = 104)]
    acting_as: Option<Role>,
    /// Act for one end user: writes get this subject, and reads see no other's memories
    #[arg(
        long,
        global = true,
        env = "OML_PIN_SUBJECT",
        hide_env_values = true,
        value_name = "SUBJECT",
        display_order = 105
    )]
    pin_subject: Option<String>,
    #[arg(skip)]
    source: OnceCell<String>,
    /// Which key of `oml dev` was taken, if any was.
    #[arg(skip)]
    dev_role: OnceCell<Role>,
}

impl Connection {
    /// A client, and the key that it sends.
    pub fn open(&self, needed: Role) -> Result<(Client, ApiKey)> {
        let (Context { url, key, .. }, source) = match &self.key {
            Some(key) => (self.given(key)?, "--key or OML_KEY".to_owned()),
            None => self.of_repository(needed)?.map_or_else(|| self.found(needed), Ok)?,
        };
        let key: ApiKey = key.parse().ok().with_context(|| format!("The key from {source} is damaged."))?;
        self.source.get_or_init(|| source);
        let mut client = Client::new(&url, key.expose())?;
        if let Some(subject) = &self.pin_subject {
            client = client.with_subject(subject);
        }
        Ok((client, key))
    }

    /// The folder of the `oml dev` that it is to call, if it is to call one.
    pub fn local_folder(&self) -> Result<Option<PathBuf>> {
        if let Some(folder) = self.saved()?.and_then(|(_, context)| context.dev).filter(|_| self.url.is_none()) {
            return Ok(folder.exists().then_some(folder));
        }
        let local = Manifest::find()?.map(|manifest| manifest.url);
        let is_local = self.server()?.map_or(self.key.is_none(), |url| local == Some(url));
        Ok(Manifest::folder()?.filter(|_| is_local).map(std::path::absolute).transpose()?)
    }

    /// Where the key came from, once a client has been made.
    pub fn source(&self) -> Option<&str> {
        self.source.get().map(String::as_str)
    }

    fn given(&self, key: &str) -> Result<Context> {
        ensure!(
            self.acting_as.is_none() && self.context.is_none(),
            "--as and --context choose a key, but --key or OML_KEY gives one already. Leave one of them out."
        );
        ensure!(
            key.parse::<ApiKey>().is_ok(),
            "--key or OML_KEY does not hold a whole API key (`oml_…`). For the key of a memory, use --memory-key."
        );
        let url = self.server()?.context(NO_SERVER)?;
        Ok(Context { url, key: key.to_owned(), dev: None })
    }

    /// In a repository, one reads and writes as its agents do, unless another key or server is chosen.
    fn of_repository(&self, needed: Role) -> Result<Option<(Context, String)>> {
        if !matches!(needed, Role::Reader | Role::Writer) || self.context.is_some() || self.acting_as.is_some() {
            return Ok(None);
        }
        let contexts = Contexts::load()?;
        let Some((name, context)) = contexts.of_repository() else { return Ok(None) };
        let is_usual = self.server()?.is_none_or(|url| url == context.url);
        Ok(is_usual.then(|| (context.clone(), format!("this repository's context `{name}`"))))
    }

    fn server(&self) -> Result<Option<String>> {
        if self.url.is_some() {
            return Ok(self.url.clone());
        }
        Ok(match self.saved()? {
            Some((_, context)) => Some(context.url),
            None => Manifest::find()?.map(|manifest| manifest.url),
        })
    }

    fn found(&self, needed: Role) -> Result<(Context, String)> {
        let belongs = |own: &str| self.url.as_deref().is_none_or(|url| url == own.trim_end_matches('/'));
        if let Some((name, context)) = self.saved()? {
            if belongs(&context.url) {
                ensure!(
                    self.acting_as.is_none(),
                    "--as chooses a key of `oml dev`, but the context `{name}` is in use. Add `--context dev`."
                );
                return Ok((context, format!("the context `{name}`")));
            }
            ensure!(
                self.context.is_none(),
                "The context `{name}` is for {}, but --url or OML_URL names another server.",
                context.url
            );
        }
        let Some(Manifest { url, keys, .. }) = Manifest::find()?.filter(|manifest| belongs(&manifest.url)) else {
            match &self.url {
                Some(url) => bail!("No key is known for {url}. Give one with OML_KEY or --key."),
                None => bail!(NO_SERVER),
            }
        };
        let role = self.acting_as.unwrap_or(needed);
        // An agent with a shell must not approve its own claims by accident.
        ensure!(
            self.acting_as.is_some() || matches!(role, Role::Reader | Role::Writer) || input::is_terminal(),
            "This needs the {role} key of `oml dev`. With no terminal, only the reader or writer key is chosen for you. \
             If you are meant to act as the {role}, add `--as {role}`."
        );
        self.dev_role.get_or_init(|| role);
        let key = match role {
            Role::Reader => keys.reader,
            Role::Writer => keys.writer,
            Role::Dreamer => keys.dreamer,
            Role::Admin => keys.admin,
            Role::Operator => keys.operator,
        };
        Ok((Context { url, key, dev: None }, format!("`oml dev`, as {role}")))
    }

    /// The saved context that is asked for or current, unless that is `oml dev`.
    fn saved(&self) -> Result<Option<(Name, Context)>> {
        let contexts = Contexts::load()?;
        let Some(name) = self.context.as_ref().or(contexts.current.as_ref()) else { return Ok(None) };
        Ok(contexts.get(name)?.map(|context| (name.clone(), context.clone())))
    }

    /// How a command begins that is to connect as this one did. A key is never spelled out.
    pub fn command(&self) -> String {
        spelled([
            ("url", typed(&self.url, "OML_URL").map(quoted)),
            ("key", typed(&self.key, "OML_KEY").map(|_| "KEY".to_owned())),
            ("context", self.context.as_ref().map(Name::to_string)),
            ("as", self.acting_as.as_ref().map(Role::to_string)),
            ("pin-subject", typed(&self.pin_subject, "OML_PIN_SUBJECT").map(quoted)),
        ])
    }

    /// How a second identity begins a command to the same server. Unless that is `oml dev`, it brings its own key.
    pub fn command_of_another(&self) -> String {
        let other = self.dev_role.get().map(|own| if *own == Role::Dreamer { Role::Admin } else { Role::Dreamer });
        spelled([
            ("url", typed(&self.url, "OML_URL").map(quoted)),
            ("context", other.and(self.context.as_ref()).map(Name::to_string)),
            ("as", other.as_ref().map(Role::to_string)),
        ])
    }
}

/// An option's value, unless it came from its variable.
fn typed(value: &Option<String>, variable: &str) -> Option<String> {
    value.clone().filter(|value| std::env::var(variable).as_ref() != Ok(value))
}

/// This program, with those of the options that have a value.
fn spelled(options: impl IntoIterator<Item = (&'static str, Option<String>)>) -> String {
    let options = options.into_iter().filter_map(|(name, value)| Some(format!(" --{name} {}", value?)));
    let program = std::env::args_os().next().and_then(|name| name.into_string().ok());
    program.map_or_else(|| "oml".to_owned(), quoted) + &options.collect::<String>()
}

/// One word of a shell's command.
pub fn quoted(word: String) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/.:_-".contains(c));
    if plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// A server's URL, in the one spelling in which URLs are compared.
fn base_url(text: &str) -> Result<String, &'static str> {
    let plain = |url: &reqwest::Url| {
        matches!(url.scheme(), "http" | "https")
            && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
    };
    let url = reqwest::Url::parse(text).ok().filter(plain);
    let url = url.ok_or("a server's URL is like https://memory.example.com or http://127.0.0.1:7410")?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}
