//! A loud tenant and a quiet one on the same server.

use std::time::Duration;

use futures::{future::join_all, stream};
use serde_json::json;
use tokio::time::sleep;

use crate::{replica::Replica, world::world};

#[tokio::test]
async fn a_request_that_waits_for_its_turn_sees_nothing_from_after_its_key_was_revoked() {
    let (loud, quiet, replica) = (world().tenant().await, world().tenant().await, Replica::start().await);
    let (writer, reader, neighbour) =
        (loud.writer.at(&replica.url), loud.reader.at(&replica.url), quiet.reader.at(&replica.url));
    // Each upload that never ends holds a turn for as long as one can be held.
    let stall = async |from: Duration| {
        sleep(from).await;
        let endless = || reqwest::Body::wrap_stream(stream::pending::<std::io::Result<Vec<u8>>>());
        let uploads = 0..2 * std::thread::available_parallelism().unwrap().get();
        join_all(uploads.map(|_| writer.upload("slow.txt", "text/plain", endless()))).await
    };
    let murmur = async {
        loop {
            neighbour.search("anything", json!({})).await;
            sleep(Duration::from_millis(100)).await;
        }
    };
    let revoked_meanwhile = async {
        sleep(Duration::from_millis(600)).await;
        let revoke = async {
            sleep(Duration::from_millis(100)).await;
            loud.admin.revoke(&loud.reader).await;
            loud.publish("The vault's code has changed.", json!({})).await
        };
        tokio::join!(reader.try_post("/v1/recall", json!({"query": "vault"})), revoke).0
    };
    let (status, answer) = tokio::select! {
        answer = revoked_meanwhile => answer,
        _ = async { tokio::join!(stall(Duration::ZERO), stall(Duration::from_millis(400)), murmur) } => unreachable!(),
    };
    // On a slow machine it may not have had to wait, and was answered before.
    assert!(status == 401 || answer["hits"] == json!([]), "{status} {answer}");
}
