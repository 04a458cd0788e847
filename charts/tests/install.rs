//! `helm install --wait` and `helm upgrade --wait`, in a namespace that admits only restricted pods.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use oml_testkit::{output, until};
use serde_json::{Value, json};

use crate::support::{
    helm::{CELL, CONTROL, Helm, NAMESPACE, ROUTER, Release},
    kubernetes::Kubernetes,
    manifest::{COMPONENT, name, text},
};

const PODS: &str = "/api/v1/namespaces/oml/pods";

struct Cluster {
    api: Kubernetes,
    helm: Helm,
    profile: &'static str,
}

impl Cluster {
    async fn start(profile: &'static str) -> Result<Self> {
        let api = Kubernetes::start().await?;
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        api.create("/api/v1/namespaces", &json!({"metadata": {"name": NAMESPACE, "labels": labels}})).await?;
        Ok(Self { api, helm: Helm::new().await?, profile })
    }

    /// Installs or upgrades. Gives the components whose pods started, in that order.
    async fn deploy(&self, release: Release, settings: &[&str]) -> Result<Vec<String>> {
        let verb = ["upgrade", "--install", "--wait", "--wait-for-jobs", "--timeout=2m", release.name];
        let (mut helm, mut started) = (self.helm.command(&verb, release, self.profile, settings), Vec::new());
        let kubelet = async {
            loop {
                if let Err(error) = self.report_on_pods(release, &mut started).await {
                    return error;
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            deployed = output(helm.env("KUBECONFIG", self.api.kubeconfig())) => deployed?,
            error = kubelet => return Err(error),
        };
        Ok(started)
    }

    /// Says of each new pod that it is ready or has succeeded, once what its process needs is there.
    async fn report_on_pods(&self, release: Release, started: &mut Vec<String>) -> Result<()> {
        let pods = self.api.list(&format!("{PODS}?labelSelector=app.kubernetes.io/instance={}", release.name)).await?;
        let component = |pod: &Value| text(&pod["metadata"]["labels"][COMPONENT]).to_owned();
        let has_database = self.profile == "production"
            || pods.iter().any(|pod| component(pod) == "postgres" && pod["status"]["phase"] == "Running");
        for pod in pods.iter().filter(|pod| pod["status"]["phase"] == "Pending") {
            // Long ago, so that minReadySeconds has passed.
            let ready = json!([{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]);
            let status = match component(pod).as_str() {
                "migrate" if has_database => json!({"phase": "Succeeded"}),
                "migrate" => continue,
                "server" | "indexer" | "lakewriter" if !started.iter().any(|it| it == "migrate") => continue,
                _ => json!({"phase": "Running", "conditions": ready}),
            };
            // Its controller may have replaced it meanwhile.
            let status = json!({"metadata": {"uid": pod["metadata"]["uid"]}, "status": status});
            if self.api.patch(&format!("{PODS}/{}/status", name(pod)), &status).await.is_ok() {
                started.push(component(pod));
            }
        }
        Ok(())
    }

    async fn passwords(&self) -> Result<Vec<Value>> {
        let secrets = self.api.list("/api/v1/namespaces/oml/secrets?fieldSelector=type=Opaque").await?;
        Ok(secrets.into_iter().map(|mut secret| secret["data"].take()).collect())
    }

    /// Nothing starts the CronJob's pod, so it is offered for admission here.
    async fn offer_reconciler(&self, change: impl FnOnce(&mut Value)) -> Result<Value> {
        let jobs = self.api.list("/apis/batch/v1/namespaces/oml/cronjobs").await?;
        let mut spec = jobs[0]["spec"]["jobTemplate"]["spec"]["template"]["spec"].clone();
        change(&mut spec);
        self.api.create(&format!("{PODS}?dryRun=All"), &json!({"metadata": {"name": "offered"}, "spec": spec})).await
    }
}

fn distinct(started: &[String]) -> Vec<&str> {
    started.iter().map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect()
}

#[tokio::test]
async fn a_cell_with_its_own_database_installs_and_keeps_its_passwords_through_an_upgrade() -> Result<()> {
    let cluster = Cluster::start("local").await?;
    let (control, router, cell) =
        tokio::try_join!(cluster.deploy(CONTROL, &[]), cluster.deploy(ROUTER, &[]), cluster.deploy(CELL, &[]))?;
    assert_eq!([control, router].concat(), ["control", "router"]);
    assert_eq!(distinct(&cell), ["indexer", "lakewriter", "migrate", "minio", "postgres", "server"]);
    let passwords = cluster.passwords().await?;
    assert_eq!(passwords.len(), 6);

    let restarted = cluster.deploy(CELL, &[r#"log="debug""#]).await?;
    assert_eq!(distinct(&restarted), ["indexer", "lakewriter", "migrate", "server"]);
    assert_eq!(cluster.passwords().await?, passwords);
    Ok(())
}

#[tokio::test]
async fn production_installs_and_upgrades_with_the_migration_first() -> Result<()> {
    let cluster = Cluster::start("production").await?;
    let monitoring = "monitoring.coreos.com";
    for (group, kind) in
        [(monitoring, "ServiceMonitor"), (monitoring, "PrometheusRule"), ("cert-manager.io", "Certificate")]
    {
        cluster.api.define(group, kind).await?;
        let path = format!("/apis/{group}/v1/{}s", kind.to_lowercase());
        until(kind, async || cluster.api.list(&path).await).await?;
    }

    // The upgrade also turns on what the values files leave off, so that the API server judges that too.
    let shared = [
        r#"image.tag="next""#,
        r#"tracing.endpoint="http://collector:4318""#,
        r#"networkPolicy.remoteCidrs=["10.1.0.0/16"]"#,
        r#"tolerations=[{"key": "oml", "operator": "Exists"}]"#,
        r#"podLabels={"team": "memory"}"#,
    ];
    let upgrade = [
        r#"nodeServices=[{"type": "LoadBalancer", "loadBalancerSourceRanges": ["10.1.0.0/16"]}]"#,
        r#"networkPolicy.clients=[{"ipBlock": {"cidr": "10.2.0.0/16"}}]"#,
        r#"reconciler.existingClaim="folds""#,
    ];
    for [of_control, of_router, of_cell] in
        [[const { Vec::new() }; 3], upgrade.map(|own| [&shared[..], &[own]].concat())]
    {
        let (control, router, cell) = tokio::try_join!(
            cluster.deploy(CONTROL, &of_control),
            cluster.deploy(ROUTER, &of_router),
            cluster.deploy(CELL, &of_cell)
        )?;
        assert_eq!([control, router], [["control"; 3], ["router"; 3]]);
        assert_eq!((cell[0].as_str(), distinct(&cell[1..])), ("migrate", vec!["indexer", "lakewriter", "server"]));
        cluster.offer_reconciler(|_| {}).await?;
    }

    let as_root = cluster.offer_reconciler(|pod| pod["securityContext"] = json!({"runAsUser": 0})).await;
    assert!(as_root.unwrap_err().to_string().contains("violates PodSecurity"));
    Ok(())
}
