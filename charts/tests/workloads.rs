//! What must hold for every workload that the charts render.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Value, json};

use crate::support::{
    helm::{CELL, Helm, PROFILES, repository},
    manifest::{Workload, list, name, of_kind, selects, text, workloads},
    node::MODELS,
};

#[tokio::test]
async fn every_pod_is_confined_and_bounded_and_has_an_account_of_its_own() -> Result<()> {
    for (profile, count) in PROFILES.into_iter().zip([9, 7]) {
        let (objects, mut accounts) = (Helm::new().await?.render_all(profile, &[]).await?, BTreeSet::new());
        for workload in workloads(&objects) {
            let (pod, which) = (workload.pod, workload.component());
            assert_eq!(pod["securityContext"]["runAsNonRoot"], true, "{which}");
            assert!(pod["securityContext"]["runAsUser"].as_u64() > Some(0), "{which}");
            assert_eq!([&pod["automountServiceAccountToken"], &pod["enableServiceLinks"]], [false, false], "{which}");
            for container in workload.containers() {
                assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true, "{which}");
                assert_eq!(container["securityContext"]["capabilities"], json!({"drop": ["ALL"]}), "{which}");
                for amount in ["/requests/cpu", "/requests/memory", "/limits/cpu", "/limits/memory"] {
                    assert!(container["resources"].pointer(amount).is_some(), "{which} has no {amount}");
                }
            }
            accounts.insert(text(&pod["serviceAccountName"]));
        }
        assert_eq!((workloads(&objects).count(), accounts.len()), (count, count));
        assert_eq!(accounts, of_kind(&objects, "ServiceAccount").map(name).collect());
    }
    Ok(())
}

