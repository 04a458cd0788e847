//! Databases that go back in time: restored from a dump, or replaced by a standby.

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use oml_domain::{Event, tenure::Tenure};
use oml_local::Postgres;
use serde_json::json;

use super::{
    cluster::{Cluster, Site, folder},
    load::Load,
};
use crate::{
    database::dump_of,
    world::{connect, until},
};

impl Cluster {
    /// A streaming replica of the first cell's database, and a server on it.
    async fn add_standby(&self) -> (Postgres, Site) {
        let from = self.postgres.url("postgres");
        self.run(
            "pg_basebackup",
            &["--dbname", &from, "--pgdata=standby/data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"],
        )
        .await;
        std::fs::copy(self.path().join("postgres/password"), self.path().join("standby/password")).unwrap();
        let (postgres, mut site) =
            (Postgres::start(&self.path().join("standby")).await.unwrap(), self.cells[0].twin().await);
        site.use_server(&postgres);
        site.start().await;
        self.register(0, json!({"standby": site.endpoints("region-9")})).await;
        (postgres, site)
    }

    /// The first cell's server and database end at once, with no checkpoint.
    async fn lose_site(&mut self) {
        kill(Pid::from_raw(self.postgres.pid().unwrap()), Signal::SIGQUIT).unwrap();
        self.cells[0].party.kill().await;
        self.postgres.exited().await;
    }

    /// Brings the lost site back. The cluster keeps `successor` in place of its dead server.
    async fn revive_site(&mut self, successor: Postgres) -> Postgres {
        drop(std::mem::replace(&mut self.postgres, successor));
        let revived = Postgres::start(&self.path().join("postgres")).await.unwrap();
        self.cells[0].use_server(&revived);
        revived
    }
}

#[tokio::test]
async fn the_witness_notices_a_restore_and_an_erased_memory_does_not_come_back() {
    let mut cluster = Cluster::start(1).await;
    let (tenant, cut, forked, idle) =
        (cluster.tenant().await, cluster.tenant().await, cluster.tenant().await, cluster.tenant().await);
    let [kept, erased, demoted] = [
        tenant.publish("The spare key is with the porter.", json!({})).await,
        tenant.publish("The safe is behind the painting.", json!({})).await,
        tenant.publish("The porter leaves at six.", json!({})).await,
    ];
    let (revoked, nameless) =
        (tenant.admin.issue("reader", "former", "root").await, tenant.admin.issue("reader", "ada", "root").await);
    let content = format!("select encode(sealed, 'hex') from contents where memory = '{erased}'");
    let ciphertext: String = cluster.cells[0].database().await.query_one(&content, &[]).await.unwrap().get(0);
    cluster.dump().await;
    // The statements that this prepares must outlive the restore.
    assert_eq!(tenant.reader.recall("porter", json!({})).await.len(), 3);

    tenant.admin.act(&erased, "erase").await;
    tenant.admin.act(&demoted, "demote").await;
    tenant.admin.revoke(&revoked).await;
    tenant.admin.post("/v1/erasures", json!({"principal": "ada", "reason": "Asked to.", "dry_run": false})).await;
    for lossy in [&cut, &forked] {
        lossy.writer.remember("This is lost.", json!({})).await;
    }
    assert_eq!(cluster.oml(&forked.admin, "audit export -o lost.jsonl").await.code, Some(0));
    for seen in [&tenant, &cut, &forked] {
        cluster.witnessed(seen).await;
    }

    // The markers need no witness.
    cluster.control.kill().await;
    cluster.restore().await;
    assert_eq!(tenant.reader.try_get(&format!("/v1/memories/{erased}")).await.1["code"], "fenced");
    assert!(!dump_of(&cluster.cells[0].database().await, &tenant).await.contains(&ciphertext));
    for n in 0..5 {
        forked.writer.remember(&format!("This makes the journal longer than it was, {n}."), json!({})).await;
    }
    cluster.start_control().await;
    for lossy in [&tenant, &cut, &forked] {
        cluster.until_fenced(lossy).await;
    }
    idle.writer.remember("Nothing of mine was lost.", json!({})).await;

    let epoch = cluster.placement(&tenant).await["epoch"].as_i64().unwrap();
    cluster.operate(&format!("tenant acknowledge {} --yes", tenant.name)).await;
    assert_eq!(tenant.reader.recall("porter safe painting", json!({})).await, [kept]);
    assert_eq!(tenant.admin.memory(&erased).await["state"], "erased");
    assert_eq!((revoked.try_get("/v1/me").await.0, nameless.try_get("/v1/me").await.0), (401, 401));
    assert!(!tenant.admin.get("/v1/keys").await.to_string().contains("\"ada\""));
    assert!(
        tenant
            .journal()
            .await
            .iter()
            .any(|entry| matches!(entry.event, Event::Recovered { .. }) && entry.epoch > epoch)
    );
    assert_eq!(cluster.oml(&tenant.admin, "audit export").await.code, Some(0));

    cluster.operate("cell acknowledge cell-1 --yes").await;
    for recovered in [&tenant, &cut, &forked] {
        recovered.until_served().await;
        recovered.writer.remember("It goes on.", json!({})).await;
        cluster.witnessed(recovered).await;
        assert_eq!(cluster.placement(recovered).await["state"], "active");
    }
    let signer = forked.admin.client.signers().await.unwrap().remove(0).public_key;
    let ran = cluster.oml(&forked.admin, &format!("audit verify lost.jsonl --witness --signer {signer}")).await;
    assert!(ran.code == Some(1) && ran.err.contains("cut short or rewritten"), "{}", ran.err);
}

