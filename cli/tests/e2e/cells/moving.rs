//! Moves that complete, are refused or are aborted. Those in which a part dies are in `failing`.

use std::collections::BTreeSet;

use futures::future::join_all;
use oml_api::{
    ClientError,
    authority::Authority,
    internal::{
        Act, Order,
        parcels::{Bookmark, KeyRequest, Ticket, Want},
    },
};
use oml_domain::{Event, tenure::Tenure};
use serde_json::json;

use super::{cluster::Cluster, load::Load, wire::When};
use crate::{
    database::tenant_tables,
    mcp,
    world::{Tenant, ids, list, text, until},
};

/// The tables in which a cell has rows of the tenant.
async fn traces(cluster: &Cluster, cell: usize, tenant: &Tenant) -> Vec<String> {
    let (database, mut found) = (cluster.cells[cell].database().await, Vec::new());
    for table in tenant_tables(&database).await {
        let any = format!("select from {table} where tenant = '{}' limit 1", tenant.id);
        found.extend(database.query_opt(&any, &[]).await.unwrap().map(|_| table));
    }
    found
}

#[tokio::test]
async fn everything_arrives_and_nothing_stays_behind() {
    let cluster = Cluster::start(2).await;
    let (tenant, neighbour) = (cluster.tenant().await, cluster.tenant().await);
    let (Tenant { admin, writer, dreamer, reader, .. }, theirs) =
        (&tenant, neighbour.publish("Ours stays.", json!({})).await);
    let file = writer.upload("notes.txt", "text/plain", "The zymurgist brews on Mondays.").await;
    let kept = tenant.publish("The spare key is with the porter.", json!({"attachments": [file]})).await;
    let doomed_file = writer.upload("safe.txt", "text/plain", "Twice left, once right.").await;
    let doomed = tenant.publish("The safe is behind the painting.", json!({"attachments": [doomed_file]})).await;
    let erased = tenant.publish("The alarm code is a birthday.", json!({})).await;
    admin.act(&erased, "erase").await;
    admin.post("/v1/tenant-key/rotate", json!({})).await;
    let simulation =
        admin.post("/v1/simulations", json!({"name": "drill", "audience": [writer.key_id(), dreamer.key_id()]})).await;
    let simulated = tenant.publish("The drill begins at noon.", json!({"simulation": simulation["id"]})).await;
    let (uncited, held) = (
        writer.upload("later.txt", "text/plain", "For later.").await,
        writer.once("held").remember("Still held.", json!({})).await,
    );
    let serve = dreamer.serves().await.remove(0);
    let reads = async || admin.get(&format!("/v1/audit/exposure/{kept}")).await;
    reader.recall("who has the spare key", json!({"limit": 1})).await;
    let exposure = reads().await;

    // What changes after the copy must arrive too.
    let copied = cluster.cells[0].wire.trap("freeze", When::Before, &tenant);
    cluster.begin_move(&tenant, 1).await;
    let copied = copied.await;
    assert_eq!(admin.refused("/v1/tenant-key/rotate", json!({})).await, "wrong_state");
    admin.act(&doomed, "erase").await;
    let late = admin.issue("reader", "latecomer", "root").await;
    drop(copied);
    assert_eq!(cluster.settled(&tenant).await, 1, "{}", cluster.placement(&tenant).await);

    assert_eq!(reads().await, exposure);
    assert_eq!(admin.get("/v1/status").await["index_pending"], 0);
    assert_eq!(late.get("/v1/me").await["key"]["principal"], "latecomer");
    assert_eq!(reader.recall("zymurgist", json!({"mode": "lexical"})).await, [kept.as_str()]);
    assert_eq!(reader.recall("who can let me in", json!({"mode": "semantic"})).await, [kept.as_str()]);
    assert_eq!(
        reader.download(&format!("/v1/memories/{kept}"), &file).await.text().await.unwrap(),
        "The zymurgist brews on Mondays."
    );
    assert!(writer.sees(&simulated).await && !reader.sees(&simulated).await);
    assert!(!reader.sees(&erased).await && !reader.sees(&doomed).await);
    assert_eq!(writer.once("held").remember("Still held.", json!({})).await, held);
    assert_eq!(dreamer.try_judge(&serve, "approve", None).await.1["state"], "promoted");
    writer.remember("It cites an upload from before.", json!({"attachments": [uncited]})).await;
    assert_eq!(cluster.cells[1].objects(&tenant, "files").len(), 2);
    let contents = format!("select from contents where memory in ('{erased}', '{doomed}')");
    assert!(cluster.cells[1].database().await.query(&contents, &[]).await.unwrap().is_empty());

    assert_eq!(traces(&cluster, 0, &tenant).await, ["heads"]);
    assert_eq!(
        (cluster.cells[0].objects(&tenant, "files").len(), cluster.cells[0].objects(&tenant, "markers").len()),
        (0, 1)
    );
    assert_eq!(reader.at(&cluster.cells[0].public.url()).try_get("/v1/me").await.0, 421);
    assert!(neighbour.reader.sees(&theirs).await);
}

