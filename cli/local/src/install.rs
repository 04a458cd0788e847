//! Installs programs from conda-forge.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use rattler::install::{Installer, LinkOptions, Reporter, Transaction};
use rattler::package_cache::PackageCache;
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, PrefixRecord, RepoDataRecord, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};

use crate::cache;
use crate::postgres::account::{is_root, walk};
use crate::progress::{self, Progress};

const CHANNEL: &str = "conda-forge";
/// A prefix has its own path compiled in and cannot be moved into place, so a marker says that it is whole.
const MARKER: &str = ".complete";
/// Root's own cache is closed to the user that the server then runs as.
const ROOT_CACHE: &str = "/var/cache/oml";

/// Programs that are installed together.
pub struct Software {
    pub title: &'static str,
    /// The folder in the cache.
    pub prefix: &'static str,
    /// The solver takes the newest versions that these allow.
    pub packages: &'static [&'static str],
    /// One of the programs, whose absence shows that the folder has been cleaned out.
    pub program: &'static str,
}

impl Software {
    /// The folder of its programs, installed on first use.
    pub async fn programs(&self) -> Result<PathBuf> {
        let prefix =
            async { installed(self, &if is_root() { PathBuf::from(ROOT_CACHE) } else { cache::folder()? }).await };
        Ok(prefix.await.with_context(|| format!("cannot install {} from {CHANNEL}", self.title))?.join("bin"))
    }
}

async fn installed(&Software { title, prefix, packages, program }: &Software, cache: &Path) -> Result<PathBuf> {
    let prefix = cache.join(prefix);
    let whole = || prefix.join(MARKER).exists() && prefix.join("bin").join(program).exists();
    if whole() {
        return Ok(prefix);
    }
    fs::create_dir_all(cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let _lock = cache::lock(&prefix.with_extension("lock"), title).await?;
    if whole() {
        return Ok(prefix);
    }

    // Downloads outlive a failed attempt, so that the next one goes on from there.
    let downloads = prefix.with_extension("downloads");
    let client = cache::client()?;
    progress::say(&format!("Looking up {title} in {CHANNEL}"));
    let packages = solve(packages, &client, &downloads).await?;
    let listing: String = packages.iter().map(|package| format!("{}\n", package.package_record)).collect();
    cache::clear(&prefix)?;
    Installer::new()
        .with_download_client(client)
        .with_package_cache(PackageCache::new(downloads.join("packages")))
        .with_link_options(LinkOptions { allow_hard_links: Some(false), ..LinkOptions::default() })
        .with_reporter(Downloads::of(title, &packages))
        .install(&prefix, packages)
        .await?;
    if is_root() {
        open_to_all(cache)?;
        walk(&prefix, &open_to_all)?;
    }
    cache::clear(&downloads)?;
    fs::write(prefix.join(MARKER), listing)?;
    progress::say(&format!("Installed {title} in {}", prefix.display()));
    Ok(prefix)
}

/// The packages to install on this machine, with all that they depend on.
async fn solve(packages: &[&str], client: &reqwest::Client, downloads: &Path) -> Result<Vec<RepoDataRecord>> {
    let platform = Subdir::current().context("the channel has no packages for this kind of machine")?;
    let channel = Channel::from_str(CHANNEL, &ChannelConfig::default_with_root_dir(downloads.to_owned()))?;
    let specs = packages.iter().map(|spec| MatchSpec::from_str(spec, ParseStrictness::Lenient));
    let specs = specs.collect::<Result<Vec<_>, _>>()?;
    let gateway = Gateway::builder().with_client(client.clone()).with_cache_dir(downloads.join("index")).finish();
    let query = gateway.query([channel], [platform, Subdir::NoArch], specs.clone()).recursive(true);
    let available = query.execute().await.context("cannot read the channel's index")?.repodata;

    tokio::task::spawn_blocking(move || {
        let machine = VirtualPackage::detect(&VirtualPackageOverrides::default(), None)?;
        let virtual_packages = machine.into_iter().map(Into::into).collect();
        let task = SolverTask { specs, virtual_packages, ..SolverTask::from_iter(&available) };
        Ok(resolvo::Solver.solve(task).context("no set of packages suits this machine")?.records)
    })
    .await?
}

/// Undoes a strict umask, as `chmod a+rX` does.
fn open_to_all(path: &Path) -> std::io::Result<()> {
    let found = path.symlink_metadata()?;
    if found.is_symlink() {
        return Ok(());
    }
    let mode = found.permissions().mode();
    fs::set_permissions(path, Permissions::from_mode(mode | if mode & 0o100 == 0 { 0o444 } else { 0o555 }))
}

/// Sums the downloads of all packages into one figure.
struct Downloads {
    progress: Progress,
    /// By the installer's number for each package.
    received: Vec<AtomicU64>,
}

impl Downloads {
    fn of(title: &'static str, packages: &[RepoDataRecord]) -> Self {
        let total = packages.iter().filter_map(|package| package.package_record.size).sum();
        let progress = Progress::start(title, total);
        Self { progress, received: packages.iter().map(|_| AtomicU64::new(0)).collect() }
    }
}

impl Reporter for Downloads {
    fn on_populate_cache_start(&self, operation: usize, _: &RepoDataRecord) -> usize {
        operation
    }

    fn on_download_start(&self, operation: usize) -> usize {
        operation
    }

    fn on_download_progress(&self, operation: usize, bytes: u64, _: Option<u64>) {
        if let Some(received) = self.received.get(operation) {
            received.store(bytes, Ordering::Relaxed);
        }
        self.progress.reach(self.received.iter().map(|bytes| bytes.load(Ordering::Relaxed)).sum());
    }

    // The other steps are too quick to show.
    fn on_transaction_start(&self, _: &Transaction<PrefixRecord, RepoDataRecord>) {}
    fn on_transaction_operation_start(&self, _: usize) {}
    fn on_validate_start(&self, operation: usize) -> usize {
        operation
    }
    fn on_validate_complete(&self, _: usize) {}
    fn on_download_completed(&self, _: usize) {}
    fn on_populate_cache_complete(&self, _: usize) {}
    fn on_unlink_start(&self, operation: usize, _: &PrefixRecord) -> usize {
        operation
    }
    fn on_unlink_complete(&self, _: usize) {}
    fn on_link_start(&self, operation: usize, _: &RepoDataRecord) -> usize {
        operation
    }
    fn on_link_complete(&self, _: usize) {}
    fn on_transaction_operation_complete(&self, _: usize) {}
    fn on_transaction_complete(&self) {}
    fn on_post_link_start(&self, _: &str, _: &str) -> usize {
        0
    }
    fn on_post_link_complete(&self, _: usize, _: bool) {}
    fn on_pre_unlink_start(&self, _: &str, _: &str) -> usize {
        0
    }
    fn on_pre_unlink_complete(&self, _: usize, _: bool) {}
}
