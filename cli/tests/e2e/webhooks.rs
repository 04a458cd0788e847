//! The journal, sent to a receiver on loopback.

use std::sync::{Arc, Mutex};

use aws_lc_rs::hmac;
use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::{
    cells::cluster::Cluster,
    database::dump_of,
    world::{list, text, until, world},
};

#[derive(Default)]
struct Inbox {
    accepted: Vec<(HeaderMap, String)>,
    refusal: Option<StatusCode>,
    strays: usize,
}

async fn receiver() -> (String, Arc<Mutex<Inbox>>) {
    let inbox = Arc::<Mutex<Inbox>>::default();
    let (ours, others) = (inbox.clone(), inbox.clone());
    let take = async move |headers: HeaderMap, body: String| {
        let mut inbox = ours.lock().unwrap();
        let refusal = inbox.refusal;
        inbox.accepted.extend(refusal.is_none().then_some((headers, body)));
        (refusal.unwrap_or(StatusCode::NO_CONTENT), [("location", "/elsewhere")])
    };
    let routes =
        Router::new().route("/hook-of-ours", post(take)).fallback(async move || others.lock().unwrap().strays += 1);
    (oml_testkit::serve(routes).await.unwrap(), inbox)
}

fn events(inbox: &Mutex<Inbox>, secret: &str) -> Vec<Value> {
    let key =
        hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap()).unwrap());
    let open = |(headers, body): &(HeaderMap, String)| {
        let [id, time, signature, media_type] =
            ["webhook-id", "webhook-timestamp", "webhook-signature", "content-type"]
                .map(|name| headers[name].to_str().unwrap());
        hmac::verify(
            &key,
            format!("{id}.{time}.{body}").as_bytes(),
            &BASE64_STANDARD.decode(signature.strip_prefix("v1,").unwrap()).unwrap(),
        )
        .unwrap();
        assert!(!body.contains("zymurgist"));
        match media_type {
            "application/cloudevents+json" => vec![serde_json::from_str(body).unwrap()],
            "application/cloudevents-batch+json" => serde_json::from_str(body).unwrap(),
            other => panic!("{other}"),
        }
    };
    inbox.lock().unwrap().accepted.iter().flat_map(open).collect()
}

#[tokio::test]
async fn every_entry_arrives_in_order_through_an_outage_and_a_move() {
    let (url, inbox) = receiver().await;
    let cluster =
        Cluster::start_with(2, async |_, site| site.settings.webhook_origins = vec![url.parse().unwrap()]).await;
    let tenant = cluster.tenant().await;
    let added = cluster.oml(&tenant.admin, &format!("webhook add {url}/hook-of-ours")).await;
    let (secret, first) = (added.out.trim(), tenant.journal().await.len());
    tenant.publish("Ask the zymurgist.", json!({})).await;
    let dump = dump_of(&cluster.cells[0].database().await, &tenant).await;
    assert!(
        !dump.contains("hook-of-ours")
            && !dump.contains(&hex::encode("hook-of-ours"))
            && !dump.contains(&hex::encode(secret))
    );

    inbox.lock().unwrap().refusal = Some(StatusCode::TEMPORARY_REDIRECT);
    tenant.publish("The zymurgist is out.", json!({})).await;
    until("the fault", async || cluster.oml(&tenant.admin, "webhook list").await.out.contains("status 307")).await;
    cluster.move_to(&tenant, 1).await;
    inbox.lock().unwrap().refusal = None;
    tenant.publish("The zymurgist is back.", json!({})).await;
    let journal = tenant.journal().await;
    until("the delivery", async || {
        tenant.admin.get("/v1/webhooks").await["items"][0]["delivered"].as_u64().unwrap() >= journal.len() as u64
    })
    .await;

    let mut events = events(&inbox, secret);
    events.dedup();
    assert!(events.len() > journal.len() - first && inbox.lock().unwrap().strays == 0);
    for (event, entry) in events.iter().zip(&journal[first - 1..]) {
        assert_eq!((&event["data"], text(&event["specversion"])), (&json!(entry), "1.0"));
        assert_eq!(
            (text(&event["type"]).strip_prefix("oml."), text(&event["id"])),
            (
                event["data"]["type"].as_str(),
                &*oml_api::journal::entry_hash(&serde_json::to_string(entry).unwrap()).to_string()
            )
        );
    }
}

#[tokio::test]
async fn a_batch_has_only_the_types_asked_for_and_a_removed_webhook_gets_nothing() {
    let ((url, inbox), (other_url, other_inbox)) = (receiver().await, receiver().await);
    let origins = [&url, &other_url].map(|url| url.parse().unwrap());
    let cluster = Cluster::start_with(1, async |_, site| site.settings.webhook_origins = origins.to_vec()).await;
    let (tenant, target) = (cluster.tenant().await, format!("{url}/hook-of-ours"));
    assert_eq!(tenant.admin.refused("/v1/webhooks", json!({"url": target, "types": ["memory.hold"]})).await, "invalid");
    assert_eq!(
        tenant.admin.issue("admin", "local", "main").await.try_post("/v1/webhooks", json!({"url": target})).await.0,
        403
    );
    let wanted = json!({"url": target, "types": ["memory.held"], "batch": true});
    let (added, again) = (
        tenant.admin.once("add").post("/v1/webhooks", wanted.clone()).await,
        tenant.admin.once("add").post("/v1/webhooks", wanted).await,
    );
    assert!(added["id"] == again["id"] && again["secret"].is_null());

    let items: Vec<_> =
        (0..150).map(|n| json!({"workarea": "main", "text": format!("Note {n} for the zymurgist.")})).collect();
    let written = tenant.writer.post("/v1/memories/batch", json!({"items": items})).await;
    tenant.dreamer.approve_all().await;
    let held = || {
        Vec::from_iter(
            events(&inbox, text(&added["secret"])).iter().map(|event| event["data"]["data"]["memory"].clone()),
        )
    };
    until("the delivery", async || held().len() >= 150).await;

    tenant.admin.post(&format!("/v1/webhooks/{}/remove", text(&added["id"])), json!({})).await;
    assert_eq!(tenant.admin.get("/v1/webhooks").await, json!({"items": []}));
    // By the time that another webhook has the next entry, the removed one would have it too.
    let other = json!({"url": format!("{other_url}/hook-of-ours"), "types": ["memory.held"]});
    let other = tenant.admin.post("/v1/webhooks", other).await;
    let late = tenant.publish("Only the other hears of this.", json!({})).await;
    until("the other's delivery", async || {
        events(&other_inbox, text(&other["secret"])).iter().any(|event| event["data"]["data"]["memory"] == late)
    })
    .await;
    assert_eq!(held(), Vec::from_iter(list(&written["results"]).iter().map(|result| result["id"].clone())));
    assert_eq!(inbox.lock().unwrap().accepted.len(), 2);
}

#[tokio::test]
async fn no_origin_is_allowed_by_default() {
    let ((url, inbox), tenant) = (receiver().await, world().tenant().await);
    let (status, problem) = tenant.admin.try_post("/v1/webhooks", json!({"url": url})).await;
    assert!(
        status == 422 && text(&problem["detail"]).contains("--webhook-origins") && inbox.lock().unwrap().strays == 0
    );
}
