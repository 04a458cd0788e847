//! Working memory, and sub-kinds.

use std::time::Duration;

use serde_json::json;

use crate::{
    replica::Replica,
    world::{ids, text, world},
};

#[tokio::test]
async fn a_working_memory_is_its_authors_alone_until_it_expires() {
    let (tenant, replica) = (world().tenant().await, Replica::start().await);
    tenant.admin.post("/v1/workareas/main/policy", json!({"working_ttl": 3600, "self_sign": true})).await;
    let note = tenant.writer.remember("Try port 9443.", json!({"tier": "working", "key": "plan"})).await;
    tenant.admin.post("/v1/workareas/main/policy", json!({"self_sign": false})).await;
    assert!(tenant.dreamer.serves().await.is_empty());
    assert_eq!(
        json!([
            tenant.admin.get("/v1/status").await["held"],
            tenant.writer.search("port", json!({})).await["own_held"]
        ]),
        json!([0, 0])
    );

    // Another's version under the same key does not reject it, which would show it to reviewers.
    let shared =
        tenant.admin.issue("writer", "writer-2", "root").await.remember("Use port 1.", json!({"key": "plan"})).await;
    tenant.dreamer.approve_all().await;
    let listed = async |path| ids(&tenant.writer.get(path).await["items"]);
    for path in ["/v1/memories?key=plan", "/v1/my-work?tier=working"] {
        assert_eq!(listed(path).await, [note.as_str()]);
    }
    assert!(listed("/v1/my-work").await.is_empty());

    replica.advance(Duration::from_secs(3601));
    replica.tend(&tenant).await;
    assert_eq!(
        (listed("/v1/memories?key=plan").await, listed("/v1/my-work?tier=working").await),
        (vec![shared], vec![])
    );
    assert!(!tenant.dreamer.sees(&note).await && !tenant.admin.sees(&note).await);
    assert_eq!(tenant.dreamer.refused(&format!("/v1/memories/{note}/reopen"), json!({})).await, "not_found");
}

#[tokio::test]
async fn a_change_of_tier_is_reviewed() {
    let tenant = world().tenant().await;
    let note = tenant.writer.remember("Port 9443 works.", json!({"tier": "working", "retention": "chat"})).await;
    let correct = async |old: &str, tier: Option<&str>| {
        tenant.writer.refused("/v1/memories", json!({"text": "x", "supersedes": old, "tier": tier})).await
    };
    assert_eq!(correct(&note, None).await, "wrong_state");
    let kept = tenant.writer.remember("Port 9443 works.", json!({"tier": "semantic", "supersedes": note})).await;
    assert_eq!(correct(&kept, Some("working")).await, "wrong_state");
    assert_eq!(tenant.dreamer.approve_all().await, 1);
    assert_eq!(tenant.reader.memory(&kept).await["retention"], "chat");
    tenant.writer.remember("Port 9443 works.", json!({"tier": "procedural", "supersedes": kept})).await;
    assert_eq!(tenant.reader.recall("port", json!({"filter": {"tier": "semantic"}})).await, [kept]);
}

#[tokio::test]
async fn a_sub_kind_counts_as_the_kinds_above_it() {
    let tenant = world().tenant().await;
    tenant.workarea("team", json!({"parent": "main", "policy": {"human_required": {"kinds": ["steering"]}}})).await;
    tenant.workarea("other", json!({})).await;
    let write = |workarea, kind| json!({"workarea": workarea, "kind": kind, "text": "We use Postgres."});
    for (workarea, name, parent) in
        [("main", "adr", "decision"), ("team", "db-adr", "adr"), ("main", "norm", "steering")]
    {
        let proposal = tenant
            .writer
            .post(&format!("/v1/workareas/{workarea}/kinds"), json!({"name": name, "parent": parent}))
            .await;
        assert_eq!(tenant.writer.refused("/v1/memories", write("team", name)).await, "invalid");
        assert_eq!(tenant.dreamer.ratify(&proposal).await.0, 200);
    }
    assert_eq!(tenant.writer.refused("/v1/memories", write("other", "adr")).await, "invalid");
    assert_eq!(
        tenant.writer.refused("/v1/workareas/team/kinds", json!({"name": "adr", "parent": "fact"})).await,
        "already_exists"
    );
    let mut written = Vec::new();
    for (workarea, kind) in [("team", "db-adr"), ("main", "norm"), ("team", "norm")] {
        written.push(text(&tenant.writer.post("/v1/memories", write(workarea, kind)).await["id"]).to_owned());
    }
    assert_eq!(tenant.dreamer.approve_all().await, 2);
    for kind in ["decision", "adr", "db-adr"] {
        let answer = tenant.reader.search("postgres", json!({"filter": {"kind": kind}})).await;
        assert_eq!([ids(&answer["hits"]), ids(&answer["steering"])].concat(), written[..2]);
    }
    let outsider = tenant.admin.issue("reader", "reader-2", "other").await;
    assert_eq!(outsider.refused("/v1/recall", json!({"query": "x", "filter": {"kind": "adr"}})).await, "invalid");
}
