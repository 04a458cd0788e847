//! The local PostgreSQL: how it is set up, and how it starts again and ends.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use oml_local::Postgres;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio_postgres::{NoTls, SimpleQueryMessage, error::SqlState};

/// The first column of each row, over a new connection.
async fn ask(url: &str, sql: &str) -> Result<Vec<String>, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    let value = |message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    };
    Ok(client.simple_query(sql).await?.into_iter().filter_map(value).collect())
}

fn server_pid(folder: &Path) -> Result<Pid> {
    let status = fs::read_to_string(folder.join("data/postmaster.pid"))?;
    Ok(Pid::from_raw(status.lines().next().context("empty pid file")?.parse()?))
}

fn mode(path: &Path) -> Result<u32> {
    Ok(path.metadata()?.permissions().mode() & 0o777)
}

#[tokio::test]
async fn a_server_in_a_private_folder_is_durable_guarded_and_has_pgvector() -> Result<()> {
    let private = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    let folder = private.path().join("Ana's project/postgres");
    let postgres = Postgres::start(&folder).await?;
    let url = postgres.url("postgres");

    let settings = "SHOW fsync; SHOW synchronous_commit; SHOW server_encoding; SHOW listen_addresses;
                    SHOW unix_socket_directories; SELECT datlocprovider FROM pg_database LIMIT 1";
    assert_eq!(ask(&url, settings).await?, ["on", "on", "UTF8", "127.0.0.1", "", "b"]);
    assert_eq!(ask(&url, "CREATE EXTENSION vector; SELECT '[0,3]'::halfvec <-> '[4,0]'").await?, ["5"]);
    ask(&url, r#"CREATE DATABASE "a b/c""#).await?;
    assert_eq!(ask(&postgres.url("a b/c"), "SELECT current_database()").await?, ["a b/c"]);
    let dump = tokio::process::Command::new(postgres.bin().join("pg_dump")).arg(&url).output().await?;
    assert!(String::from_utf8(dump.stdout)?.contains("CREATE EXTENSION IF NOT EXISTS vector"));

    let guess = url.replace(fs::read_to_string(folder.join("password"))?.trim(), "guess");
    assert_eq!(ask(&guess, "").await.unwrap_err().code(), Some(&SqlState::INVALID_PASSWORD));
    assert_eq!([mode(&folder.join("password"))?, mode(private.path())?], [0o600, 0o700]);

    let refusal = Postgres::start(&folder).await.err().context("two servers share a folder")?;
    assert!(format!("{refusal:#}").contains("another process is using this folder"));
    assert_eq!(ask(&url, "SELECT 1").await?, ["1"]);

    postgres.stop().await?;
    assert!(!folder.join("data/postmaster.pid").exists());
    Ok(())
}

#[tokio::test]
async fn it_starts_again_after_each_kind_of_mishap() -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();

    // An interrupted initdb.
    fs::create_dir_all(folder.join("data.new/base"))?;
    let mut postgres = Postgres::start(folder).await?;
    ask(&postgres.url("postgres"), "CREATE TABLE kept AS SELECT 'safe'").await?;

    // A crash of the server, whose process id is then taken by another program.
    let stale = fs::read_to_string(folder.join("data/postmaster.pid"))?;
    let pid = server_pid(folder)?;
    kill(pid, Signal::SIGKILL)?;
    postgres.exited().await;
    assert!(postgres.stop().await.is_err());
    if cfg!(target_os = "linux") {
        fs::write(folder.join("data/postmaster.pid"), stale.replacen(&pid.to_string(), "1", 1))?;
    }

    // An owner that forgets to stop it.
    drop(Postgres::start(folder).await?);

    let postgres = Postgres::start(folder).await?;
    assert_eq!(ask(&postgres.url("postgres"), "TABLE kept").await?, ["safe"]);
    postgres.stop().await?;

    // A server that cannot start says why.
    fs::write(folder.join("data/postgresql.auto.conf"), "no_such_setting = 1")?;
    let failure = Postgres::start(folder).await.err().context("it started with a bad setting")?;
    assert!(format!("{failure:#}").contains("no_such_setting"), "{failure:#}");
    Ok(())
}

/// Set for the copy of the test below that plays the parent to be killed.
const PARENT_FOLDER: &str = "OML_TEST_PARENT_FOLDER";

#[tokio::test]
async fn it_outlasts_ctrl_c_but_not_its_parent() -> Result<()> {
    if let Some(folder) = std::env::var_os(PARENT_FOLDER) {
        return play_parent(folder.as_ref()).await;
    }
    let folder = tempfile::tempdir()?;
    let mut parent = tokio::process::Command::new(std::env::current_exe()?)
        .args(["--exact", "postgres::it_outlasts_ctrl_c_but_not_its_parent", "--nocapture"])
        .env(PARENT_FOLDER, folder.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let mut lines = BufReader::new(parent.stdout.take().context("no pipe")?).lines();
    let mut next_url = async || loop {
        let line = lines.next_line().await?.context("the parent ended")?;
        if let Some(at) = line.find("postgres://") {
            return anyhow::Ok(line[at..].to_owned());
        }
    };

    next_url().await?;
    killpg(Pid::from_raw(parent.id().context("the parent ended")?.try_into()?), Signal::SIGINT)?;
    ask(&next_url().await?, "CREATE TABLE kept AS SELECT 'safe'").await?;

    parent.kill().await?;
    let stopped = async {
        while server_pid(folder.path()).is_ok() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), stopped).await.context("the orphan runs on")?;

    let postgres = Postgres::start(folder.path()).await?;
    assert_eq!(ask(&postgres.url("postgres"), "TABLE kept").await?, ["safe"]);
    postgres.stop().await
}

/// Prints the URL once the server is up and again after a Ctrl-C, and then waits to be killed.
async fn play_parent(folder: &Path) -> Result<()> {
    let mut ctrl_c = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    let postgres = Postgres::start(folder).await?;
    println!("{}", postgres.url("postgres"));
    ctrl_c.recv().await;
    println!("{}", postgres.url("postgres"));
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
    Ok(())
}
