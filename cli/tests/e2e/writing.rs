//! Writes: what comes back, duplicates, retries, batches and versions.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    replica::Replica,
    world::{ids, list, text, world},
};

#[tokio::test]
async fn every_field_comes_back_as_written() {
    let tenant = world().tenant().await;
    let claim = json!({
        "text": "Nul \u{0}, quotes '\"; drop table --, \u{202e}emoji 🧑‍🚀, 日本語", "title": "T", "subject": "s", "key": "k",
        "tags": ["b", "a"], "entities": ["e"], "thread": "t", "metadata": {"author": "someone else", "n": [1, 2.5, null]},
        "kind": "decision", "tier": "episodic", "confidence": 0.1, "occurred_at": "1969-07-20T20:17:40.000001Z",
        "valid_from": "2020-01-01T00:00:00.000000Z", "correlation_id": "c1", "causation_id": "c2", "workarea": "main",
    });
    let written = tenant.writer.post("/v1/memories", claim.clone()).await;
    let memory = tenant.writer.memory(text(&written["id"])).await;
    claim.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&memory[field], value, "{field}"));
    assert_eq!(
        (&memory["author"], &memory["state"], &memory["history"][0]["seq"]),
        (&json!("writer-1"), &json!("held"), &written["seq"])
    );
}

#[tokio::test]
async fn a_refusal_names_the_field_or_the_limit() {
    let tenant = world().tenant().await;
    for (claim, status, named) in [
        (json!({"text": "x", "tagz": []}), 422, "tagz"),
        (json!({"text": "x", "occurred_at": "last week"}), 422, "occurred_at"),
        (json!({"text": "x", "kind": "rumour"}), 422, "rumour"),
        (json!({"text": "x", "confidence": 2}), 422, "confidence"),
        (json!({"text": "x", "workarea": "root"}), 422, "root"),
        (json!({"text": "x", "workarea": "absent"}), 404, "absent"),
        (json!({"text": "x".repeat(65_537)}), 413, "65536"),
    ] {
        let (got, problem) = tenant.writer.try_post("/v1/memories", claim).await;
        assert!(got == status && text(&problem["detail"]).contains(named), "{problem}");
    }
    assert_eq!(
        tenant.writer.refused("/v1/memories/batch", json!({"items": vec![json!({"text": "x"}); 501]})).await,
        "too_large"
    );
    assert_eq!(tenant.admin.get("/v1/status").await["held"], 0);
}

#[tokio::test]
async fn a_batch_answers_each_item_in_order_and_a_retry_finishes_it() {
    let tenant = world().tenant().await;
    let main = |text| json!({"text": text, "workarea": "main"});
    let batch =
        json!({"items": [main("One."), {"txet": "Two."}, {"text": "Three.", "workarea": "later"}, main("One."), 7]});
    let summary = |answer: &Value| -> Vec<Value> {
        list(&answer["results"]).iter().map(|r| r.get("duplicate").unwrap_or(&r["error"]["status"]).clone()).collect()
    };
    let first = tenant.writer.once("b").post("/v1/memories/batch", batch.clone()).await;
    assert_eq!(json!(summary(&first)), json!([false, 422, 404, true, 422]));
    tenant.workarea("later", json!({})).await;
    let second = tenant.writer.once("b").post("/v1/memories/batch", batch).await;
    assert_eq!(json!(summary(&second)), json!([false, 422, false, true, 422]));
    assert_eq!(first["results"][0], second["results"][0]);
    assert_eq!(tenant.dreamer.approve_all().await, 2);
}

#[tokio::test]
async fn an_idempotency_key_is_one_keys_own_and_lasts_a_day() {
    let (tenant, replica) = (world().tenant().await, Replica::start().await);
    let writer = tenant.writer.at(&replica.url).once("k");
    let id = writer.remember("Once.", json!({})).await;
    tenant.dreamer.try_judge(&tenant.dreamer.serves().await[0], "reject", None).await;
    assert_eq!(writer.remember("Once.", json!({})).await, id);
    assert_eq!(writer.refused("/v1/memories", json!({"text": "Other."})).await, "idempotency_conflict");
    assert_ne!(tenant.dreamer.once("k").remember("Other.", json!({})).await, id);
    replica.advance(Duration::from_secs(24 * 3600));
    assert_ne!(writer.remember("Other.", json!({})).await, id);
}

