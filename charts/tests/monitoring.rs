//! The alert rules and the dashboard.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use oml_testkit::until;
use serde_json::Value;

use crate::support::{
    helm::{Helm, NAMESPACE, repository},
    manifest::{list, of_kind, text},
    prometheus::Prometheus,
};

fn alerts(objects: &[Value]) -> Vec<&Value> {
    let groups = of_kind(objects, "PrometheusRule").flat_map(|rules| list(&rules["spec"]["groups"]));
    groups.flat_map(|group| list(&group["rules"])).collect()
}

/// With Grafana's variables filled in.
fn panel_queries(objects: &[Value]) -> Result<Vec<String>> {
    let file = of_kind(objects, "ConfigMap").find_map(|map| map["data"]["oml.json"].as_str());
    let dashboard: Value = serde_json::from_str(file.context("there is no dashboard")?)?;
    let targets = list(&dashboard["panels"]).iter().flat_map(|panel| list(&panel["targets"]));
    Ok(targets.map(|it| text(&it["expr"]).replace("$namespace", NAMESPACE).replace("$__rate_interval", "1m")).collect())
}

/// All the Rust under `folder` that records a metric.
fn recording_source(folder: &Path) -> Result<String> {
    let mut source = String::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() && !path.ends_with("tests") {
            source += &recording_source(&path)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            source.extend(Some(fs::read_to_string(path)?).filter(|file| file.contains("metrics::")));
        }
    }
    Ok(source)
}

#[tokio::test]
async fn every_metric_that_is_asked_for_is_recorded() -> Result<()> {
    let objects = Helm::new().await?.render_all("production", &[]).await?;
    let source = ["api", "cell", "control", "router"].map(|part| recording_source(&repository().join(part)));
    let source = source.into_iter().collect::<Result<String>>()?;
    let mut queries = panel_queries(&objects)?;
    queries.extend(alerts(&objects).iter().map(|alert| text(&alert["expr"]).to_owned()));
    let words = queries.iter().flat_map(|query| query.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let metrics: Vec<_> = words.filter(|word| word.starts_with("oml_")).collect();
    assert!(!metrics.is_empty());
    for metric in metrics {
        let recorded =
            metric.strip_suffix("_bucket").map_or(format!("(\"{metric}\""), |it| format!("histogram!(\"{it}\""));
        assert!(source.contains(&recorded), "{metric}");
    }
    Ok(())
}

#[tokio::test]
async fn every_alert_has_a_severity_and_advice_and_is_in_the_manual() -> Result<()> {
    let objects = Helm::new().await?.render_all("production", &[]).await?;
    let manual = fs::read_to_string(repository().join("docs/kubernetes.md"))?;
    for alert in alerts(&objects) {
        assert!(["warning", "critical"].contains(&text(&alert["labels"]["severity"])), "{alert}");
        assert!(["summary", "description"].iter().all(|key| !text(&alert["annotations"][key]).is_empty()), "{alert}");
        assert!(manual.contains(&format!("`{}`", text(&alert["alert"]))), "{alert}");
    }
    Ok(())
}

#[tokio::test]
async fn prometheus_takes_every_rule_and_query_and_notices_that_nothing_runs() -> Result<()> {
    let objects = Helm::new().await?.render_all("production", &[]).await?;
    let prometheus = Prometheus::start(&objects, &[]).await?;
    for query in panel_queries(&objects)? {
        prometheus.query(&query).await?;
    }
    let raised = until("the rules", async || prometheus.raised().await).await?;
    assert_eq!(
        Vec::from_iter(raised),
        ["OmlControlAbsent", "OmlIndexerAbsent", "OmlLakeStalled", "OmlRouterAbsent", "OmlServerAbsent"]
    );
    Ok(())
}
