//! What the tables hold.

use std::time::Duration;

use oml_domain::lake::{BLOCK, Measure};
use serde_json::json;

use super::*;
use crate::{
    cells::cluster::{Cluster, folder},
    world::text,
};

#[tokio::test]
async fn no_file_has_ciphertext_that_is_held_self_signed_or_erased() {
    let cluster = Cluster::start(1).await;
    let (site, tenant, mut writer) =
        (&cluster.cells[0], cluster.tenant().await, leader(&cluster.cells[0].lakewriter, 1).await);
    let kept = tenant
        .publish("The spare key is with the porter.", json!({"confidence": 0.5, "valid_from": "2026-03-01"}))
        .await;
    let [erased, demoted, old] = [
        tenant.publish("One.", json!({})).await,
        tenant.publish("Two.", json!({})).await,
        tenant.publish("Three.", json!({})).await,
    ];
    tenant.workarea("scratch", json!({"policy": {"self_sign": true}})).await;
    let signed = tenant.writer.remember("Nobody reviewed this.", json!({"workarea": "scratch"})).await;
    assert_eq!(tenant.writer.memory(&signed).await["state"], "promoted");
    let held = tenant.writer.remember("Still held.", json!({})).await;
    let status = tenant.admin.get("/v1/status").await;
    assert!(status["lake_pending"] == status["journal_seq"] && status["lake_lag_seconds"].as_f64().unwrap() > 0.0);

    let seen = assert_level(site, &mut writer, &tenant, &[&kept, &erased, &demoted, &old]).await;
    let (row, doomed) = (&seen.silver[0], ciphertext(site, &erased).await);
    assert_eq!(
        (&row.ciphertext, row.confidence, row.valid_from),
        (&ciphertext(site, &kept).await, Some(0.5), "2026-03-01".parse().ok())
    );
    assert!(
        find(site, &ciphertext(site, &held).await).is_none() && find(site, &ciphertext(site, &signed).await).is_none()
    );

    let erasure = format!("/v1/erasures/{}", text(&tenant.admin.act(&erased, "erase").await["id"]));
    let is_pending = async || {
        tenant.admin.get(&erasure).await["copies"]
            .as_array()
            .unwrap()
            .iter()
            .any(|copy| copy["class"] == "lake" && copy["state"] == "pending")
    };
    tenant.admin.act(&demoted, "demote").await;
    tenant.admin.act(&held, "erase").await;
    let new = tenant.publish("Three and a half.", json!({"supersedes": old})).await;
    assert!(is_pending().await);
    let seen = assert_level(site, &mut writer, &tenant, &[&kept, &new]).await;
    let measures = [
        Measure::Written,
        Measure::Promoted,
        Measure::SelfSigned,
        Measure::Demoted,
        Measure::Superseded,
        Measure::Erased,
    ];
    assert_eq!((measures.map(|measure| seen.total(measure)), is_pending().await), ([7, 5, 1, 1, 1, 2], false));

    std::fs::write(find(site, &doomed).unwrap().0.with_extension("parquet#1"), &doomed).unwrap();
    writer.lake().vacuum(Lakewriter::RETENTION).await.unwrap();
    assert!(find(site, &doomed).is_some(), "a query that is running would have lost its file");
    writer.lake().vacuum(Duration::ZERO).await.unwrap();
    assert!(find(site, &doomed).is_none() && find(site, &row.ciphertext).is_some());
    assert_level(site, &mut writer, &tenant, &[&kept, &new]).await;
}

#[tokio::test]
async fn many_commits_leave_few_files_and_a_checkpoint_and_a_full_block_is_one_file() {
    let cluster = Cluster::start(1).await;
    let (site, tenant, mut writer) =
        (&cluster.cells[0], cluster.tenant().await, leader(&cluster.cells[0].lakewriter, 1).await);
    let mut promoted = Vec::new();
    for n in 0..24 {
        promoted.push(tenant.writer.remember(&format!("Note {n}."), json!({})).await);
        tenant.dreamer.approve_all().await;
        drain(&mut writer).await;
    }
    assert!(assert_level(site, &mut writer, &tenant, &promoted).await.files.len() <= 9);
    assert!(folder(&site.lakewriter.lake).join("bronze/_delta_log/_last_checkpoint").exists());

    for batch in 0..=BLOCK / 500 {
        let items: Vec<_> =
            (0..500).map(|n| json!({"workarea": "main", "text": format!("Shelf {batch}, bolt {n}.")})).collect();
        tenant.writer.post("/v1/memories/batch", json!({"items": items})).await;
    }
    drain(&mut writer).await;
    tenant.admin.act(&promoted.remove(3), "demote").await;
    let seen = assert_level(site, &mut writer, &tenant, &promoted).await;
    assert_eq!(seen.files.iter().filter(|path| path.contains(&format!("1_1_{BLOCK}"))).count(), 2, "{:?}", seen.files);
    writer.lake().vacuum(Duration::ZERO).await.unwrap();
    let stored = files_under(folder(&site.lakewriter.lake));
    assert_eq!(stored.iter().filter(|path| path.to_str().unwrap().contains("tenant=")).count(), seen.files.len());
}

#[tokio::test]
async fn a_lake_follows_its_tenant_to_another_cell_and_through_a_restore() {
    let cluster = Cluster::start(2).await;
    let (tenant, [from, to]) = (cluster.tenant().await, [&cluster.cells[0], &cluster.cells[1]]);
    let (mut source, mut target) = (leader(&from.lakewriter, 1).await, leader(&to.lakewriter, 1).await);
    let kept = tenant.publish("The spare key is with the porter.", json!({})).await;
    assert_level(from, &mut source, &tenant, &[&kept]).await;
    cluster.move_to(&tenant, 1).await;
    assert_level(to, &mut target, &tenant, &[&kept]).await;
    drain(&mut source).await;
    source.lake().vacuum(Duration::ZERO).await.unwrap();
    assert!(files_under(folder(&from.lakewriter.lake)).iter().all(|path| !path.to_str().unwrap().contains(&tenant.id)));

    cluster.move_to(&tenant, 0).await;
    let erased = tenant.publish("The safe is behind the painting.", json!({})).await;
    cluster.dump().await;
    let lost = tenant.publish("This is lost.", json!({})).await;
    tenant.admin.act(&erased, "erase").await;
    assert_level(from, &mut source, &tenant, &[&kept, &lost]).await;
    cluster.restore().await;
    drain(&mut source).await;
    assert_eq!(
        Seen::of(&from.reconciler, &tenant).await.ids(),
        [&kept, &lost],
        "it took a journal that nobody had vouched for"
    );
    tenant.reader.try_get("/v1/me").await;
    cluster.until_fenced(&tenant).await;
    drain(&mut source).await;
    assert!(Seen::of(&from.reconciler, &tenant).await.files.is_empty());
    cluster.operate(&format!("tenant acknowledge {} --yes", tenant.name)).await;
    assert_level(from, &mut source, &tenant, &[&kept]).await;
}