#[tokio::test]
async fn evidence_from_before_and_after_moves_verifies_under_the_first_signer() {
    let cluster = Cluster::start(2).await;
    let tenant = cluster.tenant().await;
    let first = tenant.publish("Written in the first cell.", json!({})).await;
    assert_eq!(cluster.oml(&tenant.admin, "audit export -o early.jsonl").await.code, Some(0));
    for cell in [1, 0, 1] {
        cluster.operate(&format!("cell move {} cell-{}", tenant.name, cell + 1)).await;
        assert_eq!(cluster.settled(&tenant).await, cell);
        tenant
            .publish(
                &format!("Written after {} entries.", tenant.journal().await.len()),
                json!({"derives_from": [first]}),
            )
            .await;
    }
    let signers = tenant.admin.client.signers().await.unwrap();
    assert_eq!(
        BTreeSet::from_iter(tenant.journal().await.iter().map(|entry| entry.signer)),
        signers.iter().map(|signer| signer.id).collect()
    );
    assert_eq!(signers.len(), 2);

    for export in ["-o whole.jsonl", &format!("--memory {first} -o one.jsonl")] {
        let ran = cluster.oml(&tenant.admin, &format!("audit export {export}")).await;
        assert_eq!(ran.code, Some(0), "{}", ran.err);
    }
    cluster.witnessed(&tenant).await;
    for bundle in ["early.jsonl", "whole.jsonl", "one.jsonl"] {
        let verify = async |signer: usize| {
            cluster
                .oml(&tenant.admin, &format!("audit verify {bundle} --witness --signer {}", signers[signer].public_key))
                .await
        };
        let (first, second) = (verify(0).await, verify(1).await);
        assert!(first.code == Some(0) && first.out.contains("The witness agrees"), "{}", first.err);
        assert!(second.code == Some(1) && second.err.contains("given signer"), "{}", second.err);
    }
}

#[tokio::test]
async fn requests_that_a_freeze_overtakes_or_finds_are_answered_by_the_target() {
    let cluster = Cluster::start(2).await;
    let tenant = cluster.tenant().await;
    let kept = tenant.publish("The spare key is with the porter.", json!({})).await;
    let (load, is_over) = (Load::on(&tenant), std::cell::Cell::new(false));
    let agent = async |number: usize| {
        let mut written = Vec::new();
        while !is_over.get() {
            let claim = json!({"workarea": "main", "text": format!("Agent {number}, note {}.", written.len())});
            written.push(text(&mcp::call(&tenant.writer, "remember", claim).await["id"]).to_owned());
            let found =
                mcp::call(&tenant.reader, "recall", json!({"query": "spare key porter", "mode": "lexical"})).await;
            assert_eq!(ids(&found["hits"]), [kept.as_str()]);
            tenant.dreamer.approve_all().await;
            tokio::time::sleep(std::time::Duration::from_millis(40)).await;
        }
        written
    };
    let moves = async {
        cluster.move_to(&tenant, 1).await;
        cluster.move_to(&tenant, 0).await;
        is_over.set(true);
    };
    let (written, ()) = tokio::join!(join_all((0..2).map(agent)), moves);
    assert_eq!(load.check(&tenant).await, 0);
    tenant.dreamer.approve_all().await;
    assert_eq!(tenant.admin.get("/v1/status").await["held"], 0, "a lease was lost");
    for id in written.concat() {
        assert!(tenant.reader.sees(&id).await);
    }
}

#[tokio::test]
async fn a_move_to_a_cell_that_cannot_take_the_tenant_is_refused_with_the_reason() {
    let mut cluster = Cluster::start(2).await;
    let (tenant, bound) =
        (cluster.tenant().await, Tenant::create(&cluster.operator, json!({"regions": ["region-1"]})).await);
    let refused = async |cluster: &Cluster, tenant: &Tenant, reason: &str| {
        let (status, problem) =
            cluster.operator.try_post(&format!("/v1/tenants/{}/move", tenant.name), json!({"cell": "cell-2"})).await;
        assert!(status >= 400 && text(&problem["detail"]).contains(reason), "{reason}: {problem}");
        assert!(cluster.placement(tenant).await["move"].is_null());
        tenant.writer.remember(&format!("Still served: {reason}."), json!({})).await;
    };
    refused(&cluster, &bound, "region").await;
    cluster.operate("cell cordon cell-2").await;
    refused(&cluster, &tenant, "cordoned").await;
    cluster.operate("cell uncordon cell-2").await;
    cluster.register(1, json!({"capacity": 0})).await;
    refused(&cluster, &tenant, "full").await;
    cluster.register(1, json!({"capacity": 5})).await;
    cluster.cells[1].party.kill().await;
    refused(&cluster, &tenant, "cell-2").await;
}

