//! Migrations, logins, and the checks that a process makes before it serves.

use oml_app::{Error, Result};

use crate::connection::{Conn, Database, fault};

mod embedded {
    refinery::embed_migrations!("../../migrations");
}

/// The processes of a cell, each of which has a database role of its own.
#[derive(Clone, Copy)]
pub enum Process {
    Server,
    Indexer,
    Lakewriter,
    Reconciler,
}

impl Process {
    pub const fn role(self) -> &'static str {
        match self {
            Self::Server => "oml_server",
            Self::Indexer => "oml_indexer",
            Self::Lakewriter => "oml_lakewriter",
            Self::Reconciler => "oml_reconciler",
        }
    }
}

/// Brings a database's schema up to date. `url` is of the role that is to own it, which no process may be.
pub async fn migrate(url: &str) -> Result<()> {
    let mut client = Database::new(url)?.connect(None).await?;
    // Held until the connection closes, so that migrations started together run one after the other.
    client.batch_execute("select pg_advisory_lock(hashtext('oml migrate'))").await.map_err(fault)?;
    let migrated = embedded::migrations::runner().set_grouped(true).run_async(&mut client).await;
    migrated.map(drop).map_err(|error| match error.kind() {
        refinery::error::Kind::Connection(_, cause) => Error::broken(format_args!("a migration failed: {cause:?}")),
        _ => Error::broken(error),
    })
}

/// Creates a database, unless it exists.
pub async fn create_database(url: &str, name: &str) -> Result<()> {
    let absent =
        "select format('create database %I', $1::text) where not exists (select from pg_database where datname = $1)";
    run_generated(url, absent, &[name]).await
}

/// Creates a login with one process's role, or sets its password.
pub async fn create_login(url: &str, process: Process, name: &str, password: &str) -> Result<()> {
    let login = "select format('%s role %I login password %L; grant %I to %2$I',
        case when exists (select from pg_roles where rolname = $1::text) then 'alter' else 'create' end, $1, $2::text, $3::text)";
    run_generated(url, login, &[name, password, process.role()]).await
}

/// The same, for the user and password in the URL that the process is to be given.
pub async fn create_login_of(url: &str, process: Process, its_url: &str) -> Result<()> {
    let (owner, its) = (Database::new(url)?, Database::new(its_url)?);
    match its.login() {
        Some((name, _)) if owner.user() == Some(name) => Err(Error::broken("a process cannot use the owner's login")),
        Some((name, password)) => create_login(url, process, name, password).await,
        None => Err(Error::broken(format_args!("the URL for {} needs a user and a password", process.role()))),
    }
}

/// These statements take no parameters, so the server is asked to quote the values.
async fn run_generated(url: &str, generator: &str, values: &[&str]) -> Result<()> {
    let client = Database::new(url)?.connect(None).await?;
    let values: Vec<_> = values.iter().map(|value| value as _).collect();
    for statement in client.query(generator, &values).await.map_err(fault)? {
        client.batch_execute(statement.get(0)).await.map_err(fault)?;
    }
    Ok(())
}

/// The version that this program's migrations lead to.
pub(crate) fn version() -> i32 {
    embedded::migrations::runner().get_migrations().iter().map(refinery::Migration::version).max().unwrap_or_default()
}

/// Refuses a schema that is behind, and a role that row security does not bind.
pub(crate) async fn check(conn: &Conn) -> Result<()> {
    let (client, needed) = (conn.client(), Some(version()));
    let version = client.query_one("select max(version) from refinery_schema_history", &[]).await;
    let version =
        version.map_err(|error| Error::broken(format_args!("{}. Run `oml-server migrate` first", fault(error))))?;
    if version.get::<_, Option<i32>>(0) < needed {
        return Err(Error::broken("the database's schema is older than this program. Run `oml-server migrate`"));
    }

    let unbound = "select rolsuper or rolbypassrls or pg_has_role((select relowner from pg_class where oid = 'journal'::regclass), 'member')
                   from pg_roles where rolname = current_user";
    if client.query_one(unbound, &[]).await.map_err(fault)?.get(0) {
        return Err(Error::broken(
            "the database login owns the schema or bypasses row security. Use one that is only a member of this process's role",
        ));
    }

    Ok(())
}

/// Makes an embedder known, and gives the id of its vector space. An indexer also chooses it as the one to embed with.
pub(crate) async fn enter_space(conn: &Conn, embedder: &str, chooses: bool) -> Result<i64> {
    let (client, digest) = (conn.client(), oml_api::crypto::sha256(&[embedder.as_bytes()]));
    let id = digest.0[..7].iter().fold(1, |id, byte| id << 8 | i64::from(*byte));
    // A standby cannot write, and gets the row from its primary.
    if !client.query_one("select pg_is_in_recovery()", &[]).await.map_err(fault)?.get::<_, bool>(0) {
        let enter = "insert into vector_spaces values ($1, $2) on conflict do nothing";
        client.execute(enter, &[&id, &embedder]).await.map_err(fault)?;
        if chooses {
            // Only a change is written, so that a start does not wait for a standby.
            let choose = "update vector_spaces set chosen_at = now()
                          where id = $1 and id <> (select id from vector_spaces order by chosen_at desc limit 1)";
            client.execute(choose, &[&id]).await.map_err(fault)?;
        }
    }
    Ok(id)
}
