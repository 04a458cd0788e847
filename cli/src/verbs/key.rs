//! `oml key`.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use oml_api::{
    Client,
    keys::{IssuedKey, Key, Me, NewKey, Rotation},
};
use oml_domain::{Access, Grant, KeyId, Name, Refusal, Timestamp};

use crate::{
    app::App,
    connect::{Role, quoted},
    out::{self, Table},
    pages, parse,
};

const EXCEPT: &str = ":except=";

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Issue a key, and print its secret this once
    Issue(Issue),
    /// Issue a colleague a reviewer's key, and their agent a writer's, and print the commands that set them up
    Invite {
        /// The colleague. Their agent is NAME-agent, a principal of its own
        name: String,
        /// A subtree that both reach; repeat for more [default: all that this key reaches]
        #[arg(long = "grant", value_name = "WORKAREA", value_parser = grant)]
        grants: Vec<Grant>,
    },
    /// List the keys that work
    List {
        /// Include those that were revoked or have expired
        #[arg(long)]
        all: bool,
    },
    /// Replace a key with one of the same rights, and print the new secret
    Rotate {
        /// The key's id, from `oml key list`
        id: KeyId,
        /// How long the old key goes on working, such as 15m or 7d [default: not at all]
        #[arg(long, value_name = "SPAN", value_parser = parse::span)]
        grace: Option<Duration>,
    },
    /// End a key, from its next request on
    Revoke {
        /// The key's id, from `oml key list`
        id: KeyId,
    },
}

#[derive(clap::Args)]
pub struct Issue {
    /// Who will hold it; keys with one principal are one identity
    principal: String,
    /// What it may do
    #[arg(long, value_parser = parse::variant::<oml_domain::Role>())]
    role: oml_domain::Role,
    /// A subtree that it reaches, as `eng` or `eng:except=payroll,legal`; repeat for more
    #[arg(long = "grant", value_name = "WORKAREA", required = true, value_parser = grant)]
    grants: Vec<Grant>,
    /// A subtree that no grant reaches; repeat for more
    #[arg(long, value_name = "WORKAREA", value_delimiter = ',')]
    deny: Vec<Name>,
    /// The crew that its holder belongs to
    #[arg(long)]
    crew: Option<Name>,
    /// A person holds it, not a program
    #[arg(long)]
    human: bool,
    /// When it stops working: a date, a time in RFC 3339, or a span from now such as 30d
    #[arg(long, value_name = "WHEN", value_parser = expiry)]
    expires: Option<Timestamp>,
}

fn grant(text: &str) -> Result<Grant, Refusal> {
    let (workarea, except) =
        text.split_once(EXCEPT).map_or((text, None), |(workarea, except)| (workarea, Some(except)));
    if workarea.contains([':', ',']) {
        return Err(Refusal::invalid(format!("a grant is WORKAREA, or WORKAREA{EXCEPT}A,B")));
    }
    let except = except.into_iter().flat_map(|names| names.split(',')).map(str::parse).collect::<Result<_, _>>()?;
    Ok(Grant { workarea: workarea.parse()?, except })
}

fn expiry(text: &str) -> Result<Timestamp, String> {
    match parse::span(text) {
        Ok(span) => Ok(Timestamp::from(SystemTime::now()).plus(span)),
        Err(no_span) => text.parse().map_err(|no_time| format!("{no_time}; {no_span}")),
    }
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    let client = app.client(Role::Admin)?;
    match verb {
        Verb::Issue(Issue { principal, role, grants, deny, crew, human, expires: expires_at }) => {
            let key = NewKey { principal, role, grants, deny, crew, human, expires_at };
            app.show(&client.issue_key(&key).await?, print_secret)
        }
        Verb::Invite { name, grants } => invite(app, &client, name, grants).await,
        Verb::List { all } => {
            let mut keys = pages::all(None, async |paging| client.keys(&paging).await).await?;
            keys.retain(|key| all || key.live);
            app.list(keys, "No keys.", print_keys)
        }
        Verb::Rotate { id, grace } => {
            let rotation = Rotation { grace_seconds: grace.as_ref().map(Duration::as_secs) };
            app.show(&client.rotate_key(id, &rotation).await?, print_secret)
        }
        Verb::Revoke { id } => app.show(&client.revoke_key(id).await?, |_| out::line(format_args!("Revoked {id}."))),
    }
}

async fn invite(app: &App, client: &Client, name: String, grants: Vec<Grant>) -> Result<()> {
    let Me { tenant, key: Key { access, .. }, .. } = client.me().await?;
    let grants = if grants.is_empty() { access.grants } else { grants };
    let key = |principal, role, human| NewKey {
        principal,
        role,
        human,
        grants: grants.clone(),
        deny: access.deny.clone(),
        crew: None,
        expires_at: None,
    };
    let reviewer = client.issue_key(&key(name.clone(), oml_domain::Role::Dreamer, true)).await?;
    let agent = client.issue_key(&key(format!("{}-agent", name.trim()), oml_domain::Role::Writer, false)).await?;
    app.show(&serde_json::json!({"url": client.url(), "reviewer": reviewer, "agent": agent}), |_| {
        out::note(format_args!("Send {name} these commands in private. The keys are shown only this once."));
        let (url, [reviewer, agent]) =
            (quoted(client.url().to_owned()), [&reviewer, &agent].map(|key| key.secret.as_deref().unwrap_or_default()));
        out::line(format_args!("OML_KEY={reviewer} oml context add {tenant} --url {url} && oml context use {tenant}"))?;
        out::line(format_args!("OML_KEY={agent} oml init --url {url}    # in the repository"))
    })
}

fn print_secret(IssuedKey { id, secret }: &IssuedKey) -> Result<()> {
    out::note(format_args!("Issued key {id}. Its secret is shown only this once."));
    secret.iter().try_for_each(out::line)
}

fn print_keys(keys: &[Key]) -> Result<()> {
    let mut table = Table::new(&["id", "holder", "role", "state", "access"]);
    for key in keys {
        table.row(&[&key.id, &holder(key), &key.role.as_str(), &state(key), &access(&key.access)]);
    }
    table.print()
}

pub fn holder(Key { principal, crew, human, .. }: &Key) -> String {
    let marks = out::joined(
        human.then(|| "human".to_owned()).into_iter().chain(crew.iter().map(|crew| format!("crew {crew}"))),
    );
    if marks.is_empty() { principal.clone() } else { format!("{principal} ({marks})") }
}

pub fn state(key: &Key) -> String {
    match (key.live, key.revoked_at, key.expires_at) {
        (true, _, None) => "live".to_owned(),
        (true, _, Some(end)) => format!("until {}", out::time(end)),
        (false, Some(_), _) => "revoked".to_owned(),
        (false, None, _) => "expired".to_owned(),
    }
}

pub fn access(Access { grants, deny }: &Access) -> String {
    let grants = out::joined(grants.iter().map(|Grant { workarea, except }| match except.as_slice() {
        [] => workarea.to_string(),
        except => format!("{workarea} (except {})", out::joined(except)),
    }));
    if deny.is_empty() { grants } else { format!("{grants}; deny {}", out::joined(deny)) }
}
