//! Seeded, bounded benchmarks against a deployment on this machine. Each makes a tenant of its own.

mod corpus;
mod scenarios;
mod tenant;
mod timing;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Parser;
use oml_api::Client;
use serde_json::Value;
use url::{Host, Url};

use crate::{corpus::Corpus, tenant::Tenant};

/// Benchmarks a running `oml dev`
#[derive(Parser)]
#[command(name = "oml-loadtest", version)]
struct Args {
    scenario: Scenario,
    /// The folder of the `oml dev`
    #[arg(long, env = "OML_DIR")]
    dir: PathBuf,
    /// How many memories to load first
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    memories: u32,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Scenario {
    /// Recalls and writes by one client, and then by sixteen
    Latency,
    /// Erases all the memories while other requests go on
    Erasure,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Args { scenario, dir, memories, seed } = Args::parse();
    let manifest: Value =
        serde_json::from_slice(&std::fs::read(dir.join("dev.json")).context("is `oml dev` running in that folder?")?)?;
    let (url, key) =
        manifest["url"].as_str().zip(manifest["keys"]["operator"].as_str()).context("dev.json has no URL or key")?;
    let is_loopback = match Url::parse(url)?.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => false,
    };
    ensure!(is_loopback, "load goes only to a loopback address, not to {url}");

    let (tenant, mut corpus) = (Tenant::create(&Client::new(url, key)?).await?, Corpus::new(seed));
    tenant.load(&mut corpus, memories as usize, scenarios::SUBJECT).await?;
    match scenario {
        Scenario::Latency => scenarios::latency(&tenant, &mut corpus).await,
        Scenario::Erasure => scenarios::erasure(&tenant, &mut corpus, memories.into()).await,
    }
}
