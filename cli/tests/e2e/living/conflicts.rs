//! Conflicts are shown, settled and reverted.

use serde_json::{Value, json};

use crate::world::{Tenant, ids, list, text, with, world};

async fn conflicting() -> (Tenant, String, String) {
    let tenant = world().tenant().await;
    let old = tenant.publish("The gateway listens on port 8443.", json!({"key": "port", "tags": ["a"]})).await;
    let new = tenant.publish("The gateway listens on port 9443.", json!({"tags": ["b"]})).await;
    (tenant, old, new)
}

async fn open(tenant: &Tenant) -> Vec<Value> {
    let conflicts = tenant.reader.get("/v1/conflicts").await;
    list(&conflicts["items"]).iter().map(|one| json!([one["likeness"], one["new"]["id"], one["old"]["id"]])).collect()
}

#[tokio::test]
async fn a_serve_marks_what_a_claim_contradicts_or_repeats() {
    let tenant = world().tenant().await;
    let known = tenant.publish("The gateway listens on port 8443.", json!({"valid_until": "2999-01-01"})).await;
    let rule = tenant.publish("Always deploy on Friday.", json!({"kind": "steering"})).await;
    for (claim, fields, nearest, likeness) in [
        ("The gateway listens on port 9443.", json!({}), &known, json!("contradiction")),
        ("On port 8443 the gateway listens", json!({}), &known, json!("duplicate")),
        ("Never deploy on Friday.", json!({"kind": "steering"}), &rule, json!("contradiction")),
        ("The gateway is new.", json!({}), &known, Value::Null),
        ("The gateway listens on port 1.", json!({"valid_from": "2999-01-01"}), &known, Value::Null),
        ("The gateway listens on port 2.", json!({"supersedes": known}), &known, Value::Null),
        ("The gateway listens on port 3.", json!({"subject": "u1"}), &known, Value::Null),
    ] {
        tenant.writer.remember(claim, fields).await;
        let similar = &tenant.dreamer.serves().await[0]["similar"][0];
        assert_eq!((text(&similar["id"]), &similar["likeness"]), (nearest.as_str(), &likeness), "{claim}");
    }
}

#[tokio::test]
async fn hits_are_marked_until_a_reviewer_keeps_both() {
    let (tenant, old, new) = conflicting().await;
    let marks = async || {
        let hits = tenant.reader.search("gateway", json!({"filter": {"tags": ["a"]}})).await;
        json!([hits["hits"][0]["conflicts"], hits["hits"][0]["disputed"]])
    };
    let dispute = tenant.writer.act(&old, "dispute").await;
    assert_eq!((marks().await, open(&tenant).await), (json!([[new], true]), vec![json!(["contradiction", new, old])]));

    let (between, author) = (json!({"between": [old, new]}), tenant.admin.issue("dreamer", "writer-1", "root").await);
    let both = with(between.clone(), json!({"resolution": "keep_both", "reason": "Two gateways."}));
    assert_eq!(author.refused("/v1/conflicts/settle", both.clone()).await, "not_independent");
    tenant.dreamer.post("/v1/conflicts/settle", both).await;
    tenant.dreamer.post(&format!("/v1/proposals/{}/decline", text(&dispute["id"])), json!({})).await;
    assert_eq!((marks().await, open(&tenant).await), (json!([null, null]), vec![]));
    assert_eq!(list(&tenant.reader.memory(&new).await["history"]).last().unwrap()["reason"], "Two gateways.");

    tenant.dreamer.post("/v1/conflicts/revert", between.clone()).await;
    assert_eq!(open(&tenant).await.len(), 1);
    assert_eq!(tenant.dreamer.refused("/v1/conflicts/revert", between).await, "wrong_state");
}

#[tokio::test]
async fn what_a_settlement_demoted_comes_back_only_through_review() {
    for resolution in ["keep_new", "keep_old"] {
        let (tenant, old, new) = conflicting().await;
        tenant.dreamer.post("/v1/conflicts/settle", json!({"between": [new, old], "resolution": resolution})).await;
        tenant.dreamer.post("/v1/conflicts/revert", json!({"between": [old, new]})).await;
        assert_eq!(
            tenant.reader.recall("gateway", json!({})).await,
            [if resolution == "keep_new" { new } else { old }]
        );
        assert_eq!((tenant.dreamer.approve_all().await, open(&tenant).await.len()), (1, 1));
    }
}

#[tokio::test]
async fn a_merge_replaces_both_once_a_third_has_approved_it() {
    let (tenant, old, new) = conflicting().await;
    let merge = json!({"between": [new, old], "resolution": "merge", "text": "The gateway listens on 8443 and 9443."});
    let first = tenant.dreamer.post("/v1/conflicts/settle", merge.clone()).await["merged"]["id"].clone();
    tenant.dreamer.post("/v1/conflicts/revert", json!({"between": [new, old]})).await;
    assert_eq!(tenant.dreamer.memory(text(&first)).await["state"], "rejected");

    let merged = tenant.dreamer.post("/v1/conflicts/settle", merge).await["merged"]["id"].clone();
    assert_eq!((tenant.dreamer.approve_all().await, open(&tenant).await.len()), (0, 1));
    tenant.admin.issue("dreamer", "dreamer-2", "root").await.approve_all().await;
    let hits = &tenant.reader.search("gateway", json!({})).await["hits"];
    assert_eq!(json!([ids(hits), hits[0]["key"], hits[0]["tags"]]), json!([[merged], "port", ["a", "b"]]));
    assert_eq!(tenant.dreamer.refused("/v1/conflicts/revert", json!({"between": [new, old]})).await, "wrong_state");
}

#[tokio::test]
async fn the_list_is_paged_without_gap_or_repeat() {
    let (tenant, ..) = conflicting().await;
    tenant.publish("The gateway listens on port 7443.", json!({})).await;
    let first = tenant.reader.get("/v1/conflicts?limit=2").await;
    let rest = tenant.reader.get(&format!("/v1/conflicts?cursor={}", text(&first["next"]))).await;
    assert_eq!(
        [list(&first["items"]), list(&rest["items"])].concat(),
        list(&tenant.reader.get("/v1/conflicts").await["items"])
    );
    assert_eq!((list(&rest["items"]).len(), &rest["next"]), (1, &Value::Null));
}
