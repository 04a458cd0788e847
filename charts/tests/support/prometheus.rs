//! A Prometheus with the rendered rules.

use std::{collections::BTreeSet, fs};

use anyhow::{Result, ensure};
use oml_local::Software;
use oml_testkit::{Daemon, Port, command, http};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    helm::NAMESPACE,
    manifest::{has_labels, list, name, of_kind, selects, text},
    node::Node,
};

const PROMETHEUS: Software =
    Software { title: "Prometheus", prefix: "prometheus", packages: &["prometheus >=2.34"], program: "prometheus" };

pub struct Prometheus {
    _daemon: Daemon,
    _folder: TempDir,
    port: Port,
}

/// What the Prometheus Operator makes of the ServiceMonitors, for the pods of `node`.
pub fn scrapes(objects: &[Value], node: &Node) -> Result<Vec<Value>> {
    let mut scrapes = Vec::new();
    for monitor in of_kind(objects, "ServiceMonitor") {
        let (selector, endpoint) = (&monitor["spec"]["selector"], &monitor["spec"]["endpoints"][0]);
        let credentials = &endpoint["authorization"]["credentials"];
        let token = node.data("Secret", text(&credentials["name"]))?.remove(text(&credentials["key"]));
        for service in of_kind(objects, "Service").filter(|service| selects(selector, &service["metadata"]["labels"])) {
            let port = list(&service["spec"]["ports"]).iter().find(|port| port["name"] == endpoint["port"]);
            let pods = node.pods.iter().filter(|pod| has_labels(pod.workload.labels, &service["spec"]["selector"]));
            let targets = pods.filter_map(|pod| {
                let labels = json!({"namespace": NAMESPACE, "pod": pod.name, "container": pod.workload.main()["name"]});
                Some(json!({"targets": [pod.address(&port?["targetPort"]).ok()?], "labels": labels}))
            });
            let targets: Vec<_> = targets.collect();
            scrapes.push(
                json!({"job_name": name(service), "authorization": {"credentials": token}, "static_configs": targets}),
            );
        }
    }
    Ok(scrapes)
}

impl Prometheus {
    /// It does not start with a rule that is not valid.
    pub async fn start(objects: &[Value], scrapes: &[Value]) -> Result<Self> {
        let (folder, port) = (TempDir::new()?, Port::new()?);
        for rules in of_kind(objects, "PrometheusRule") {
            fs::write(folder.path().join(format!("{}.rules", name(rules))), rules["spec"].to_string())?;
        }
        let often = json!({"scrape_interval": "1s", "evaluation_interval": "1s"});
        let config = json!({"global": often, "rule_files": ["*.rules"], "scrape_configs": scrapes});
        fs::write(folder.path().join("prometheus.yml"), config.to_string())?;
        let mut server = command(&PROMETHEUS.programs().await?.join("prometheus"), folder.path());
        server.arg(format!("--web.listen-address={}", port.address));
        let mut daemon = Daemon::start(&mut server, folder.path().join("prometheus.log"))?;
        daemon.answers(http()?.get(format!("{}/-/ready", port.url()))).await?;
        Ok(Self { _daemon: daemon, _folder: folder, port })
    }

    async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value> {
        let request = http()?.get(format!("{}/api/v1/{path}", self.port.url())).query(query);
        let mut answer: Value = request.send().await?.json().await?;
        ensure!(answer["status"] == "success", "{query:?}: {answer}");
        Ok(answer["data"].take())
    }

    pub async fn query(&self, expression: &str) -> Result<Vec<Value>> {
        Ok(list(&self.get("query", &[("query", expression)]).await?["result"]).to_vec())
    }

    /// The alerts whose condition holds now. It fails unless every rule has been evaluated without an error.
    pub async fn raised(&self) -> Result<BTreeSet<String>> {
        let (groups, mut raised) = (self.get("rules", &[]).await?, BTreeSet::new());
        for rule in list(&groups["groups"]).iter().flat_map(|group| list(&group["rules"])) {
            ensure!(rule["health"] == "ok", "{rule}");
            raised.extend((rule["state"] != "inactive").then(|| text(&rule["name"]).to_owned()));
        }
        Ok(raised)
    }
}