#[tokio::test]
async fn a_restore_does_not_bring_back_a_tenant_that_has_left() {
    let mut cluster = Cluster::start(2).await;
    let (moved, deleted) = (cluster.tenant().await, cluster.tenant().await);
    cluster.dump().await;
    cluster.move_to(&moved, 1).await;
    cluster.operate(&format!("tenant delete {} --yes", deleted.name)).await;
    cluster.control.kill().await;
    cluster.restore().await;
    for tenant in [&moved, &deleted] {
        assert_eq!(tenant.reader.at(&cluster.cells[0].public.url()).try_get("/v1/me").await.1["code"], "fenced");
    }
    cluster.start_control().await;
    for tenant in [&moved, &deleted] {
        until("the stale copy to go", async || cluster.cells[0].tenure(tenant).await == Tenure::Gone).await;
    }
    moved.writer.remember("It is served where it went.", json!({})).await;
}

#[tokio::test]
async fn an_erasure_is_acknowledged_only_once_its_marker_is_stored() {
    let cluster = Cluster::start(1).await;
    let tenant = cluster.tenant().await;
    let id = tenant.publish("The safe is behind the painting.", json!({})).await;
    let obstacle = folder(&cluster.cells[0].settings.objects).join(&tenant.id);
    std::fs::write(&obstacle, "where a folder should be").unwrap();
    for _ in 0..2 {
        assert_eq!(
            tenant.admin.refused(&format!("/v1/memories/{id}/erase"), json!({"reason": "Asked to."})).await,
            "unavailable"
        );
        assert!(!tenant.reader.sees(&id).await);
    }
    tenant.writer.remember("Writes go on.", json!({})).await;
    std::fs::remove_file(obstacle).unwrap();
    tenant.admin.act(&id, "erase").await;
    assert_eq!(cluster.cells[0].objects(&tenant, "markers").len(), 1);
}

#[tokio::test]
async fn a_synchronous_standby_takes_over_with_nothing_lost_and_the_old_site_is_fenced() {
    let mut cluster = Cluster::start(1).await;
    let tenant = cluster.tenant().await;
    let (standby, successor) = cluster.add_standby().await;
    let primary = connect(&cluster.postgres.url("postgres")).await;
    primary.batch_execute("alter system set synchronous_standby_names = '*'").await.unwrap();
    primary.batch_execute("select pg_reload_conf()").await.unwrap();
    let is_synchronous = "select from pg_stat_replication where sync_state = 'sync'";
    until("the standby", async || primary.query_opt(is_synchronous, &[]).await.unwrap().is_some()).await;

    let kept = tenant.publish("The spare key is with the porter.", json!({})).await;
    let load = Load::on(&tenant);
    cluster.witnessed(&tenant).await;
    cluster.lose_site().await;
    let epoch = cluster.placement(&tenant).await["epoch"].as_i64().unwrap();
    cluster.oml(&cluster.operator, "cell failover cell-1").await;
    assert!(successor.internal().site().await.unwrap().standby, "it failed over without --yes");
    cluster.operate("cell failover cell-1 --yes").await;
    until("the tenant to serve", async || tenant.admin.client.status().await.is_ok_and(|status| status.epoch > epoch))
        .await;
    load.check(&tenant).await;
    assert_eq!(tenant.reader.recall("who has the spare key", json!({})).await, [kept]);

    let _revived = cluster.revive_site(standby).await;
    cluster.cells[0].start().await;
    until("the old site to hear", async || cluster.cells[0].internal().site().await.unwrap().lost).await;
    let stale = tenant.writer.at(&cluster.cells[0].public.url());
    assert_eq!(
        stale.refused("/v1/memories", json!({"workarea": "main", "text": "To the old site."})).await,
        "misdirected"
    );
    assert_eq!(Load::on(&tenant).check(&tenant).await, 0);
    cluster.witnessed(&tenant).await;
    assert_eq!(cluster.placement(&tenant).await["state"], "active");
}

#[tokio::test]
async fn a_standby_that_lags_shows_the_loss_and_what_the_old_site_took_is_reported() {
    let mut cluster = Cluster::start(1).await;
    let tenant = cluster.tenant().await;
    let erased = tenant.publish("The safe is behind the painting.", json!({})).await;
    let (standby, _successor) = cluster.add_standby().await;
    let replica = connect(&standby.url("postgres")).await;
    replica.batch_execute("alter system set primary_conninfo = ''").await.unwrap();
    replica.batch_execute("select pg_reload_conf()").await.unwrap();
    until("the stream to end", async || {
        replica.query_opt("select from pg_stat_wal_receiver", &[]).await.unwrap().is_none()
    })
    .await;
    let lost = tenant.writer.remember("The standby never hears of this.", json!({})).await;
    tenant.admin.act(&erased, "erase").await;
    cluster.witnessed(&tenant).await;
    cluster.lose_site().await;

    let preview = cluster.oml(&cluster.operator, "cell failover cell-1").await;
    assert!((preview.out + &preview.err).contains(&tenant.name));
    cluster.operate("cell failover cell-1 --yes").await;
    tenant.until_served().await;
    assert!(!tenant.writer.sees(&lost).await && !tenant.reader.sees(&erased).await);

    let _revived = cluster.revive_site(standby).await;
    cluster.cells[0].start().await;
    until("the report", async || cluster.operate("cell status cell-1").await.contains(&tenant.name)).await;
    assert!(cluster.cells[0].internal().site().await.unwrap().lost && !tenant.writer.sees(&lost).await);
}
