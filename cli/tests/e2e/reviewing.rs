//! Serves and verdicts.

use std::{collections::HashSet, time::Duration};

use futures::future::join_all;
use serde_json::json;

use crate::{
    replica::Replica,
    world::{ids, text, world},
};

#[tokio::test]
async fn a_claim_is_its_authors_alone_until_someone_else_approves_it() {
    let tenant = world().tenant().await;
    let id = tenant.writer.remember("Deploys go out on Tuesdays.", json!({})).await;
    for other in [&tenant.reader, &tenant.admin, &tenant.dreamer] {
        assert!(!other.sees(&id).await && other.recall("deploys", json!({})).await.is_empty());
    }
    let own = tenant.writer.search("deploys", json!({})).await;
    assert_eq!((&own["hits"], &own["own_held"]), (&json!([]), &json!(1)));
    assert!(tenant.admin.issue("dreamer", " Writer-1", "root").await.serves().await.is_empty());
    assert_eq!(tenant.dreamer.approve_all().await, 1);
    assert_eq!(tenant.reader.recall("deploys", json!({"mode": "lexical"})).await, [id]);
}

#[tokio::test]
async fn a_verdict_needs_its_own_live_serve_and_a_refusal_leaves_that_live() {
    let tenant = world().tenant().await;
    let id = tenant.writer.remember("The moon is cheese.", json!({})).await;
    let serve = tenant.dreamer.serves().await.remove(0);
    let (mut forged, other) = (serve.clone(), tenant.admin.issue("dreamer", "dreamer-2", "root").await);
    forged["digest"] = "0".repeat(64).into();
    assert_eq!(tenant.dreamer.try_judge(&forged, "approve", None).await.1["code"], "wrong_digest");
    assert_eq!(other.try_judge(&serve, "approve", None).await.0, 404);
    assert!(other.serves().await.is_empty());
    assert_eq!(tenant.dreamer.try_judge(&serve, "reject", Some("It is rock.")).await.1["state"], "rejected");
    assert_eq!(tenant.dreamer.try_judge(&serve, "approve", None).await.1["code"], "stale_serve");

    let work = &tenant.writer.get("/v1/my-work").await["items"][0];
    assert_eq!(
        (text(&work["id"]), text(&work["history"][1]["reason"]), text(&work["history"][1]["by"])),
        (&*id, "It is rock.", "dreamer-1")
    );
}

#[tokio::test]
async fn a_lease_that_ends_promotes_nothing_and_frees_the_memory() {
    let (tenant, replica) = (world().tenant().await, Replica::start().await);
    let (id, dreamer) = (tenant.writer.remember("Slow review.", json!({})).await, tenant.dreamer.at(&replica.url));
    let first = dreamer.serves().await.remove(0);
    dreamer.post(&format!("/v1/reviews/{}/release", text(&first["serve_id"])), json!({})).await;
    let second = dreamer.serves().await.remove(0);
    replica.advance(Duration::from_secs(601));
    replica.tend(&tenant).await;
    for serve in [first, second] {
        assert_eq!(dreamer.try_judge(&serve, "approve", None).await.1["code"], "stale_serve");
    }
    assert!(!tenant.reader.sees(&id).await);
    assert_eq!(dreamer.approve_all().await, 1);
}

#[tokio::test]
async fn one_principal_counts_once_toward_the_approvals() {
    let tenant = world().tenant().await;
    tenant.workarea("strict", json!({"policy": {"approvals": 2}})).await;
    tenant.workarea("below", json!({"parent": "strict"})).await;
    let id = tenant.writer.remember("Needs two.", json!({"workarea": "below"})).await;
    assert_eq!(tenant.dreamer.approve_all().await, 1);
    assert_eq!(tenant.admin.issue("dreamer", "dreamer-1", "root").await.approve_all().await, 0);
    assert!(!tenant.reader.sees(&id).await);
    assert_eq!(tenant.admin.issue("dreamer", "dreamer-2", "root").await.approve_all().await, 1);
    assert!(tenant.reader.sees(&id).await);
}

#[tokio::test]
async fn nobody_in_the_lineage_reviews_and_the_queue_goes_past_what_is_barred() {
    let tenant = world().tenant().await;
    let (origin, second) = (
        tenant.dreamer.remember("Sales rose.", json!({})).await,
        tenant.admin.issue("dreamer", "dreamer-2", "root").await,
    );
    second.approve_all().await;
    let child = tenant.writer.remember("So hire.", json!({"derives_from": [origin]})).await;
    let items: Vec<_> =
        (0..30).map(|n| json!({"text": format!("So rent desk {n}."), "derives_from": [child]})).collect();
    tenant.writer.post("/v1/memories/batch", json!({"items": items})).await;
    let unrelated = tenant.writer.remember("Unrelated.", json!({})).await;
    assert_eq!(
        tenant.dreamer.post("/v1/reviews/next", json!({"limit": 1})).await["items"][0]["memory"]["id"],
        unrelated
    );
    let serves = second.serves().await;
    assert_eq!((serves.len(), ids(&serves[0]["lineage"]), ids(&serves[1]["lineage"])), (31, vec![origin], vec![]));
}

#[tokio::test]
async fn reviewers_side_by_side_share_the_queue() {
    let tenant = world().tenant().await;
    let items: Vec<_> = (0..80).map(|n| json!({"text": format!("Claim {n}.")})).collect();
    tenant.writer.post("/v1/memories/batch", json!({"items": items})).await;
    let pages = join_all((0..8).map(|_| tenant.dreamer.post("/v1/reviews/next", json!({"limit": 10})))).await;
    let served: Vec<_> = pages
        .iter()
        .flat_map(|page| page["items"].as_array().unwrap())
        .map(|serve| text(&serve["memory"]["id"]))
        .collect();
    assert_eq!((served.len(), served.iter().collect::<HashSet<_>>().len()), (80, 80));
}

#[tokio::test]
async fn a_serve_shows_the_nearest_promoted_memories() {
    let tenant = world().tenant().await;
    let known = tenant.publish("The API gateway listens on port 8443.", json!({})).await;
    let near = tenant.publish("The port of Hull is closed.", json!({})).await;
    tenant.publish("Lunch is at noon.", json!({})).await;
    tenant.writer.remember("The API gateway listens on port 9443.", json!({})).await;
    assert_eq!(ids(&tenant.dreamer.serves().await[0]["similar"]), [known, near]);
}

#[tokio::test]
async fn a_near_twin_is_shown_even_when_all_its_words_are_common() {
    let tenant = world().tenant().await;
    let twin = tenant.writer.remember("Billing database port timeout is short.", json!({})).await;
    let common = ["Billing database", "Port timeout"];
    let items: Vec<_> = (0..280).map(|n| json!({"text": common[n % 2], "thread": n.to_string()})).collect();
    tenant.writer.post("/v1/memories/batch", json!({"items": items})).await;
    tenant.dreamer.approve_all().await;
    tenant.writer.remember("Billing database port timeout is long.", json!({})).await;
    assert_eq!(tenant.dreamer.serves().await[0]["similar"][0]["id"], twin);
}

#[tokio::test]
async fn a_revoked_reviewers_leases_end_with_its_key() {
    let tenant = world().tenant().await;
    tenant.writer.remember("Leased.", json!({})).await;
    assert_eq!(tenant.dreamer.serves().await.len(), 1);
    tenant.admin.revoke(&tenant.dreamer).await;
    assert_eq!(tenant.admin.issue("dreamer", "dreamer-2", "root").await.approve_all().await, 1);
}
