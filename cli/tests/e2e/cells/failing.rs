//! Parts that die.

use oml_domain::tenure::Tenure;
use serde_json::json;

use super::{cluster::Cluster, load::Load, wire::When};
use crate::world::until;

#[derive(Clone, Copy)]
enum Victim {
    Control,
    Router,
    Source,
    Target,
}

/// The orders of a move, each with whether it goes to the target.
const STEPS: [(&str, bool); 6] =
    [("send", false), ("copy", true), ("freeze", false), ("verify", true), ("activate", true), ("purge", false)];

/// For each order, on its way and once it is carried out: loses it, and kills the victim there. Each stop has a tenant
/// of its own, so the moves before it are at later steps when it strikes, and are hit again.
async fn survives_the_death_of(victim: Victim) {
    let (mut cluster, mut moving) = (Cluster::start(2).await, Vec::new());
    for ((act, to_target), when) in STEPS.into_iter().flat_map(|step| [(step, When::Before), (step, When::After)]) {
        let tenant = cluster.tenant().await;
        let (load, caught) = (Load::on(&tenant), cluster.cells[usize::from(to_target)].wire.trap(act, when, &tenant));
        cluster.begin_move(&tenant, 1).await;
        let caught = caught.await;
        let tenures = [cluster.cells[0].tenure(&tenant).await, cluster.cells[1].tenure(&tenant).await];
        assert!(tenures.iter().any(|tenure| tenure.serves().is_err()), "{act} {when:?}");
        match victim {
            Victim::Control => cluster.control.kill().await,
            Victim::Router => cluster.router.kill().await,
            Victim::Source => cluster.cells[0].party.kill().await,
            Victim::Target => cluster.cells[1].party.kill().await,
        }
        drop(caught);
        match victim {
            Victim::Control => cluster.start_control().await,
            Victim::Router => cluster.start_router().await,
            Victim::Source => cluster.cells[0].start().await,
            Victim::Target => cluster.cells[1].start().await,
        }
        tenant.until_served().await;
        until("the cut-over", async || cluster.cells[0].tenure(&tenant).await != Tenure::Sending).await;
        let failed = load.check(&tenant).await;
        assert!(failed == 0 || !matches!(victim, Victim::Control), "{act} {when:?}: {failed} writes failed");
        moving.push((tenant, act, when));
    }
    for (tenant, act, when) in moving {
        let owner = cluster.settled(&tenant).await;
        assert_eq!(cluster.cells[owner].tenure(&tenant).await, Tenure::Serving, "{act} {when:?}");
        until("the other copy to go", async || cluster.cells[1 - owner].tenure(&tenant).await == Tenure::Gone).await;
        assert_eq!(Load::on(&tenant).check(&tenant).await, 0, "{act} {when:?}");
    }
}

#[tokio::test]
async fn a_move_survives_the_control_planes_death_at_each_step() {
    survives_the_death_of(Victim::Control).await;
}

#[tokio::test]
async fn a_move_survives_the_routers_death_at_each_step() {
    survives_the_death_of(Victim::Router).await;
}

#[tokio::test]
async fn a_move_survives_the_sources_death_at_each_step() {
    survives_the_death_of(Victim::Source).await;
}

#[tokio::test]
async fn a_move_survives_the_targets_death_at_each_step() {
    survives_the_death_of(Victim::Target).await;
}

#[tokio::test]
async fn a_frozen_tenant_whose_target_stays_down_is_thawed() {
    let mut cluster = Cluster::start(2).await;
    let tenant = cluster.tenant().await;
    let (load, frozen) = (Load::on(&tenant), cluster.cells[1].wire.trap("verify", When::Before, &tenant));
    cluster.begin_move(&tenant, 1).await;
    let frozen = frozen.await;
    cluster.cells[1].party.kill().await;
    drop(frozen);
    assert_eq!(cluster.settled(&tenant).await, 0);
    assert_eq!(load.check(&tenant).await, 0);
    cluster.cells[1].start().await;
    until("the stray copy to go", async || cluster.cells[1].tenure(&tenant).await == Tenure::Gone).await;
}

#[tokio::test]
async fn tenants_write_and_recall_with_the_control_plane_down_and_everything_else_restarted() {
    let mut cluster = Cluster::start(2).await;
    let (stayed, moved) = (cluster.tenant().await, cluster.tenant().await);
    cluster.move_to(&moved, 1).await;
    cluster.control.kill().await;
    cluster.router.kill().await;
    cluster.start_router().await;
    for cell in &mut cluster.cells {
        cell.restart().await;
    }
    for tenant in [stayed, moved] {
        tenant.until_served().await;
        let id = tenant.publish("The spare key is with the porter.", json!({})).await;
        assert_eq!(tenant.reader.recall("who has the spare key", json!({})).await, [id]);
    }
    until("the router", async || {
        cluster.operator.client.request(reqwest::Method::GET, "/healthz").send().await.is_ok()
    })
    .await;
    assert_eq!(cluster.operator.try_post("/v1/tenants", json!({"name": "late"})).await.0, 503);
}