#[tokio::test]
async fn a_copy_that_differs_or_does_not_verify_is_never_activated() {
    let cluster = Cluster::start(2).await;
    let (altered, forged) = (cluster.tenant().await, cluster.tenant().await);
    let source = cluster.cells[0].database().await;
    // Behind the triggers' back, so that the target never hears of it.
    source.batch_execute("set session_replication_role = replica").await.unwrap();

    forged.publish("The spare key is with the porter.", json!({})).await;
    let forgery = format!(
        "update journal set signature = (select signature from journal where tenant = '{0}' and seq = 1) where tenant = '{0}' and seq = 5",
        forged.id
    );
    source.batch_execute(&forgery).await.unwrap();
    altered.publish("The spare key is with the porter.", json!({})).await;
    source.batch_execute(&format!("insert into descents values ('{0}', '{0}', '{0}')", altered.id)).await.unwrap();

    for (tenant, reason) in [(&altered, "descents"), (&forged, "entry 5")] {
        let ran = cluster.oml(&cluster.operator, &format!("cell move {} cell-2", tenant.name)).await;
        assert!(ran.code == Some(1) && ran.err.contains(reason), "{}", ran.err);
        assert_eq!((cluster.settled(tenant).await, traces(&cluster, 1, tenant).await), (0, vec!["heads".to_owned()]));
        tenant.writer.remember("Still served.", json!({})).await;
    }
}

#[tokio::test]
async fn the_clusters_token_alone_neither_moves_nor_fetches_a_tenant() {
    let cluster = Cluster::start(2).await;
    let (tenant, source) = (cluster.tenant().await, cluster.cells[0].internal());
    let status =
        |error: ClientError| if let ClientError::Refused(problem) = error { problem.status } else { panic!("{error}") };
    let (id, cell) = (tenant.id.parse().unwrap(), source.site().await.unwrap().signer.id);
    let purge = Order { cell, tenant: id, epoch: 9, operator: None, act: Act::Purge };
    assert_eq!(
        status(source.order(&Authority::new(&cluster.secrets.cluster_token).sign(&purge)).await.unwrap_err()),
        401
    );
    let genuine = Authority::new(&cluster.secrets.control_secret).sign(&purge);
    assert_eq!(status(cluster.cells[1].internal().order(&genuine).await.unwrap_err()), 403);

    let sending = cluster.cells[1].wire.trap("copy", When::Before, &tenant);
    cluster.begin_move(&tenant, 1).await;
    let (_sending, epoch) = (sending.await, cluster.cells[0].entry(&tenant).await.unwrap().epoch);
    let (public_key, signature) = ("A".repeat(43) + "=", "A".repeat(86) + "==");
    assert_eq!(
        status(source.fetch_key(&KeyRequest { tenant: id, epoch, public_key, signature }).await.err().unwrap()),
        403
    );
    let ticket = Ticket { tenant: id, epoch, proof: id.uuid() };
    assert_eq!(status(source.fetch_parcel(ticket, Want::Page(Bookmark::default())).await.err().unwrap()), 403);
}

#[tokio::test]
async fn only_an_abort_thaws_a_frozen_tenant_and_the_journal_says_so() {
    let cluster = Cluster::start(2).await;
    let tenant = cluster.tenant().await;
    let (load, frozen) = (Load::on(&tenant), cluster.cells[0].wire.trap("freeze", When::After, &tenant));
    cluster.begin_move(&tenant, 1).await;
    let frozen = frozen.await;
    assert_eq!(cluster.cells[0].tenure(&tenant).await, Tenure::Frozen);
    assert!(cluster.operate("cell status").await.contains(&tenant.name));
    cluster.operate(&format!("cell move {} --abort", tenant.name)).await;
    drop(frozen);
    assert_eq!(cluster.settled(&tenant).await, 0);
    assert_eq!(load.check(&tenant).await, 0);
    let journal = tenant.journal().await;
    assert!(
        journal.windows(2).any(|pair| matches!(
            [&pair[0].event, &pair[1].event],
            [Event::HandedOver { .. }, Event::HandOverVoided {}]
        ))
    );
    assert_eq!(list(&tenant.admin.get("/v1/journal/signers").await["items"]).len(), 1);
    until("the copy to go", async || traces(&cluster, 1, &tenant).await == ["heads"]).await;
    assert_eq!(cluster.oml(&tenant.admin, "audit export").await.code, Some(0));
    cluster.move_to(&tenant, 1).await;
}

#[tokio::test]
async fn a_drained_cell_is_emptied_and_can_be_removed() {
    let cluster = Cluster::start(2).await;
    let (busy, suspended) = (cluster.tenant().await, cluster.tenant().await);
    let load = Load::on(&busy);
    cluster.operate(&format!("tenant suspend {}", suspended.name)).await;
    assert_eq!(cluster.oml(&cluster.operator, "cell remove cell-1").await.code, Some(1));
    cluster.operate("cell drain cell-1 --yes").await;
    assert_eq!((cluster.settled(&busy).await, cluster.settled(&suspended).await), (1, 1));
    cluster.operate("cell remove cell-1").await;
    assert_eq!(load.check(&busy).await, 0);
    assert_eq!(suspended.reader.try_get("/v1/me").await.1["code"], "suspended");
}
