//! Sequences that few seeds reach.

use serde_json::json;

use crate::world::{text, world};

#[tokio::test]
async fn a_restored_version_does_not_overtake_its_own_correction() {
    let tenant = world().tenant().await;
    let old = tenant.publish("The gate opens at nine.", json!({"key": "gate"})).await;
    let new = tenant.writer.remember("The gate opens at ten.", json!({"key": "gate"})).await;
    tenant.admin.post(&format!("/v1/memories/{old}/demote"), json!({"reason": "Doubted."})).await;
    let restore = tenant.admin.post(&format!("/v1/memories/{old}/restore"), json!({"reason": "Confirmed."})).await;
    tenant.dreamer.post(&format!("/v1/proposals/{}/ratify", text(&restore["id"])), json!({})).await;

    let serves = tenant.dreamer.serves().await;
    for id in [old, new] {
        let serve = serves.iter().find(|serve| serve["memory"]["id"] == id).unwrap();
        assert_eq!(tenant.dreamer.try_judge(serve, "approve", None).await.1["state"], "promoted");
        assert_eq!(tenant.reader.recall("gate", json!({"mode": "lexical"})).await, [id]);
    }
}

#[tokio::test]
async fn a_barred_claim_does_not_hide_those_that_were_held_again_with_it() {
    let tenant = world().tenant().await;
    tenant.admin.post("/v1/workareas/main/policy", json!({"self_sign": true})).await;
    let source = tenant.dreamer.remember("By the reviewer.", json!({})).await;
    tenant.writer.remember("Barred by its source.", json!({"derives_from": [source]})).await;
    let open = tenant.writer.remember("Open to the reviewer.", json!({})).await;
    let commit = tenant.dreamer.post("/v1/workareas/main/transitions", json!({"to": "committed"})).await;
    tenant.admin.post(&format!("/v1/proposals/{}/ratify", text(&commit["id"])), json!({})).await;

    let serves = tenant.dreamer.post("/v1/reviews/next", json!({"limit": 1})).await;
    assert_eq!(serves["items"][0]["memory"]["id"], open);
}
