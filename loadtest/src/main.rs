//! Seeded, bounded benchmarks on this machine's loopback.

mod corpus;
mod dev;
mod election;
mod lake;
mod moving;
mod process;
mod routing;
mod scenarios;
mod tenant;
mod timing;

use std::path::PathBuf;

use clap::Parser;

use crate::{corpus::Corpus, dev::Dev, tenant::Tenant};

/// Benchmarks Open Memory Lab
#[derive(Parser)]
#[command(name = "oml-loadtest", version)]
enum Scenario {
    /// Recalls and writes by one client, and then by sixteen
    Latency(Load),
    /// Erases all the memories while other requests go on
    Erasure(Load),
    /// Moves the tenant to a second cell while it writes, reviews and recalls
    Move(Load),
    /// Drains the tenant's journal into the lake, and then measures the lag under steady writes
    Lake {
        /// The `oml-lakewriter` program
        program: PathBuf,
        #[command(flatten)]
        load: Load,
    },
    /// Times a router with a map of a million tenants
    Routing {
        /// The `oml-router` program
        program: PathBuf,
    },
    /// Kills the leader of three control nodes, ten times
    Election {
        /// The `oml-control` program
        program: PathBuf,
    },
}

/// A tenant of its own in a running `oml dev`.
#[derive(clap::Args)]
struct Load {
    /// The folder of the `oml dev`
    #[arg(long, env = "OML_DIR")]
    dir: PathBuf,
    /// How many memories to load first
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    memories: u32,
    /// Give them random vectors, and do not wait for the model
    #[arg(long)]
    synthetic: bool,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

impl Load {
    async fn run(&self) -> anyhow::Result<(Dev, Tenant, Corpus)> {
        let dev = Dev::open(&self.dir)?;
        let (tenant, mut corpus) = (Tenant::create(&dev.operator).await?, Corpus::new(self.seed));
        tenant.load(&mut corpus, self.memories as usize, scenarios::SUBJECT, self.synthetic.then_some(&dev)).await?;
        Ok((dev, tenant, corpus))
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Scenario::parse() {
        Scenario::Latency(load) => {
            let (_, tenant, mut corpus) = load.run().await?;
            scenarios::latency(&tenant, &mut corpus).await
        }
        Scenario::Erasure(load) => {
            let (_, tenant, mut corpus) = load.run().await?;
            scenarios::erasure(&tenant, &mut corpus, load.memories.into()).await
        }
        Scenario::Move(load) => {
            let (dev, tenant, _) = load.run().await?;
            moving::run(&dev.operator, &tenant, load.seed).await
        }
        Scenario::Lake { program, load } => {
            let (dev, tenant, _) = load.run().await?;
            lake::run(&dev, &tenant, &program, load.seed).await
        }
        Scenario::Routing { program } => routing::run(&program).await,
        Scenario::Election { program } => election::run(&program).await,
    }
}
