//! Lakewriters that die or compete, and rows that cannot be written.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use futures::stream::BoxStream;
use oml_app::{
    Error, Result,
    ports::{Lake, LakeFile},
};
use oml_domain::{
    TenantId,
    lake::{Measure, Part},
};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::{
    cells::{cluster::Cluster, load::Load},
    world::until,
};

/// The real lake, of a writer that dies just before or just after its commit to one table.
struct Doomed {
    lake: Box<dyn Lake>,
    at: Table,
    is_after: bool,
}

#[async_trait]
impl Lake for Doomed {
    async fn commit(&mut self, table: Table, added: Vec<LakeFile>, removed: Vec<LakeFile>) -> Result<()> {
        if table != self.at || self.is_after {
            self.lake.commit(table, added, removed).await?;
        }
        if table == self.at { Err(Error::broken("it died")) } else { Ok(()) }
    }

    async fn refresh(&mut self) -> Result<()> {
        self.lake.refresh().await
    }

    async fn claim(&mut self, token: i64) -> Result<bool> {
        self.lake.claim(token).await
    }

    fn tenants(&self) -> Vec<TenantId> {
        self.lake.tenants()
    }

    fn files(&self, table: Table, tenant: TenantId) -> &[LakeFile] {
        self.lake.files(table, tenant)
    }

    async fn write(&self, tenant: TenantId, part: Part, rows: BoxStream<'_, Result<Rows>>) -> Result<Option<LakeFile>> {
        self.lake.write(tenant, part, rows).await
    }

    fn read(&self, file: &LakeFile) -> BoxStream<'static, Result<Rows>> {
        self.lake.read(file)
    }

    async fn tags(&self, table: Table, tenant: TenantId) -> Result<HashMap<String, String>> {
        self.lake.tags(table, tenant).await
    }

    async fn vacuum(&mut self, retention: Duration) -> Result<()> {
        self.lake.vacuum(retention).await
    }
}

#[tokio::test]
async fn a_death_before_or_after_any_commit_leaves_no_duplicate_and_no_gap() {
    let cluster = Cluster::start(1).await;
    let (site, tenant, mut promoted) = (&cluster.cells[0], cluster.tenant().await, Vec::new());
    for (number, (at, is_after)) in (1..).zip(Table::ALL.into_iter().flat_map(|table| [(table, false), (table, true)]))
    {
        // One tenant's lake is begun in the round that dies, and the other's is added to.
        let fresh = cluster.tenant().await;
        let first = fresh.publish("The first.", json!({})).await;
        for n in 0..2 {
            promoted.push(tenant.publish(&format!("Before death {number}, {n}."), json!({})).await);
        }
        tenant.admin.act(&promoted.remove(0), "demote").await;
        let (source, lake) = site.lakewriter.open().await.unwrap();
        let mut doomed = Lakewriter::new(source, Box::new(Doomed { lake, at, is_after }));
        assert!(doomed.lake().claim(2 * number).await.unwrap());
        assert_eq!(doomed.round().await.unwrap_err().to_string(), "it died");

        promoted.push(tenant.publish(&format!("After death {number}."), json!({})).await);
        let mut heir = leader(&site.lakewriter, 2 * number + 1).await;
        let seen = assert_level(site, &mut heir, &tenant, &promoted).await;
        assert_eq!(
            (seen.total(Measure::Promoted), seen.total(Measure::Demoted)),
            (3 * number, number),
            "{at:?} {is_after}"
        );
        assert_eq!(assert_level(site, &mut heir, &fresh, &[first]).await.total(Measure::Promoted), 1);
    }
}

#[tokio::test]
async fn a_leader_that_was_deposed_can_neither_commit_nor_vacuum() {
    let cluster = Cluster::start(1).await;
    let (site, tenant, mut old) =
        (&cluster.cells[0], cluster.tenant().await, leader(&cluster.cells[0].lakewriter, 1).await);
    let mut promoted = vec![tenant.publish("One.", json!({})).await];
    drain(&mut old).await;
    let mut new = leader(&site.lakewriter, 2).await;
    for n in 0..3 {
        promoted.push(tenant.publish(&format!("Note {n}."), json!({})).await);
        let (stale, fresh) = tokio::join!(old.round(), new.round());
        fresh.unwrap();
        // A later round may find nothing to commit, so each table is also tried outright.
        assert!(n > 0 || stale.is_err());
        for table in Table::ALL {
            assert!(old.lake().commit(table, Vec::new(), Vec::new()).await.is_err(), "{table:?} in round {n}");
        }
    }
    assert!(old.lake().vacuum(Duration::ZERO).await.is_err() && !old.lake().claim(1).await.unwrap());
    assert_level(site, &mut new, &tenant, &promoted).await;
}

#[tokio::test]
async fn two_that_keep_taking_the_lease_from_each_other_write_each_entry_once() {
    let cluster = Cluster::start(1).await;
    let (site, tenant, stop) = (&cluster.cells[0], cluster.tenant().await, CancellationToken::new());
    let (load, database, mut tokens) = (Load::on(&tenant), site.database().await, std::collections::BTreeSet::new());
    let writers = [site.lakewriter.writer().await.unwrap(), site.lakewriter.writer().await.unwrap()]
        .map(|writer| tokio::spawn(writer.run(stop.clone())));
    // The lease runs out behind its holder's back, so each goes on believing that it leads.
    until("four changes of leader", async || {
        tokens.insert(
            database
                .query_one("update lake_lease set until = now() returning token", &[])
                .await
                .unwrap()
                .get::<_, i64>(0),
        );
        tokens.len() > 5
    })
    .await;
    assert_eq!(load.check(&tenant).await, 0);
    tenant.until_lake_is_level().await;
    stop.cancel();
    futures::future::try_join_all(writers).await.unwrap();
    assert_level(site, &mut leader(&site.lakewriter, i64::MAX).await, &tenant, &[""; 0]).await;
}

#[tokio::test]
async fn rows_that_cannot_be_read_are_set_aside_and_block_nothing() {
    let cluster = Cluster::start(1).await;
    let (site, tenant, other) = (&cluster.cells[0], cluster.tenant().await, cluster.tenant().await);
    let (bad, good, theirs) = (
        tenant.publish("One.", json!({})).await,
        tenant.publish("Two.", json!({})).await,
        other.publish("Three.", json!({})).await,
    );
    let damage = format!(
        "set session_replication_role = replica; update memories set record = '[]' where id = '{bad}';
         update journal set event = 'not JSON' where tenant = '{}' and seq = 4",
        tenant.id
    );
    site.database().await.batch_execute(&damage).await.unwrap();
    assert_level(site, &mut leader(&site.lakewriter, 1).await, &other, &[theirs]).await;
    let (seen, status) = (Seen::of(&site.reconciler, &tenant).await, tenant.admin.get("/v1/status").await);
    assert_eq!((seen.ids(), seen.bronze[3].seq), (vec![good.as_str()], 5));
    assert_eq!((&status["lake_pending"], &status["lake_set_aside"]), (&json!(0), &json!(2)));
    let (outcome, reports) = reconcile(&reconciling(&site.reconciler, &tenant)).await;
    assert_eq!((outcome.right, &reports[0]["set_aside"]), (1, &json!(2)));
}
