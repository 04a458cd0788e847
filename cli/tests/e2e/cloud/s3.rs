//! Attachments, markers and the lake in a bucket.
//!
//! On a runtime of one thread the Delta kernel starts runtimes of its own, whose end cuts pooled connections.

use std::{path::Path, time::Duration};

use oml_testkit::{StandIn, cloud_options};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{
    cells::cluster::Cluster,
    lake::{assert_level, drain, files_under, leader},
    world::until,
};

/// The first cell keeps everything in MinIO, and any other in folders.
async fn start(home: &Path, cells: usize) -> (StandIn, Cluster) {
    let minio = StandIn::minio(home, &["bucket"]).await.unwrap();
    let place = |prefix: &str| format!("s3://bucket/{prefix}?{}", cloud_options(&minio.url())).parse().unwrap();
    let cluster = Cluster::start_with(cells, async |number, site| {
        if number == 0 {
            (site.settings.objects, site.lakewriter.lake, site.reconciler.lake) =
                (place("cell/objects"), place("cell/my lake"), place("cell/my lake"));
        }
    });
    let cluster = cluster.await;
    let probe = cluster.cells[0].lakewriter.clone();
    until("MinIO to serve", async || probe.open().await.unwrap().1.refresh().await.is_ok()).await;
    (minio, cluster)
}

#[tokio::test(flavor = "multi_thread")]
async fn files_and_the_lake_live_in_a_bucket_and_leave_it_with_their_tenant() {
    let home = tempfile::tempdir().unwrap();
    let (_minio, cluster) = start(home.path(), 2).await;
    let (site, tenant, mut old) =
        (&cluster.cells[0], cluster.tenant().await, leader(&cluster.cells[0].lakewriter, 1).await);
    let stored = |part: &str| {
        files_under(&home.path().join("s3/bucket"))
            .iter()
            .filter(|path| path.ends_with("xl.meta") && path.to_str().unwrap().contains(part))
            .count()
    };
    let large: Vec<u8> = (0..6 << 20).map(|at: u32| (at % 251) as u8).collect();
    let (file, small) = (
        tenant.writer.upload("large.bin", "application/octet-stream", large.clone()).await,
        tenant.writer.upload("a.txt", "text/plain", "Notes.").await,
    );
    let (kept, erased) = (
        tenant.publish("Kept.", json!({"attachments": [file]})).await,
        tenant.publish("Erased.", json!({"attachments": [small]})).await,
    );
    drain(&mut old).await;
    assert_eq!(stored("/files/"), 2);
    tenant.admin.act(&erased, "erase").await;
    assert_eq!((stored("/files/"), stored("/markers/") > 0), (1, true));

    let mut writer = leader(&site.lakewriter, 2).await;
    assert!(old.round().await.is_err());
    assert_level(site, &mut writer, &tenant, &[&kept]).await;

    cluster.move_to(&tenant, 1).await;
    drain(&mut writer).await;
    writer.lake().vacuum(Duration::ZERO).await.unwrap();
    assert_eq!(stored(&tenant.id), 1, "only the marker stays");
    cluster.move_to(&tenant, 0).await;
    assert!(tenant.reader.download(&format!("/v1/memories/{kept}"), &file).await.bytes().await.unwrap() == large);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_the_store_down_writes_and_recalls_go_on_and_the_lake_catches_up() {
    let (home, stop) = (tempfile::tempdir().unwrap(), CancellationToken::new());
    let (mut minio, cluster) = start(home.path(), 1).await;
    let (site, tenant) = (&cluster.cells[0], cluster.tenant().await);
    let running = tokio::spawn(site.lakewriter.writer().await.unwrap().run(stop.clone()));
    let file = tenant.writer.upload("notes.txt", "text/plain", "The zymurgist brews on Mondays.").await;
    let before = tenant.publish("See the notes.", json!({"attachments": [file]})).await;
    tenant.until_lake_is_level().await;

    minio.kill().await.unwrap();
    let during = tenant.publish("The spare key is with the porter.", json!({})).await;
    assert_eq!(tenant.reader.recall("who has the spare key", json!({"limit": 1})).await, [during.as_str()]);
    assert_eq!(tenant.reader.recall("zymurgist", json!({"mode": "lexical"})).await, [before.as_str()]);
    let upload = tenant
        .writer
        .client
        .request(reqwest::Method::POST, "/v1/attachments")
        .header("content-type", "text/plain")
        .body("More.");
    assert_eq!(tenant.writer.send(upload).await.0, 503);
    until("the lag to show", async || tenant.admin.get("/v1/status").await["lake_lag_seconds"].as_f64().unwrap() > 2.0)
        .await;

    minio.resume().await.unwrap();
    tenant.until_lake_is_level().await;
    stop.cancel();
    running.await.unwrap();
    assert_level(site, &mut leader(&site.lakewriter, i64::MAX).await, &tenant, &[before, during]).await;
}
