//! How long the control plane takes to serve again after `kill -9` of its leader.

use std::{path::Path, time::Instant};

use anyhow::Context;
use oml_api::{ApiKey, Client, Paging};

use crate::{
    process::{free_address, start, until},
    timing::report,
};

const KILLS: usize = 10;

pub async fn run(program: &Path) -> anyhow::Result<()> {
    let (folder, key, addresses) =
        (tempfile::tempdir()?, ApiKey::generate(None), [free_address()?, free_address()?, free_address()?]);
    let urls = addresses.clone().map(|address| format!("http://{address}"));
    let (operator, peers, client) =
        (format!("{}:{}", key.id(), key.hash()), urls.join(","), Client::new(&urls[0], key.expose())?);
    let node = |at: usize| {
        let dir = folder.path().join(at.to_string()).display().to_string();
        start(
            program,
            &["serve", "--dir", &dir, "--listen", &addresses[at], "--peers", &peers, "--operator", &operator],
        )
    };
    let (mut nodes, mut times, started) = ([node(0)?, node(1)?, node(2)?], Vec::new(), Instant::now());
    for _ in 0..KILLS {
        // A linearizable read, so it needs a leader that has a quorum.
        let serves = async |at: usize| client.at(&urls[at % 3]).cells(&Paging::default()).await.is_ok();
        until("three nodes", async || serves(0).await && serves(1).await && serves(2).await).await?;
        let leader =
            client.control_status().await?.members.into_iter().find(|member| member.leader).context("no leader")?;
        let at = urls.iter().position(|url| *url == leader.url).context("an unknown leader")?;
        let killed = Instant::now();
        nodes[at].kill().await?;
        until("a new leader", async || serves(at + 1).await).await?;
        times.push(killed.elapsed());
        nodes[at] = node(at)?;
    }
    report("from the kill to an answer", times, started.elapsed());
    Ok(())
}
