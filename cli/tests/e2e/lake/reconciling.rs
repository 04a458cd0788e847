//! Finding and repairing a lake that is wrong.

use futures::{StreamExt, stream};
use oml_api::crypto::sha256;
use oml_domain::{Event, lake::Part};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::*;
use crate::{
    cells::{
        cluster::{Cluster, folder},
        load::Load,
    },
    world::list,
};

#[tokio::test]
async fn a_deleted_file_a_changed_row_and_an_extra_row_are_found_and_repaired() {
    let cluster = Cluster::start(1).await;
    let (site, tenant, mut writer) =
        (&cluster.cells[0], cluster.tenant().await, leader(&cluster.cells[0].lakewriter, 1).await);
    let promoted = [
        tenant.publish("The spare key is with the porter.", json!({})).await,
        tenant.publish("The porter leaves at six.", json!({})).await,
    ];
    let seen = assert_level(site, &mut writer, &tenant, &promoted).await;
    let run = Reconciling { state_dir: Some(cluster.path().join("folds")), ..reconciling(&site.reconciler, &tenant) };
    assert_eq!(reconcile(&run).await.0.right, 1);

    let (path, at) = find(site, &seen.silver[0].ciphertext).unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[at + 20] ^= 1;
    std::fs::write(&path, &bytes).unwrap();
    let bronze = seen.files.iter().find(|path| path.starts_with("bronze")).unwrap();
    std::fs::remove_file(folder(&site.lakewriter.lake).join(bronze)).unwrap();
    let extra = SilverRow { memory_id: "f".repeat(32), ..seen.silver[1].clone() };
    let (part, rows) =
        (Part::Silver(oml_domain::lake::Span::at(extra.seq)), stream::iter([Ok(Rows::Silver(vec![extra]))]).boxed());
    let file = writer.lake().write(tenant.id.parse().unwrap(), part, rows).await.unwrap();
    writer.lake().commit(Table::Silver, Vec::from_iter(file), Vec::new()).await.unwrap();

    let (outcome, reports) = reconcile(&run).await;
    let counts = ["missing", "extra", "altered"].map(|verdict| reports[0][verdict].as_u64().unwrap() as usize);
    assert_eq!((outcome.wrong, counts), (1, [seen.bronze.len() + 1, 1, 1]));
    let altered = list(&reports[0]["examples"]).iter().find(|example| example["verdict"] == "altered").unwrap();
    let digests =
        [&bytes[at..][..seen.silver[0].ciphertext.len()], &seen.silver[0].ciphertext].map(|bytes| sha256(&[bytes]));
    assert_eq!(*altered, json!({"table": "silver", "verdict": "altered", "row": promoted[0], "digests": digests}));

    let stop = CancellationToken::new();
    let running = tokio::spawn(writer.run(stop.clone()));
    let repairing = Reconciling {
        repair: Some(site.wire.url.clone()),
        cluster_token: Some(site.settings.cluster_token.clone()),
        ..run
    };
    assert_eq!(reconcile(&repairing).await.0, Outcome { repaired: 1, ..Outcome::default() });
    stop.cancel();
    running.await.unwrap();
    assert!(
        tenant
            .journal()
            .await
            .iter()
            .any(|entry| matches!(entry.event, Event::LakeRepaired(found) if found.altered == 1))
    );
    assert_level(site, &mut leader(&site.lakewriter, i64::MAX).await, &tenant, &promoted).await;
}

#[tokio::test]
async fn a_lake_that_is_only_behind_is_not_called_wrong() {
    let cluster = Cluster::start(1).await;
    let (site, tenant, mut writer) =
        (&cluster.cells[0], cluster.tenant().await, leader(&cluster.cells[0].lakewriter, 1).await);
    let (run, load) = (
        Reconciling { state_dir: Some(cluster.path().join("folds")), ..reconciling(&site.reconciler, &tenant) },
        Load::on(&tenant),
    );
    for n in 0..4 {
        let id = tenant.publish(&format!("Note {n}."), json!({})).await;
        let (_, (outcome, reports)) = tokio::join!(writer.round(), reconcile(&run));
        assert_eq!((outcome.right, reports), (1, Vec::<Value>::new()));
        tenant.admin.act(&id, ["demote", "erase"][n % 2]).await;
        assert_eq!(reconcile(&run).await.0.right, 1);
    }
    load.check(&tenant).await;
    site.database().await.batch_execute("update outbox set at = at - interval '1 hour'").await.unwrap();
    assert_eq!(
        reconcile(&run).await.0,
        Outcome { failed: 1, ..Outcome::default() },
        "a lake that has stalled was called right"
    );
}
