//! One signed chain, whoever writes and whatever stops.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::future::join_all;
use oml_api::Client;
use oml_app::ports::SystemClock;
use oml_cell::{Server, ServerSettings};
use oml_domain::{Code, Event};
use serde_json::json;

use crate::{
    replica::{Down, Replica, settings},
    world::{World, refusal, world},
};

#[tokio::test]
async fn two_replicas_write_one_unbroken_chain() {
    let (tenant, replica) = (world().tenant().await, Replica::start().await);
    replica.set_back(Duration::from_secs(30));
    let writers = [tenant.writer.clone(), tenant.writer.at(&replica.url)];
    let write = async |n: usize| writers[n % 2].remember(&format!("Observation {n}."), json!({})).await;
    let mut written = HashSet::new();
    for wave in 0..10 {
        written.extend(join_all((wave * 30..wave * 30 + 30).map(write)).await);
    }
    let journal = tenant.journal().await;
    let held: Vec<_> = journal.iter().filter(|entry| matches!(entry.event, Event::Held { .. })).collect();
    assert_eq!((written.len(), held.len()), (300, 300));
    assert_eq!(held.iter().map(|entry| entry.event.memories()[0].to_string()).collect::<HashSet<_>>(), written);
    assert!(held.iter().map(|entry| entry.at).collect::<HashSet<_>>().len() < 300, "no two writes shared a commit");
}

#[tokio::test]
async fn equal_claims_that_arrive_at_once_on_two_replicas_are_one_memory() {
    let (tenant, replica) = (world().tenant().await, Replica::start().await);
    let writers = [tenant.writer.clone(), tenant.writer.at(&replica.url)];
    let answers = join_all((0..20).map(|n| writers[n % 2].post("/v1/memories", json!({"text": "Once."})))).await;
    assert!(answers.iter().all(|answer| answer["id"] == answers[0]["id"]));
    assert_eq!(answers.iter().filter(|answer| answer["duplicate"] == false).count(), 1);
}

#[tokio::test]
async fn a_revocation_holds_at_once_on_every_replica() {
    let (tenant, replica) = (world().tenant().await, Replica::start().await);
    let elsewhere = tenant.reader.at(&replica.url);
    elsewhere.get("/v1/me").await;
    tenant.admin.revoke(&tenant.reader).await;
    assert_eq!(elsewhere.try_get("/v1/me").await.0, 401);
}

#[tokio::test]
async fn a_cell_does_nothing_for_a_tenant_that_it_does_not_own() {
    let (tenant, replica) = (world().tenant().await, Replica::start().await);
    let (writer, database) = (tenant.writer.at(&replica.url), world().database().await);
    writer.remember("While it is owned.", json!({})).await;
    database.execute("update heads set tenure = 'frozen' where tenant = $1::text::uuid", &[&tenant.id]).await.unwrap();
    assert_eq!(writer.refused("/v1/memories", json!({"text": "Afterwards."})).await, "misdirected");
    assert_eq!(writer.refused("/v1/recall", json!({"query": "owned"})).await, "misdirected");
}

#[tokio::test]
async fn a_server_with_another_signing_key_cannot_extend_a_journal() {
    let (tenant, folder) = (world().tenant().await, tempfile::tempdir().unwrap());
    let signing_key_file = folder.path().join("other.key");
    oml_cell::create_signing_key(&signing_key_file, &*settings().storage.roots.open().await.unwrap()).await.unwrap();
    let (replica, before) =
        (Replica::start_with(ServerSettings { signing_key_file, ..settings() }).await, tenant.journal().await);
    let memory = oml_api::memories::NewMemory {
        text: "Signed by a stranger.".to_owned(),
        workarea: "main".parse().ok(),
        ..Default::default()
    };
    assert_eq!(refusal(tenant.writer.at(&replica.url).client.remember(&memory).await), Code::Internal);
    assert_eq!(tenant.journal().await, before);
}

#[tokio::test]
async fn the_internal_listener_wants_the_clusters_token() {
    let replica = Replica::start().await;
    for (token, status) in [("wrong", 401), ("token", 422)] {
        let request =
            Client::new(&replica.internal_url, token).unwrap().request(reqwest::Method::POST, "/internal/v1/orders");
        assert_eq!(request.send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn a_server_refuses_a_superuser() {
    let why = async |settings, embedder| {
        format!("{:#}", Server::open(settings, embedder, Arc::new(SystemClock)).await.err().unwrap())
    };
    let mut as_owner = settings();
    as_owner.storage.database_url = world().manifest.cells[0].database_url.clone();
    assert!(why(as_owner, Down::of_the_cell().await).await.contains("row security"));
}

#[tokio::test]
async fn what_was_acknowledged_survives_kill_9() {
    let mut own = World::start();
    let mut tenant = own.tenant().await;
    let (kept, held) = (
        tenant.publish("Our puppy chewed the sofa.", json!({})).await,
        tenant.writer.remember("Still held.", json!({})).await,
    );
    let keys = own.manifest.keys.writer.clone();
    own.crash();
    tenant.admin = tenant.admin.at(&own.manifest.url);
    let writer = tenant.writer.at(&own.manifest.url);
    assert_eq!(writer.recall("dog", json!({})).await, [kept]);
    assert!(writer.sees(&held).await);
    writer.remember("And it goes on.", json!({})).await;
    assert!(matches!(tenant.journal().await.last().unwrap().event, Event::Held { .. }));
    assert_eq!(own.manifest.keys.writer, keys);
}
