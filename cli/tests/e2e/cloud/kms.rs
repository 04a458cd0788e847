//! Root keys in AWS KMS.

use oml_cell::{RootKey, Roots, rewrap_signing_key};
use oml_domain::TenantId;
use oml_testkit::{StandIn, cloud_options, create_kms_key};
use serde_json::json;

use crate::{
    cells::cluster::{Cluster, Site},
    world::{Tenant, until},
};

async fn new_key(moto: &StandIn) -> RootKey {
    format!("aws-kms:{}?{}", create_kms_key(&moto.url()).await.unwrap(), cloud_options(&moto.url())).parse().unwrap()
}

/// Makes a key the root from the next start on, and keeps the last one as an old key.
async fn adopt(site: &mut Site, root_key: RootKey) {
    let roots = Roots { root_key, old_root_keys: vec![site.indexer.roots.root_key.clone()] };
    rewrap_signing_key(&site.settings.signing_key_file, &*roots.open().await.unwrap()).await.unwrap();
    (site.settings.storage.roots, site.indexer.roots) = (roots.clone(), roots);
}

fn forget_old(site: &mut Site) {
    site.settings.storage.roots.old_root_keys.clear();
    site.indexer.roots.old_root_keys.clear();
}

async fn assert_serves(tenant: &Tenant, kept: &str) {
    tenant.until_served().await;
    assert_eq!(tenant.reader.recall("who has the spare key", json!({"limit": 1})).await, [kept]);
    tenant.publish(&format!("Entry {} went through.", tenant.journal().await.len()), json!({})).await;
}

#[tokio::test]
async fn a_key_opens_only_for_its_tenant_and_under_no_other_kind_of_root() {
    let home = tempfile::tempdir().unwrap();
    let moto = StandIn::moto(home.path()).await.unwrap();
    let kms = Roots::only(new_key(&moto).await).open().await.unwrap();
    let [ours, theirs]: [TenantId; 2] = ["1", "2"].map(|digit| digit.repeat(32).parse().unwrap());
    // The first call has moto load its KMS, which can take longer than a call may.
    until("moto", async || kms.wrap(ours, &[7; 32]).await.is_ok()).await;
    let wrapped = kms.wrap(ours, &[7; 32]).await.unwrap();
    assert_eq!(*kms.unwrap(ours, &wrapped).await.unwrap(), [7; 32]);
    assert!(matches!(kms.unwrap(theirs, &wrapped).await, Err(oml_app::Error::Broken(_))));
    // A second key in moto would prove nothing, since moto decrypts whichever key a request names.
    let file = home.path().join("root.key");
    oml_cell::create_key_file(&file).unwrap();
    let other = Roots::only(RootKey::File(file)).open().await.unwrap();
    assert!(matches!(other.unwrap(ours, &wrapped).await, Err(oml_app::Error::Broken(_))));
    assert!(
        Roots::only(format!("aws-kms:a?{}&colour=red", cloud_options(&moto.url())).parse().unwrap())
            .open()
            .await
            .is_err()
    );
}

#[tokio::test]
async fn moves_and_rotations_work_between_any_two_kinds_of_root_key() {
    let home = tempfile::tempdir().unwrap();
    let moto = StandIn::moto(home.path()).await.unwrap();
    let cluster = Cluster::start_with(3, async |number, site| {
        if number > 0 {
            adopt(site, new_key(&moto).await).await;
            forget_old(site);
        }
    });
    let mut cluster = cluster.await;
    let tenant = cluster.tenant().await;
    let kept = tenant.publish("The spare key is with the porter.", json!({})).await;
    for cell in [1, 2, 0] {
        cluster.move_to(&tenant, cell).await;
        assert_serves(&tenant, &kept).await;
    }

    let (site, file) = (&mut cluster.cells[0], home.path().join("root.key"));
    oml_cell::create_key_file(&file).unwrap();
    for root in [new_key(&moto).await, new_key(&moto).await, RootKey::File(file)] {
        adopt(site, root).await;
        site.restart().await;
        assert_serves(&tenant, &kept).await;
        tenant.admin.post("/v1/tenant-key/rotate", json!({})).await;
        forget_old(site);
        site.restart().await;
        assert_serves(&tenant, &kept).await;
    }
}

#[tokio::test]
async fn with_kms_down_a_cached_tenant_serves_and_another_gets_503() {
    let home = tempfile::tempdir().unwrap();
    let mut moto = StandIn::moto(home.path()).await.unwrap();
    let mut cluster = Cluster::start_with(1, async |_, site| adopt(site, new_key(&moto).await).await).await;
    let (cached, cold) = (cluster.tenant().await, cluster.tenant().await);
    let kept = cached.publish("The spare key is with the porter.", json!({})).await;
    cluster.cells[0].restart().await;
    assert_serves(&cached, &kept).await;

    moto.kill().await.unwrap();
    for _ in 0..3 {
        assert_eq!(cold.reader.try_get("/v1/me").await.1["code"], "unavailable");
    }
    assert_serves(&cached, &kept).await;
    assert_eq!(cached.admin.refused("/v1/tenant-key/rotate", json!({})).await, "unavailable");
}
