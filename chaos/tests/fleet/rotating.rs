//! The manual's rotation of the secrets that the parts share.

use oml_api::{ApiKey, ClientError, authority::Authority};
use oml_chaos::until;
use serde_json::{Value, json};

#[tokio::test(flavor = "multi_thread")]
async fn tenants_are_served_while_every_shared_secret_changes_and_can_be_moved_afterwards() {
    let (_folder, mut fleet) = crate::start(Vec::new()).await.unwrap();
    let created: Value = fleet.operator.post("/v1/tenants", &json!({"name": "acme", "cell": "cell-1"})).await.unwrap();
    let (old, admin) = (fleet.operator.clone(), fleet.operator.with_token(created["admin_key"].as_str().unwrap()));
    admin.me().await.unwrap();

    let (secret, key) = ("another secret, which is long enough for it", ApiKey::generate(None));
    for process in fleet.processes() {
        process.set("OML_CLUSTER_TOKEN", "another token");
        process.set("OML_CONTROL_SECRET", secret);
        process.set("OML_CONTROL_KEY", &Authority::new(secret).public_key().to_string());
        process.set("OML_CONTROL_OPERATOR", &format!("{}:{}", key.id(), key.hash()));
    }
    // A node with the new secret is not ready until a second has it.
    for node in &mut fleet.control {
        node.stop().await.and(node.start().await).unwrap();
        admin.me().await.unwrap();
    }
    for process in fleet.cells.iter_mut().flat_map(|cell| &mut cell.site.servers).chain(&mut fleet.routers) {
        process.restart().await.unwrap();
        admin.me().await.unwrap();
    }

    let (operator, name, target) = (old.with_token(key.expose()), "acme".parse().unwrap(), "cell-2".parse().unwrap());
    until("a move", async || Ok(operator.move_tenant(&name, &target).await?)).await.unwrap();
    let has_arrived = async || {
        anyhow::ensure!(operator.tenant(&name).await?.cell == target, "it has not moved");
        Ok(admin.me().await?)
    };
    until("the move's end", has_arrived).await.unwrap();
    let refusal = old.tenant(&name).await.unwrap_err();
    assert!(matches!(&refusal, ClientError::Refused(problem) if problem.status == 401), "{refusal:?}");
    fleet.stop().await;
}
