//! What an operator does to a tenant where it is.

use oml_domain::{Actor, Event, tenure::Tenure};
use serde_json::json;

use super::cluster::Cluster;
use crate::{
    replica::{Replica, settings},
    world::{until, world},
};

#[tokio::test]
async fn a_tenant_is_suspended_resumed_let_in_again_and_deleted() {
    let cluster = Cluster::start(1).await;
    let (tenant, other) = (cluster.tenant().await, cluster.tenant().await);
    let (name, file) = (&tenant.name, tenant.writer.upload("notes.txt", "text/plain", "Notes.").await);
    let id = tenant.publish("The spare key is with the porter.", json!({"attachments": [file]})).await;

    cluster.operate(&format!("tenant suspend {name}")).await;
    assert_eq!(tenant.reader.refused("/v1/recall", json!({"query": "key"})).await, "suspended");
    other.writer.remember("Others go on.", json!({})).await;
    cluster.operate(&format!("tenant resume {name}")).await;
    assert!(tenant.reader.sees(&id).await);

    let issued = cluster.oml(&cluster.operator, &format!("tenant admin-key {name}")).await;
    let admin = cluster.operator.holding(&json!({"secret": issued.out.trim()}));
    admin.revoke(&tenant.admin).await;
    let tenant = crate::world::Tenant { admin, ..tenant };
    let by_operator =
        tenant.journal().await.into_iter().skip(3).filter(|entry| matches!(entry.actor, Actor::Operator { .. }));
    let events: Vec<_> = by_operator.map(|entry| entry.event).collect();
    assert!(matches!(events[..], [Event::Suspended {}, Event::Resumed {}, Event::KeyIssued(_)]), "{events:?}");

    cluster.oml(&cluster.operator, &format!("tenant delete {}", tenant.name)).await;
    assert!(tenant.reader.sees(&id).await, "it was deleted without --yes");
    cluster.operate(&format!("tenant delete {} --yes", tenant.name)).await;
    until("the router", async || tenant.reader.try_get("/v1/me").await.0 == 401).await;
    assert_eq!(
        (cluster.cells[0].tenure(&tenant).await, cluster.cells[0].objects(&tenant, "files").len()),
        (Tenure::Gone, 0)
    );
}

#[tokio::test]
async fn a_tenant_over_its_rate_is_slowed_and_no_other() {
    let replica = Replica::start_with(oml_cell::ServerSettings { rate_limit: 2, ..settings() }).await;
    let (tenant, other) = (world().tenant().await, world().tenant().await);
    let revoked = other.admin.issue("reader", "former", "root").await;
    other.admin.revoke(&revoked).await;
    let (flood, stranger) = (tenant.reader.at(&replica.url), revoked.at(&replica.url));
    let answers =
        futures::future::join_all((0..30).map(|_| flood.client.request(reqwest::Method::GET, "/v1/me").send())).await;
    let (served, slowed): (Vec<_>, Vec<_>) =
        answers.into_iter().map(Result::unwrap).partition(|answer| answer.status() == 200);
    assert!(served.len() >= 2 && !slowed.is_empty());
    assert!(slowed.iter().all(|answer| answer.status() == 429 && answer.headers().contains_key("retry-after")));
    for _ in 0..10 {
        assert_eq!(stranger.try_get("/v1/me").await.0, 401);
    }
    other.reader.at(&replica.url).get("/v1/me").await;
}
