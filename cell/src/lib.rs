//! A cell's processes: the app with its adapters plugged in. The binaries and `oml dev` both start them from here.

mod extractor;
mod indexer;
mod lake;
mod models;
mod server;

use std::sync::Arc;

pub use indexer::Indexer;
pub use lake::{LakeSettings, Outcome, Reconciling, feed_lake};
pub use models::{FetchModel, Model};
use oml_app::ports::Kms;
pub use oml_extract::{ChildArgs as ExtractArgs, child_main as extract};
use oml_kms::RootKeys;
pub use oml_kms::{RootKey, create_key_file, create_signing_key, read_signing_key, rewrap_signing_key};
pub use oml_objects::Place;
pub use oml_postgres::{schema, tables};
pub use server::{Server, ServerSettings};

/// What every process that can decrypt is given.
#[derive(Clone, clap::Args)]
pub struct Storage {
    /// The cell's database, with a login that is a member of this process's role
    #[arg(long, env = "OML_DATABASE_URL", hide_env_values = true)]
    pub database_url: String,
    #[command(flatten)]
    pub roots: Roots,
}

#[derive(Clone, clap::Args)]
pub struct Roots {
    /// The root key: a file, or aws-kms:KEY with a key's id, alias or ARN
    #[arg(long, env = "OML_ROOT_KEY", hide_env_values = true)]
    pub root_key: RootKey,
    /// Earlier root keys, for what has not been wrapped under the new one yet
    #[arg(long, env = "OML_OLD_ROOT_KEYS", hide_env_values = true, value_delimiter = ',')]
    pub old_root_keys: Vec<RootKey>,
}

impl Roots {
    pub fn only(root_key: RootKey) -> Self {
        Self { root_key, old_root_keys: Vec::new() }
    }

    pub async fn open(&self) -> anyhow::Result<Arc<dyn Kms>> {
        Ok(Arc::new(RootKeys::open(&self.root_key, &self.old_root_keys).await?))
    }
}

/// Unlike clap's own parser, it does not print a value that it refuses, which may hold a secret.
#[derive(Clone)]
struct QuietPlace;

impl clap::builder::TypedValueParser for QuietPlace {
    type Value = Place;

    fn parse_ref(
        &self,
        command: &clap::Command,
        option: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<Place, clap::Error> {
        let refuse = |why| {
            command.clone().error(
                clap::error::ErrorKind::InvalidValue,
                format!("--{}: {why}", option.and_then(clap::Arg::get_long).unwrap_or_default()),
            )
        };
        value.to_str().unwrap_or_default().parse().map_err(refuse)
    }
}
