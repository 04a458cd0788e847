//! Tracing, briefing and consolidating show only what the caller may read.

use oml_domain::text::estimate_tokens;
use serde_json::{Value, json};

use crate::{
    mcp,
    shell::Shell,
    world::{ids, list, text, world},
};

#[tokio::test]
async fn a_trace_is_bounded_and_does_not_pass_through_what_is_hidden() {
    let tenant = world().tenant().await;
    tenant.workarea("secret", json!({})).await;
    let cause = tenant.publish("The disk filled up.", json!({"entities": ["DB-1"]})).await;
    let hidden = tenant
        .publish("Blame the vendor.", json!({"workarea": "secret", "derives_from": [cause], "entities": ["db-1"]}))
        .await;
    let effect = tenant.publish("Logs rotate daily.", json!({"derives_from": [hidden]})).await;
    let peer = tenant.publish("It has 2 TB.", json!({"entities": ["db-1"]})).await;
    let related = tenant.publish("Disks are cheap.", json!({})).await;
    let edge = tenant
        .writer
        .post(&format!("/v1/memories/{related}/edges"), json!({"relation": "supports", "target": peer}))
        .await;
    let narrow = tenant.admin.issue("reader", "reader-2", "main").await;
    let trace = async |user, request: Value| mcp::call(user, "trace", request).await;

    assert_eq!(ids(&trace(&narrow, json!({"id": cause, "depth": 6})).await["memories"]), [cause.clone(), peer.clone()]);
    tenant.dreamer.ratify(&edge).await;
    let seen = trace(&narrow, json!({"id": cause, "depth": 6, "limit": 3})).await;
    assert_eq!(
        json!([seen["edges"], seen["truncated"]]),
        json!([[{"source": related, "relation": "supports", "target": peer}], false])
    );
    assert!(!seen.to_string().contains(&hidden) && !seen.to_string().contains(&effect));
    assert_eq!(list(&trace(&tenant.reader, json!({"id": cause})).await["memories"]).len(), 5);
    assert_eq!(list(&trace(&tenant.reader, json!({"entity": "Db-1", "depth": 0})).await["memories"]).len(), 3);
    assert_eq!(trace(&tenant.reader, json!({"id": cause, "limit": 4})).await["truncated"], true);
    for (request, code) in
        [(json!({"id": hidden}), "not_found"), (json!({}), "invalid"), (json!({"id": cause, "depth": 7}), "too_large")]
    {
        assert_eq!(narrow.refused("/v1/trace", request).await, code);
    }
}

#[tokio::test]
async fn stored_text_stays_text_in_a_diagram() {
    let shell = Shell::new().await;
    let id = shell.tenant.publish("a\"] --> x <b>\\", json!({"entities": ["e\"];\nclick"]})).await;
    let (mermaid, dot) =
        (shell.ok(&format!("memory graph {id}")), shell.ok(&format!("memory graph {id} --format dot")));
    assert!(
        mermaid.contains("[\"fact - a#34;#93; --#62; x #60;b#62;#92;\"]") && mermaid.lines().count() == 4,
        "{mermaid}"
    );
    assert!(dot.contains(r#"[label="fact - a\"] --> x <b>\\", shape=box]"#) && dot.lines().count() == 5, "{dot}");
}

#[tokio::test]
async fn a_brief_keeps_to_its_budget_with_steering_first_and_episodes_last() {
    let tenant = world().tenant().await;
    let items: Vec<_> = (0..40).map(|n| json!({"text": format!("Shelf {n} holds bolts. ").repeat(30)})).collect();
    tenant.writer.post("/v1/memories/batch", json!({"items": items})).await;
    let newest = tenant.publish("It is in the shed.", json!({"title": "The ladder"})).await;
    let episode = tenant.publish("We tidied up.", json!({"kind": "episode"})).await;
    let rule = tenant.publish("Count twice.", json!({"kind": "steering"})).await;
    let brief = mcp::call(&tenant.reader, "brief", json!({"max_tokens": 500})).await;
    assert_eq!(
        (ids(&brief["steering"]), &brief["manifest"][0]),
        (vec![rule], &json!({"kind": "fact", "title": "The ladder", "id": newest}))
    );
    assert!(
        estimate_tokens(&brief.to_string()) <= 500 && brief["omitted"] == 42 - list(&brief["manifest"]).len(),
        "{brief}"
    );
    assert_eq!(ids(&tenant.reader.post("/v1/brief", json!({"max_tokens": 9000})).await["manifest"])[41], episode);
}

#[tokio::test]
async fn a_summary_rises_through_review_and_tells_nothing_of_its_sources() {
    let shell = Shell::new().await;
    let tenant = &shell.tenant;
    tenant.workarea("task", json!({"parent": "main"})).await;
    let capture = |transcript| shell.feed("remember --episode -w task --subject u1", transcript).out;
    assert!(capture("user: Why?\nassistant: The disk.\n").starts_with("2 written"));
    assert!(capture("user: Why?\nassistant: The disk.\nuser: Why?").starts_with("1 written, 2 unchanged"));
    tenant.dreamer.approve_all().await;
    let episodes = shell.json("memory episodes --as dreamer")["items"].clone();
    assert!(list(&episodes).iter().all(|turn| turn["thread"] == episodes[0]["thread"] && turn["tier"] == "episodic"));

    let episodes = ids(&episodes);
    let summary = shell
        .json(&format!("memory consolidate {} {} --text Disks-fill. -w main --as dreamer", episodes[0], episodes[1]));
    assert_eq!(ids(&shell.json("memory episodes --as dreamer")["items"]), episodes[2..]);
    assert_eq!(tenant.dreamer.approve_all().await, 0);
    let only_main = json!({"grants": [{"workarea": "main", "except": ["task"]}]});
    let above = tenant.admin.issue_with("dreamer", "dreamer-2", only_main.clone()).await;
    let serve = above.serves().await.remove(0);
    above.try_judge(&serve, "approve", None).await;
    let (id, hits) = (text(&summary["id"]), above.search("disks", json!({})).await);
    let told = json!([
        serve,
        hits,
        above.memory(id).await,
        above.get("/v1/memories").await,
        above.post("/v1/trace", json!({"id": id})).await
    ]);
    assert!(
        hits["hits"][0]["subject"] == "u1" && episodes.iter().all(|source| !told.to_string().contains(source)),
        "{told}"
    );
    assert_eq!(tenant.reader.memory(id).await["derives_from"], json!(episodes[..2]));

    // A correction by someone who cannot name the sources does not get away from them.
    let outside = tenant.admin.issue_with("writer", "writer-2", only_main).await;
    let corrected = outside.remember("Disks fill up.", json!({"supersedes": id})).await;
    above.approve_all().await;
    tenant.admin.act(&episodes[0], "erase").await;
    assert_eq!(tenant.admin.memory(&corrected).await["state"], "demoted");
}
