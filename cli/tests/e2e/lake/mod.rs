//! The lake. Most tests drive the lakewriter's rounds themselves, in a deployment of their own.

mod faults;
mod reconciling;
mod tables;

use std::path::{Path, PathBuf};

use futures::TryStreamExt;
use oml_app::{
    lake::{BronzeRow, GoldRow, Lakewriter, Report, Rows, SilverRow},
    ports::Table,
};
use oml_cell::{LakeSettings, Outcome, Place, Reconciling};

use crate::{
    cells::cluster::Site,
    world::{Tenant, world},
};

pub async fn leader(settings: &LakeSettings, token: i64) -> Lakewriter {
    let mut writer = settings.writer().await.unwrap();
    assert!(writer.lake().claim(token).await.unwrap());
    writer
}

pub async fn drain(writer: &mut Lakewriter) {
    writer.survey().await.unwrap();
    while writer.round().await.unwrap() {}
}

/// A tenant's rows, as a new reader finds them.
#[derive(Default)]
pub struct Seen {
    pub bronze: Vec<BronzeRow>,
    pub silver: Vec<SilverRow>,
    pub gold: Vec<GoldRow>,
    pub files: Vec<String>,
}

impl Seen {
    pub async fn of(settings: &LakeSettings, tenant: &Tenant) -> Self {
        let ((_, mut lake), mut seen) = (settings.open().await.unwrap(), Self::default());
        lake.refresh().await.unwrap();
        for file in Table::ALL.iter().flat_map(|table| lake.files(*table, tenant.id.parse().unwrap())) {
            seen.files.push(format!("{}/{}", file.table.as_str(), file.path));
            for rows in lake.read(file).try_collect::<Vec<_>>().await.unwrap() {
                match rows {
                    Rows::Bronze(rows) => seen.bronze.extend(rows),
                    Rows::Silver(rows) => seen.silver.extend(rows),
                    Rows::Gold(rows) => seen.gold.extend(rows),
                }
            }
        }
        seen.bronze.sort_by_key(|row| row.seq);
        seen.silver.sort_by_key(|row| row.seq);
        seen
    }

    pub fn ids(&self) -> Vec<&str> {
        self.silver.iter().map(|row| row.memory_id.as_str()).collect()
    }

    pub fn total(&self, measure: oml_domain::lake::Measure) -> i64 {
        self.gold.iter().map(|row| row.figures[measure]).sum()
    }
}

/// Drains, and checks that bronze has each entry once and that silver has just these memories.
pub async fn assert_level(site: &Site, writer: &mut Lakewriter, tenant: &Tenant, promoted: &[impl AsRef<str>]) -> Seen {
    let journal = tenant.journal().await;
    drain(writer).await;
    let seen = Seen::of(&site.reconciler, tenant).await;
    assert!(seen.bronze.iter().map(|row| row.seq).eq(1..=seen.bronze.len() as i64));
    assert_eq!(Vec::from_iter(seen.bronze.iter().take(journal.len()).map(|row| row.entry().unwrap())), journal);
    assert_eq!(seen.ids(), Vec::from_iter(promoted.iter().map(AsRef::as_ref)));
    let (outcome, reports) = reconcile(&reconciling(&site.reconciler, tenant)).await;
    assert_eq!(outcome, Outcome { right: 1, ..Outcome::default() }, "{reports:?}");
    seen
}

fn reconciling(lake: &LakeSettings, tenant: &Tenant) -> Reconciling {
    Reconciling {
        lake: lake.clone(),
        state_dir: None,
        tenant: tenant.id.parse().ok(),
        repair: None,
        cluster_token: None,
    }
}

async fn reconcile(run: &Reconciling) -> (Outcome, Vec<serde_json::Value>) {
    let mut reports = Vec::new();
    (run.run(|report: &Report| reports.push(serde_json::json!(report))).await.unwrap(), reports)
}

/// Checks the lake that `oml dev` has kept for a tenant meanwhile.
pub async fn check_the_worlds(tenant: &Tenant) {
    tenant.until_lake_is_level().await;
    let lake = LakeSettings {
        database_url: world().login("reconciler"),
        lake: Place::Folder(world().manifest.cells[0].lake.clone()),
    };
    let (outcome, reports) = reconcile(&reconciling(&lake, tenant)).await;
    assert_eq!(outcome, Outcome { right: 1, ..Outcome::default() }, "{reports:?}");
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

async fn ciphertext(site: &Site, id: &str) -> Vec<u8> {
    site.database()
        .await
        .query_one(&format!("select sealed from contents where memory = '{id}'"), &[])
        .await
        .unwrap()
        .get(0)
}

/// The file that has these bytes, and where. Ciphertext is stored as it is.
fn find(site: &Site, bytes: &[u8]) -> Option<(PathBuf, usize)> {
    files_under(crate::cells::cluster::folder(&site.lakewriter.lake)).into_iter().find_map(|path| {
        let at = std::fs::read(&path).unwrap().windows(bytes.len()).position(|window| window == bytes)?;
        Some((path, at))
    })
}