#[tokio::test]
async fn every_service_is_probed_spread_budgeted_and_given_time_to_drain() -> Result<()> {
    for profile in PROFILES {
        let objects = Helm::new().await?.render_all(profile, &[]).await?;
        for workload in workloads(&objects).filter(|workload| !workload.is_job()) {
            let (pod, which) = (workload.pod, workload.component());
            for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
                assert!(workload.main()[probe].is_object(), "{which} has no {probe}");
            }
            if workload.is_store() {
                continue;
            }
            let covers = |selector: &Value| selects(selector, workload.labels);
            let budgets = of_kind(&objects, "PodDisruptionBudget").filter(|it| covers(&it["spec"]["selector"]));
            assert_eq!(budgets.map(|it| &it["spec"]["maxUnavailable"]).collect::<Vec<_>>(), [1], "{which}");
            let spread = list(&pod["topologySpreadConstraints"]).iter().filter(|it| covers(&it["labelSelector"]));
            let over: Vec<_> = spread.map(|it| text(&it["topologyKey"])).collect();
            assert_eq!(over, ["kubernetes.io/hostname", "topology.kubernetes.io/zone"], "{which}");
            let drain: u64 = workload.setting("OML_DRAIN_SECONDS").unwrap_or("0").parse()?;
            assert!(pod["terminationGracePeriodSeconds"].as_u64() > Some(drain + 21), "{which}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn control_nodes_start_together_and_find_each_other_before_they_are_ready() -> Result<()> {
    let objects = Helm::new().await?.render_all("production", &[]).await?;
    let nodes = &workloads(&objects).find(|workload| workload.component() == "control").unwrap().object["spec"];
    let service = &of_kind(&objects, "Service").find(|service| nodes["serviceName"] == name(service)).unwrap()["spec"];
    assert_eq!([&nodes["podManagementPolicy"], &service["clusterIP"]], ["Parallel", "None"]);
    assert_eq!(service["publishNotReadyAddresses"], true);
    Ok(())
}

/// Each Secret, or key of one, with the components that get it.
fn holders(objects: &[Value]) -> Value {
    let mut holders = BTreeMap::<String, BTreeSet<&str>>::new();
    for workload in workloads(objects) {
        let variables = workload.containers().flat_map(|container| list(&container["env"]));
        let keys = variables.filter_map(|variable| variable.pointer("/valueFrom/secretKeyRef"));
        let keys = keys.map(|from| format!("{}/{}", text(&from["name"]), text(&from["key"])));
        let mounted = list(&workload.pod["volumes"]).iter().filter_map(|it| it["secret"]["secretName"].as_str());
        for secret in keys.chain(mounted.map(str::to_owned)) {
            holders.entry(secret).or_default().insert(workload.component());
        }
    }
    json!(holders)
}

#[tokio::test]
async fn each_secret_reaches_only_those_who_need_it() -> Result<()> {
    let with_files = [r#"rootKey.kms="""#, r#"oldRootKeys=[{"existingSecret": "old-root-key"}]"#];
    let objects = Helm::new().await?.render_all("production", &with_files).await?;
    let mut expected = json!({
        "oml-cluster/OML_CLUSTER_TOKEN": ["control", "router", "server"],
        "oml-cluster/OML_CONTROL_KEY": ["router", "server"],
        "oml-control/OML_CONTROL_SECRET": ["control"],
        "oml-control/OML_CONTROL_OPERATOR": ["control"],
        "oml-metrics/OML_METRICS_TOKEN": ["control", "indexer", "lakewriter", "router", "server"],
        "oml-control-tls": ["control"],
        "oml-router-tls": ["router"],
        "eu-1-tls": ["server"],
        "eu-1-signing-key": ["server"],
        "eu-1-root-key": ["indexer", "server"],
        "old-root-key": ["indexer", "server"],
        "eu-1-migrate/OML_DATABASE_URL": ["migrate"],
    });
    for own in ["server", "indexer", "lakewriter", "reconciler"] {
        expected[format!("eu-1-{own}/OML_DATABASE_URL")] = json!(BTreeSet::from([own, "migrate"]));
        expected[format!("eu-1-{own}/AWS_ACCESS_KEY_ID")] = json!([own]);
        expected[format!("eu-1-{own}/AWS_SECRET_ACCESS_KEY")] = json!([own]);
    }
    assert_eq!(holders(&objects), expected);
    assert_eq!(of_kind(&objects, "Secret").count(), 0, "a secret would be in Helm's record of the release");
    Ok(())
}

#[tokio::test]
async fn only_servers_and_indexers_are_told_of_root_keys_and_of_the_embedder() -> Result<()> {
    let settings = [
        r#"oldRootKeys=[{"kms": "alias/old"}, {"existingSecret": "older"}]"#,
        r#"embedder={"url": "https://models.example.com/v1", "model": "small"}"#,
    ];
    let objects = Helm::new().await?.render(CELL, "production", &settings).await?;
    for workload in workloads(&objects) {
        let decrypts = ["server", "indexer"].contains(&workload.component());
        assert_eq!(workload.setting("OML_ROOT_KEY").is_some(), decrypts);
        let old = "aws-kms:alias/old,/etc/oml/old-root-key-1/root.key";
        assert_eq!(workload.setting("OML_OLD_ROOT_KEYS"), decrypts.then_some(old));
        assert_eq!(workload.setting("OML_EMBEDDER_MODEL"), decrypts.then_some("small"));
    }
    Ok(())
}

#[tokio::test]
async fn the_image_has_the_programs_and_models_that_the_pods_name() -> Result<()> {
    let dockerfile = std::fs::read_to_string(repository().join("Dockerfile"))?;
    let installed = dockerfile.lines().find(|line| line.contains("install -D")).unwrap();
    let objects = Helm::new().await?.render_all("production", &[]).await?;
    for workload @ Workload { pod, .. } in workloads(&objects) {
        let program = text(&workload.main()["command"][0]);
        assert!(installed.split_whitespace().any(|word| word == program), "{program}");
        assert!(dockerfile.contains(&format!("USER {0}:{0}", pod["securityContext"]["runAsUser"])));
        assert!(text(&workload.main()["image"]).ends_with(concat!(":", env!("CARGO_PKG_VERSION"))));
    }
    assert!(dockerfile.contains(&format!("/out/models {MODELS}\n")));
    Ok(())
}