#[tokio::test]
async fn a_duplicate_is_found_only_among_what_the_writer_may_see() {
    let tenant = world().tenant().await;
    tenant.workarea("other", json!({})).await;
    let (second, mine) =
        (tenant.admin.issue("writer", "writer-2", "root").await, tenant.writer.remember("Same.", json!({})).await);
    let theirs = second.remember("Same.", json!({})).await;
    assert_ne!(theirs, mine);
    assert_ne!(tenant.writer.remember("Same.", json!({"workarea": "other"})).await, mine);
    assert_ne!(tenant.writer.remember("Same.", json!({"tags": ["x"]})).await, mine);
    tenant.dreamer.approve_all().await;
    let again = tenant
        .dreamer
        .post("/v1/memories", json!({"text": "Same.", "workarea": "main", "correlation_id": "new"}))
        .await;
    assert!(
        again["duplicate"] == true
            && again["state"] == "promoted"
            && [mine, theirs].contains(&text(&again["id"]).to_owned())
    );
}

#[tokio::test]
async fn of_two_corrections_only_the_first_promotes() {
    let tenant = world().tenant().await;
    let old = tenant.publish("The office is in Leeds.", json!({"subject": "office", "key": "city"})).await;
    let second = tenant.admin.issue("writer", "writer-2", "root").await;
    let york = tenant.writer.remember("The office is in York.", json!({"supersedes": old})).await;
    let hull = second.remember("The office is in Hull.", json!({"subject": "office", "key": "city"})).await;
    assert_eq!(tenant.reader.recall("office", json!({})).await, [old.as_str()]);

    let serves = tenant.dreamer.serves().await;
    assert_eq!(serves[0]["replaces"]["id"], old);
    assert_eq!(tenant.dreamer.try_judge(&serves[0], "approve", None).await.0, 200);
    assert_eq!(tenant.dreamer.try_judge(&serves[1], "approve", None).await.0, 409);
    assert_eq!(tenant.reader.recall("office", json!({})).await, [york.as_str()]);
    assert_eq!(ids(&tenant.reader.get("/v1/memories?key=city&subject=office").await["items"]), [york.as_str()]);
    assert_eq!(tenant.reader.memory(&old).await["superseded_by"], york);
    assert_eq!(second.memory(&hull).await["history"][1]["event"], "memory.overtaken");
    assert_eq!(second.refused("/v1/memories", json!({"text": "Late.", "supersedes": old})).await, "wrong_state");
}

#[tokio::test]
async fn a_key_gives_its_author_the_last_write_and_others_the_promoted_one() {
    let tenant = world().tenant().await;
    let under_key = async |user: &crate::world::User| user.get("/v1/memories?key=k").await["items"][0]["text"].clone();
    tenant.publish("A", json!({"key": "k"})).await;
    for value in ["B", "C", "A", "D"] {
        tenant.writer.remember(value, json!({"key": "k"})).await;
        assert_eq!((under_key(&tenant.writer).await, under_key(&tenant.reader).await), (json!(value), json!("A")));
    }
    assert_eq!(tenant.dreamer.approve_all().await, 1);
    let listed = tenant.reader.get("/v1/memories").await;
    assert_eq!((list(&listed["items"]).len(), &listed["items"][0]["text"]), (1, &json!("D")));
}

#[tokio::test]
async fn pages_reach_every_memory_once() {
    let tenant = world().tenant().await;
    tenant.workarea("a", json!({})).await;
    let items: Vec<_> = (0..25)
        .map(|n| json!({"text": format!("Note {n}."), "workarea": if n % 3 == 0 { "a" } else { "main" }}))
        .collect();
    let mut written = ids(&tenant.writer.post("/v1/memories/batch", json!({"items": items})).await["results"]);
    written.sort();
    for path in ["/v1/my-work", "/v1/memories"] {
        let (mut found, mut page) = (Vec::new(), tenant.writer.get(&format!("{path}?limit=4")).await);
        while let (_, Some(next)) = (found.extend(ids(&page["items"])), page["next"].as_str()) {
            page = tenant.writer.get(&format!("{path}?limit=4&cursor={next}")).await;
        }
        found.sort();
        assert_eq!(found, written, "{path}");
        assert_eq!(tenant.writer.try_get(&format!("{path}?cursor=nonsense")).await.0, 422);
        tenant.dreamer.approve_all().await;
    }
}
