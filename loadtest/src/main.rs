//! Seeded, bounded benchmarks on this machine's loopback.

mod corpus;
mod dev;
mod election;
mod lake;
mod moving;
mod neighbours;
mod process;
mod routing;
mod scale;
mod scenarios;
mod server;
mod tenant;
mod timing;
mod wide;

use std::path::PathBuf;

use clap::Parser;
use oml_api::memories::NewMemory;

use crate::{corpus::Corpus, dev::Dev, tenant::Tenant};

/// Benchmarks Open Memory Lab
#[derive(Parser)]
#[command(name = "oml-loadtest", version)]
struct Args {
    #[command(subcommand)]
    scenario: Scenario,
    /// Also write the figures to this file
    #[arg(long, global = true, value_name = "FILE")]
    json: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Scenario {
    /// Recalls and writes by one client, and then by sixteen
    Latency(Load),
    /// Recall's time and exactness at a tenth of the memories and at all of them
    Scale(Load),
    /// Recalls pinned to subjects with 15 memories each, among few memories and among all; vectors are random
    Subjects(Load),
    /// A small tenant alone, beside a bulk load, beside a flood, and as one of many
    Neighbours {
        #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=10_000))]
        tenants: u64,
        #[command(flatten)]
        load: Load,
    },
    /// Serves from a queue of 100 and of all the memories, and then approves them all
    Review(Load),
    /// Recalls, writes and reviews together, on a server of its own
    Mixed {
        /// The `oml-server` program
        program: PathBuf,
        /// The folder with its embedding model
        #[arg(long, env = "OML_MODEL_DIR")]
        model_dir: PathBuf,
        #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u16).range(1..=3600))]
        seconds: u16,
        #[command(flatten)]
        load: Load,
    },
    /// Every other feature, through HTTP, MCP and the command line
    Wide {
        /// The `oml` program
        program: PathBuf,
        #[command(flatten)]
        load: Load,
    },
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
    fn start(&self) -> anyhow::Result<(Dev, Corpus, usize)> {
        Ok((Dev::open(&self.dir)?, Corpus::new(self.seed), self.memories as usize))
    }

    /// A tenant whose memories are about one subject.
    async fn tenant(&self, dev: &Dev, corpus: &mut Corpus) -> anyhow::Result<Tenant> {
        let (tenant, subject) = (Tenant::create(&dev.operator).await?, || Some(scenarios::SUBJECT.to_owned()));
        let claims = corpus.claims(self.memories as usize).map(|claim| NewMemory { subject: subject(), ..claim });
        tenant.load(claims, self.synthetic.then_some(dev)).await.map(|_| tenant)
    }
}

impl Scenario {
    async fn run(&self) -> anyhow::Result<()> {
        use Scenario::*;
        let load = match self {
            Routing { program } => return routing::run(program).await,
            Election { program } => return election::run(program).await,
            Latency(load) | Scale(load) | Subjects(load) | Review(load) | Erasure(load) | Move(load) => load,
            Neighbours { load, .. } | Mixed { load, .. } | Wide { load, .. } | Lake { load, .. } => load,
        };
        let ((dev, mut corpus, memories), seed) = (load.start()?, load.seed);
        let (dev, corpus) = (&dev, &mut corpus);
        match self {
            Latency(_) => scenarios::latency(&load.tenant(dev, corpus).await?, corpus).await,
            Scale(_) => scale::one_scope(dev, corpus, memories.max(1000), load.synthetic).await,
            Subjects(_) => scale::subjects(dev, corpus, memories.max(1000)).await,
            Neighbours { tenants, .. } => neighbours::run(dev, seed, *tenants).await,
            Review(_) => scenarios::review(&Tenant::create(&dev.operator).await?, corpus, memories).await,
            Mixed { program, model_dir, seconds, .. } => {
                let server = server::take_over(dev, &load.dir, program, model_dir).await?;
                scenarios::mixed(&load.tenant(dev, corpus).await?, seed, (*seconds).into()).await?;
                process::report_peak_memory("memory of the server, at its peak", &server)
            }
            Wide { program, .. } => wide::run(dev, &program.canonicalize()?, corpus).await,
            Erasure(_) => scenarios::erasure(&load.tenant(dev, corpus).await?, corpus, load.memories.into()).await,
            Move(_) => moving::run(&dev.operator, &load.tenant(dev, corpus).await?, seed).await,
            Lake { program, .. } => lake::run(dev, &load.tenant(dev, corpus).await?, program, seed).await,
            Routing { .. } | Election { .. } => Ok(()),
        }?;
        dev.report_use().await
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Args { scenario, json } = Args::parse();
    scenario.run().await?;
    Ok(json.map_or(Ok(()), |path| std::fs::write(path, format!("{:#}\n", timing::all_figures())))?)
}
