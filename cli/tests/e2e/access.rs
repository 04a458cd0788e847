//! Grants, subjects and the life of a key.

use std::time::Duration;

use serde_json::json;

use crate::{
    replica::Replica,
    world::{User, ids, list, text, world},
};

/// What a user gets by id, by list and by recall, which must all be the same.
pub async fn readable(user: &User, all: &[String]) -> Vec<String> {
    let mut by_id = Vec::new();
    for id in all {
        by_id.extend(user.sees(id).await.then(|| id.clone()));
    }
    for found in [ids(&user.get("/v1/memories").await["items"]), user.recall("note", json!({"limit": 100})).await] {
        assert!(found.len() == by_id.len() && found.iter().all(|id| by_id.contains(id)), "{found:?} and {by_id:?}");
    }
    by_id
}

#[tokio::test]
async fn access_is_the_grants_less_their_exceptions_less_the_denials() {
    let (tenant, mut notes) = (world().tenant().await, Vec::new());
    for (name, parent) in [("acme", "root"), ("acme-corp", "root"), ("hr", "acme"), ("pay", "hr"), ("ops", "acme")] {
        tenant.workarea(name, json!({"parent": parent})).await;
        notes.push(tenant.publish(&format!("A note in {name}."), json!({"workarea": name})).await);
    }
    let access = json!({"grants": [{"workarea": "acme", "except": ["hr"]}, {"workarea": "pay"}], "deny": ["ops"]});
    let writer = tenant.admin.issue_with("writer", "narrow", access).await;
    assert_eq!(readable(&writer, &notes).await, [notes[0].as_str(), &notes[3]]);
    for hidden in ["hr", "ops", "absent"] {
        assert_eq!(writer.refused("/v1/recall", json!({"query": "note", "workarea": hidden})).await, "not_found");
        assert_eq!(writer.refused("/v1/memories", json!({"text": "x", "workarea": hidden})).await, "not_found");
    }
    assert_eq!(
        writer.refused("/v1/memories", json!({"text": "x", "workarea": "pay", "derives_from": [notes[2]]})).await,
        "not_found"
    );
    let workareas = writer.get("/v1/workareas").await["items"].to_string();
    assert!(workareas.contains("pay") && !workareas.contains("hr") && !workareas.contains("root"));
}

#[tokio::test]
async fn a_pinned_request_writes_and_reads_one_subject() {
    let tenant = world().tenant().await;
    let (mine, pinned) =
        (tenant.writer.pinned("zoë").remember("A note of mine.", json!({})).await, tenant.writer.pinned("zoë"));
    let (theirs, shared) = (
        tenant.writer.remember("A note of theirs.", json!({"subject": "zo"})).await,
        tenant.writer.remember("A note for all.", json!({})).await,
    );
    assert_eq!(ids(&pinned.get("/v1/my-work").await["items"]), [shared.as_str(), &mine]);
    assert_eq!(pinned.search("note", json!({})).await["own_held"], 2);
    assert_eq!(tenant.writer.search("note", json!({})).await["own_held"], 3);
    assert_eq!(tenant.admin.get("/v1/status").await["held"], 3);
    tenant
        .publish("Be brief with them.", json!({"kind": "steering", "subject": "zo", "valid_from": "2000-01-01"}))
        .await;

    let all = [mine.clone(), theirs.clone(), shared.clone()];
    assert_eq!(readable(&pinned, &all).await, [mine.as_str(), &shared]);
    let asked = pinned.search("note", json!({"filter": {"subject": "zo"}})).await;
    assert_eq!((&asked["hits"], &asked["steering"]), (&json!([]), &json!([])));
    for (claim, code) in [
        (json!({"subject": "zo"}), "invalid"),
        (json!({"supersedes": theirs}), "not_found"),
        (json!({"supersedes": shared}), "forbidden"),
    ] {
        assert_eq!(pinned.refused("/v1/memories", crate::world::with(claim, json!({"text": "x"}))).await, code);
    }
    assert_eq!(tenant.reader.pinned("").refused("/v1/recall", json!({"query": "note"})).await, "invalid");

    tenant.admin.post("/v1/workareas/main/policy", json!({"subject_required": true})).await;
    assert_eq!(readable(&tenant.reader, &all).await, [shared]);
    assert!(tenant.dreamer.sees(&theirs).await);
}

#[tokio::test]
async fn an_admin_manages_only_within_its_own_grants() {
    let tenant = world().tenant().await;
    tenant.workarea("secret", json!({"parent": "main"})).await;
    let admin =
        tenant.admin.issue_with("admin", "deputy", json!({"grants": [{"workarea": "main"}], "deny": ["secret"]})).await;
    let key = |workarea, deny: &[&str]| json!({"principal": "p", "role": "reader", "grants": [{"workarea": workarea}], "deny": deny});
    assert_eq!(admin.refused("/v1/keys", key("root", &[])).await, "not_found");
    assert_eq!(admin.refused("/v1/keys", key("main", &[])).await, "forbidden");
    admin.post("/v1/keys", key("main", &["secret"])).await;
    assert_eq!(list(&admin.get("/v1/keys").await["items"]).len(), 2);
    for act in ["revoke", "rotate"] {
        assert_eq!(admin.refused(&format!("/v1/keys/{}/{act}", tenant.admin.key_id()), json!({})).await, "not_found");
    }
    assert_eq!(admin.try_get("/v1/journal").await.0, 403);
    assert_eq!(
        tenant.admin.refused(&format!("/v1/keys/{}/revoke", tenant.admin.key_id()), json!({})).await,
        "wrong_state"
    );
}

#[tokio::test]
async fn a_rotated_key_keeps_its_identity_and_the_old_one_ends() {
    let (tenant, replica) = (world().tenant().await, Replica::start().await);
    tenant.writer.remember("Served before the rotation.", json!({})).await;
    let serve = tenant.dreamer.serves().await.remove(0);
    let rotate = |user: &User| format!("/v1/keys/{}/rotate", user.key_id());
    let issued = tenant.admin.once("r").post(&rotate(&tenant.dreamer), json!({})).await;
    assert_eq!(
        tenant.admin.once("r").post(&rotate(&tenant.dreamer), json!({})).await,
        json!({"id": text(&issued["id"]), "secret": null})
    );
    assert_eq!(tenant.dreamer.try_get("/v1/me").await.0, 401);
    assert_eq!(tenant.admin.holding(&issued).try_judge(&serve, "approve", None).await.0, 200);

    tenant.admin.post(&rotate(&tenant.reader), json!({"grace_seconds": 60})).await;
    let old = tenant.reader.at(&replica.url);
    old.get("/v1/me").await;
    replica.advance(Duration::from_secs(61));
    assert_eq!(old.try_get("/v1/me").await.0, 401);
}

#[tokio::test]
async fn a_period_of_grace_is_neither_inherited_nor_an_heir() {
    let tenant = world().tenant().await;
    let rotate = async || {
        tenant.admin.post(&format!("/v1/keys/{}/rotate", tenant.admin.key_id()), json!({"grace_seconds": 600})).await
    };
    let revoke = |key: &User| format!("/v1/keys/{}/revoke", key.key_id());
    let (lost, new) = (tenant.admin.holding(&rotate().await), tenant.admin.holding(&rotate().await));
    assert!(new.get("/v1/me").await["key"]["expires_at"].is_null());
    new.post(&revoke(&lost), json!({})).await;
    assert_eq!(new.refused(&revoke(&new), json!({})).await, "wrong_state");
}
