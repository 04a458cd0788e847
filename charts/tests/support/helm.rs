//! Helm, and the releases that the manual installs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use oml_local::Software;
use oml_testkit::{command, output};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

const HELM: Software =
    Software { title: "Helm", prefix: "helm-4", packages: &["kubernetes-helm 4.*"], program: "helm" };

pub const NAMESPACE: &str = "oml";
pub const PROFILES: [&str; 2] = ["local", "production"];

#[derive(Clone, Copy)]
pub struct Release {
    pub name: &'static str,
    pub chart: &'static str,
}

pub const CONTROL: Release = Release { name: "oml-control", chart: "oml-control" };
pub const ROUTER: Release = Release { name: "oml-router", chart: "oml-router" };
pub const CELL: Release = Release { name: "eu-1", chart: "oml-cell" };
pub const RELEASES: [Release; 3] = [CONTROL, ROUTER, CELL];

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

impl Release {
    pub fn folder(self) -> PathBuf {
        repository().join("charts").join(self.chart)
    }
}

pub struct Helm {
    program: PathBuf,
    home: TempDir,
}

impl Helm {
    pub async fn new() -> Result<Self> {
        Ok(Self { program: HELM.programs().await?.join("helm"), home: TempDir::new()? })
    }

    /// `verb` comes before the chart. Each of `settings` is `PATH=JSON`.
    pub fn command(&self, verb: &[&str], release: Release, profile: &str, settings: &[&str]) -> Command {
        let (mut helm, chart) = (command(&self.program, self.home.path()), release.folder());
        helm.args(verb).arg(&chart).args(["--namespace", NAMESPACE, "--values"]);
        helm.arg(chart.join(format!("values-{profile}.yaml")));
        helm.args(settings.iter().flat_map(|setting| ["--set-json", setting]));
        helm
    }

    pub async fn render(&self, release: Release, profile: &str, settings: &[&str]) -> Result<Vec<Value>> {
        let text = output(&mut self.command(&["template", release.name], release, profile, settings)).await?;
        let mut objects = Vec::new();
        for document in serde_norway::Deserializer::from_str(&text) {
            // By way of YAML's own type, which refuses a key that is there twice.
            objects.push(serde_json::to_value(serde_norway::Value::deserialize(document)?)?);
        }
        objects.retain(|object| !object.is_null());
        Ok(objects)
    }

    /// All three releases, with further settings for the cell.
    pub async fn render_all(&self, profile: &str, of_cell: &[&str]) -> Result<Vec<Value>> {
        let (control, router, cell) = tokio::try_join!(
            self.render(CONTROL, profile, &[]),
            self.render(ROUTER, profile, &[]),
            self.render(CELL, profile, of_cell)
        )?;
        Ok([control, router, cell].concat())
    }
}
