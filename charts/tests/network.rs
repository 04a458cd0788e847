//! Who may call whom, by the NetworkPolicies as they are written.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use crate::support::{
    helm::{Helm, NAMESPACE},
    manifest::{Workload, list, of_kind, selects, workloads},
};

/// Whether the policies of `own` allow a connection with `other` to `port`. `way` is `Ingress` or `Egress`.
fn allows(objects: &[Value], own: Workload, way: &str, other: Workload, port: u64) -> bool {
    let policies = of_kind(objects, "NetworkPolicy").map(|policy| &policy["spec"]);
    let policies = policies.filter(|it| list(&it["policyTypes"]).contains(&way.into()));
    let policies: Vec<_> = policies.filter(|it| selects(&it["podSelector"], own.labels)).collect();
    let (peers, called) = if way == "Ingress" { ("from", own) } else { ("to", other) };
    let is_other = |peer: &Value| {
        peer["ipBlock"].is_null()
            && selects(&peer["namespaceSelector"], &json!({"kubernetes.io/metadata.name": NAMESPACE}))
            && selects(&peer["podSelector"], other.labels)
    };
    let fits = |rule: &Value| {
        let (peers, ports) = (list(&rule[peers]), list(&rule["ports"]));
        (peers.is_empty() || peers.iter().any(is_other))
            && (ports.is_empty() || ports.iter().any(|it| called.port(&it["port"]) == Some(port)))
    };
    policies.is_empty() || policies.iter().flat_map(|it| list(&it[way.to_lowercase()])).any(fits)
}

#[tokio::test]
async fn the_parts_may_make_the_calls_that_they_need_and_no_others() -> Result<()> {
    let between_parts = "control>control:7420 control>server:7431 router>control:7420 router>server:7430 \
                         server>server:7431";
    let on_one_machine = "migrate>postgres:5432 server>postgres:5432 indexer>postgres:5432 lakewriter>postgres:5432 \
                          reconciler>postgres:5432 server>minio:9000 lakewriter>minio:9000 reconciler>minio:9000 \
                          reconciler>server:7431";
    for (profile, further) in [("production", ""), ("local", on_one_machine)] {
        let (objects, mut calls) = (Helm::new().await?.render_all(profile, &[]).await?, BTreeSet::new());
        for (from, to) in workloads(&objects).flat_map(|from| workloads(&objects).map(move |to| (from, to))) {
            for port in list(&to.main()["ports"]).iter().filter_map(|port| port["containerPort"].as_u64()) {
                if allows(&objects, from, "Egress", to, port) && allows(&objects, to, "Ingress", from, port) {
                    calls.insert(format!("{}>{}:{port}", from.component(), to.component()));
                }
            }
        }
        let expected = between_parts.split_whitespace().chain(further.split_whitespace());
        assert_eq!(calls, expected.map(str::to_owned).collect(), "{profile}");
    }
    Ok(())
}

#[tokio::test]
async fn a_strange_pod_reaches_only_the_routers_and_is_reached_by_none() -> Result<()> {
    let stranger = Workload { object: &Value::Null, labels: &json!({"app": "other"}), pod: &Value::Null };
    let (objects, mut open) = (Helm::new().await?.render_all("production", &[]).await?, Vec::new());
    for workload in workloads(&objects) {
        for port in [5432, 7400, 7410, 7420, 7430, 7431] {
            assert!(!allows(&objects, workload, "Egress", stranger, port), "{}", workload.component());
            open.extend(allows(&objects, workload, "Ingress", stranger, port).then_some((workload.component(), port)));
        }
    }
    assert_eq!(open, [("router", 7410)]);
    Ok(())
}
