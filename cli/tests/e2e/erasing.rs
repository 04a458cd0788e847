//! Erasure, its certificate, and what becomes of backups.

use oml_api::journal::SignedEntry;
use oml_cell::{
    RootKey, Roots, ServerSettings, Storage, create_key_file, rewrap_signing_key,
    tables::{OnErasure, TABLES},
};
use oml_domain::Code;
use serde_json::{Value, json};

use crate::{
    database::dump,
    replica::{Replica, settings},
    world::{Tenant, list, refusal, text, world},
};

async fn certificate(tenant: &Tenant, erased: &Value) -> Value {
    tenant.admin.get(&format!("/v1/erasures/{}", text(&erased["id"]))).await
}

#[tokio::test]
async fn an_erasure_leaves_no_row_or_object_of_content_and_a_signed_certificate() {
    let tenant = world().tenant().await;
    let file = tenant.writer.upload("scan.txt", "text/plain", "A scan.").await;
    tenant.writer.upload("again.txt", "text/plain", "A scan.").await;
    let old =
        tenant.publish("The patient has asthma.", json!({"subject": "u1", "key": "k", "attachments": [file]})).await;
    let new = tenant.publish("The patient has hay fever.", json!({"supersedes": old, "attachments": [file]})).await;
    tenant.writer.act(&new, "dispute").await;
    tenant.writer.remember("Still held.", json!({"subject": "u1"})).await;
    let erased =
        tenant.admin.post("/v1/erasures", json!({"subject": "u1", "reason": "Request 17.", "dry_run": false})).await;
    assert_eq!((&erased["count"], &erased["state"]), (&json!(3), &json!("done")));

    let database = world().database().await;
    for (table, ..) in TABLES.iter().filter(|(.., fate)| *fate != OnErasure::NoContent) {
        let rows = database.query(&format!("select from {table} where tenant = '{}'", tenant.id), &[]).await.unwrap();
        assert!(rows.is_empty(), "{table}");
    }
    assert!(tenant.objects().is_empty() && !tenant.writer.sees(&old).await);
    let tombstone = tenant.admin.memory(&old).await;
    assert!(tombstone["state"] == "erased" && tombstone.get("text").or(tombstone.get("subject")).is_none());

    let certificate = certificate(&tenant, &erased).await;
    let signed = SignedEntry {
        seq: 0,
        event: text(&certificate["signed"]).to_owned(),
        signature: text(&certificate["signature"]).to_owned(),
    };
    assert!(signed.is_signed_by(&tenant.admin.client.signers().await.unwrap()[0]));
    let statement: Value = serde_json::from_str(&signed.event).unwrap();
    assert!(
        statement["reason"] == "Request 17." && list(&statement["erased"]).len() == 3 && !signed.event.contains("u1")
    );
    let state_of =
        |class| list(&statement["copies"]).iter().find(|copy| copy["class"] == class).unwrap()["state"].clone();
    assert_eq!(
        ["data_keys", "attachments", "keys_in_backups", "index_in_backups"].map(state_of),
        ["destroyed", "destroyed", "outstanding", "outstanding"]
    );
}

#[tokio::test]
async fn what_derives_from_an_erased_memory_is_demoted_or_with_cascade_erased() {
    let tenant = world().tenant().await;
    for (cascade, count, state) in [(false, 1, "demoted"), (true, 3, "erased")] {
        let source = tenant.publish(&format!("Source {cascade}."), json!({})).await;
        let child = tenant.publish("Child.", json!({"derives_from": [source]})).await;
        let grandchild = tenant.publish("Grandchild.", json!({"derives_from": [child]})).await;
        for dry_run in [true, false] {
            let erased = tenant
                .admin
                .post(
                    &format!("/v1/memories/{source}/erase"),
                    json!({"reason": "x", "cascade": cascade, "dry_run": dry_run}),
                )
                .await;
            assert_eq!(
                (&erased["count"], &erased["demoted"]),
                (&json!(count), &if cascade { json!([]) } else { json!([child, grandchild]) })
            );
            assert_eq!(tenant.admin.memory(&grandchild).await["state"], if dry_run { "promoted" } else { state });
        }
    }
}

#[tokio::test]
async fn a_workarea_or_an_author_is_erased_in_full_and_no_further_than_the_admins_grants() {
    let tenant = world().tenant().await;
    tenant.workarea("below", json!({"parent": "main"})).await;
    tenant.workarea("main-2", json!({})).await;
    let items: Vec<_> = (0..300).map(|n| json!({"text": format!("Note {n}."), "workarea": "below"})).collect();
    tenant.writer.post("/v1/memories/batch", json!({"items": items})).await;
    let (elsewhere, theirs) = (
        tenant.writer.remember("Same.", json!({"workarea": "main-2"})).await,
        tenant.dreamer.remember("Same.", json!({})).await,
    );
    let deputy = tenant.admin.issue("admin", "deputy", "main").await;
    let erase = |what: &str, which: &str| json!({what: which, "reason": "x", "dry_run": false});
    assert_eq!(deputy.post("/v1/erasures", erase("author", "Writer-1")).await["count"], 300);
    assert_eq!(deputy.refused(&format!("/v1/memories/{elsewhere}/erase"), json!({"reason": "x"})).await, "not_found");
    assert!(tenant.dreamer.sees(&theirs).await);
    let by_admin = tenant.admin.post("/v1/erasures", erase("workarea", "main")).await;
    assert!(by_admin["count"] == 1 && tenant.writer.sees(&elsewhere).await);
    assert_eq!(deputy.try_get(&format!("/v1/erasures/{}", text(&by_admin["id"]))).await.0, 404);
    assert_eq!(tenant.admin.refused("/v1/erasures", json!({"reason": "x", "dry_run": false})).await, "invalid");
}

#[tokio::test]
async fn erasing_a_name_revokes_its_keys_and_rejects_its_held_work() {
    let tenant = world().tenant().await;
    let (kept, held) = (tenant.publish("Stays.", json!({})).await, tenant.writer.remember("Goes.", json!({})).await);
    let erase = |name| json!({"principal": name, "reason": "Left.", "dry_run": false});
    assert_eq!(tenant.admin.refused("/v1/erasures", erase("admin")).await, "wrong_state");
    let erased = tenant.admin.post("/v1/erasures", erase("writer-1")).await;
    assert_eq!(tenant.writer.try_get("/v1/me").await.0, 401);
    assert_eq!(tenant.dreamer.memory(&held).await["state"], "rejected");
    assert_eq!(tenant.dreamer.refused(&format!("/v1/memories/{held}/reopen"), json!({})).await, "wrong_state");
    for shown in
        [tenant.reader.memory(&kept).await, tenant.admin.get("/v1/keys").await, certificate(&tenant, &erased).await]
    {
        assert!(!shown.to_string().contains("writer-1"), "{shown}");
    }
}

#[tokio::test]
async fn what_a_nameless_author_wrote_never_comes_before_a_namesake_for_review() {
    let tenant = world().tenant().await;
    tenant.workarea("strict", json!({"policy": {"approvals": 2}})).await;
    tenant.workarea("solo", json!({"policy": {"self_sign": true}})).await;
    let reviewed = tenant.publish("Reviewed.", json!({})).await;
    let signed = tenant.writer.remember("Self-signed.", json!({"workarea": "solo"})).await;
    tenant.admin.post("/v1/erasures", json!({"principal": "writer-1", "reason": "Left.", "dry_run": false})).await;

    let (namesake, moving) = (tenant.admin.issue("dreamer", "writer-1", "root").await, json!({"workarea": "strict"}));
    assert_eq!(namesake.refused(&format!("/v1/memories/{reviewed}/move"), moving).await, "wrong_state");
    tenant.climb("solo", "committed").await;
    assert_eq!((namesake.approve_all().await, &tenant.admin.memory(&signed).await["state"]), (0, &json!("demoted")));
}

#[tokio::test]
async fn a_guarded_erasure_waits_for_a_second_identity() {
    let tenant = world().tenant().await;
    tenant.admin.post("/v1/workareas/main/policy", json!({"erase_needs_second": true})).await;
    let id = tenant.publish("Guarded.", json!({"subject": "u1"})).await;
    let asked =
        tenant.admin.post("/v1/erasures", json!({"subject": "u1", "reason": "Request.", "dry_run": false})).await;
    let proposal = tenant.dreamer.get(&format!("/v1/proposals/{}", text(&asked["proposal"]))).await;
    assert!(asked["state"] == "proposed" && proposal["of"] == "the memories about u1" && tenant.reader.sees(&id).await);
    assert_eq!((tenant.admin.ratify(&proposal).await.0, tenant.dreamer.ratify(&proposal).await.0), (403, 200));
    assert!(!tenant.reader.sees(&id).await && certificate(&tenant, &asked).await["count"] == 1);
}

#[tokio::test]
async fn an_erasure_that_is_cut_short_is_taken_up_again() {
    let (tenant, replica, database) = (world().tenant().await, Replica::start().await, world().database().await);
    let items: Vec<_> = (0..400).map(|n| json!({"text": format!("Note {n}."), "subject": "u1"})).collect();
    let last = tenant.writer.post("/v1/memories/batch", json!({"items": items})).await["results"][399]["id"].clone();
    // The last step waits for this lock, and its connection is ended while it does.
    database
        .batch_execute(&format!("begin; select from contents where memory = '{}' for update", text(&last)))
        .await
        .unwrap();
    let erasing = tenant.admin.try_post("/v1/erasures", json!({"subject": "u1", "reason": "x", "dry_run": false}));
    let end = "select pg_terminate_backend(pid) from pg_locks where not granted and pg_backend_pid() = any(pg_blocking_pids(pid))";
    let cut = crate::world::until("the erasure to wait", async || !database.query(end, &[]).await.unwrap().is_empty());
    assert_eq!(tokio::join!(erasing, cut).0.0, 503);
    assert_eq!(tenant.admin.get("/v1/status").await["held"], 150);
    database.batch_execute("rollback").await.unwrap();
    replica.tend(&tenant).await;
    assert_eq!(tenant.admin.get("/v1/status").await["held"], 0);
}

#[tokio::test]
async fn a_backup_from_before_an_erasure_is_closed_once_the_old_root_key_is_gone() {
    let (tenant, folder, database) = (world().tenant().await, tempfile::tempdir().unwrap(), world().database().await);
    let file = tenant.writer.upload("a.txt", "text/plain", "Kept file.").await;
    let (gone, kept) =
        (tenant.publish("The secret.", json!({})).await, tenant.publish("Kept.", json!({"attachments": [file]})).await);
    let sealed = ["tenant_keys", "contents", "names"];
    let ours = format!("where tenant = '{}'", tenant.id);
    for table in sealed {
        database
            .batch_execute(&format!("create temporary table old_{table} as select * from {table} {ours}"))
            .await
            .unwrap();
    }
    let old_key: Vec<u8> = database.query_one("select tenant_key from old_tenant_keys", &[]).await.unwrap().get(0);
    let erased = tenant.admin.act(&gone, "erase").await;

    let (old_root, new_root) = (settings().storage.roots.root_key, folder.path().join("root.key"));
    create_key_file(&new_root).unwrap();
    let (roots, signing_key_file) = (
        |old_root_keys| Roots { root_key: RootKey::File(new_root.clone()), old_root_keys },
        folder.path().join("signing.key"),
    );
    std::fs::copy(settings().signing_key_file, &signing_key_file).unwrap();
    rewrap_signing_key(&signing_key_file, &*roots(vec![old_root.clone()]).open().await.unwrap()).await.unwrap();
    let with_roots = async |old| {
        let storage = Storage { roots: roots(old), ..settings().storage };
        Replica::start_with(ServerSettings { storage, signing_key_file: signing_key_file.clone(), ..settings() }).await
    };
    let rotated =
        tenant.admin.at(&with_roots(vec![old_root.clone()]).await.url).post("/v1/tenant-key/rotate", json!({})).await;
    assert!(rotated["generation"] == 2 && !dump(&tenant).await.contains(&hex::encode(old_key)));
    let new_only = with_roots(Vec::new()).await;
    let writer = tenant.writer.at(&new_only.url);
    assert_eq!(writer.recall("kept", json!({"mode": "lexical"})).await, [kept]);
    writer.remember("The upload still opens.", json!({"attachments": [file]})).await;
    assert!(
        tenant
            .admin
            .at(&new_only.url)
            .get(&format!("/v1/erasures/{}", text(&erased["id"])))
            .await
            .to_string()
            .contains("has been rotated")
    );

    // The backup comes back, and with it the erased memory's row. Only the old root key opens it.
    for table in sealed {
        database
            .batch_execute(&format!("delete from {table} {ours}; insert into {table} select * from old_{table}"))
            .await
            .unwrap();
    }
    database.batch_execute(&format!("update heads set key_generation = 1 {ours}")).await.unwrap();
    let read = async |replica: Replica| {
        tenant.admin.at(&replica.url).client.memory(gone.parse().unwrap()).await.map(|memory| memory.claim.text)
    };
    assert_eq!(read(with_roots(vec![old_root]).await).await.unwrap(), "The secret.");
    assert_eq!(refusal(read(with_roots(Vec::new()).await).await), Code::Internal);
    // Nor does today's tenant key, which the first replica still holds, open the old wrapped data key.
    database.batch_execute(&format!("update heads set key_generation = 2 {ours}")).await.unwrap();
    assert!(matches!(refusal(read(new_only).await), Code::Unavailable | Code::Internal));
}

#[tokio::test]
async fn writes_and_reads_go_on_through_a_rotation_on_another_replica() {
    let (tenant, replica) = (world().tenant().await, Replica::start().await);
    let (done, admin) = (std::cell::Cell::new(false), tenant.admin.at(&replica.url));
    let rotate = async {
        admin.post("/v1/tenant-key/rotate", json!({})).await;
        done.set(true);
    };
    let write = async {
        let mut written = Vec::new();
        while !done.get() {
            written.push(tenant.writer.remember(&format!("Note {}.", written.len()), json!({})).await);
        }
        written
    };
    let written = tokio::join!(rotate, write).1;
    let fresh = tenant.writer.at(&Replica::start().await.url);
    for (n, id) in written.iter().enumerate() {
        assert_eq!(fresh.memory(id).await["text"], format!("Note {n}."));
    }
}

#[tokio::test]
async fn a_ratified_erasure_goes_no_further_than_its_ratifier_was_shown() {
    let tenant = world().tenant().await;
    tenant.admin.post("/v1/workareas/main/policy", json!({"erase_needs_second": true})).await;
    tenant.workarea("other", json!({})).await;
    let shown = tenant.writer.remember("Shown.", json!({"subject": "u1"})).await;
    let asked = tenant.admin.post("/v1/erasures", json!({"subject": "u1", "reason": "x", "dry_run": false})).await;
    let later = tenant.writer.remember("Later.", json!({"subject": "u1", "workarea": "other"})).await;
    assert_eq!(tenant.dreamer.ratify(&json!({"id": asked["proposal"]})).await.0, 200);
    assert!(!tenant.writer.sees(&shown).await && tenant.writer.sees(&later).await);
}

#[tokio::test]
async fn a_cascade_can_follow_a_plain_erasure() {
    let tenant = world().tenant().await;
    let source = tenant.publish("Source.", json!({})).await;
    let child = tenant.publish("Child.", json!({"derives_from": [source]})).await;
    tenant.admin.act(&source, "erase").await;
    let again =
        tenant.admin.post(&format!("/v1/memories/{source}/erase"), json!({"reason": "x", "cascade": true})).await;
    assert!(again["count"] == 1 && tenant.admin.memory(&child).await["state"] == "erased");
}

#[tokio::test]
async fn an_erasure_takes_the_subjects_uncited_uploads_and_nobody_elses() {
    let tenant = world().tenant().await;
    let pinned = tenant.writer.pinned("u1");
    let (cited, stray) =
        (pinned.upload("a", "text/plain", "Same bytes.").await, pinned.upload("b", "text/plain", "Stray.").await);
    pinned.remember("Cites.", json!({"attachments": [cited]})).await;
    let theirs = tenant.dreamer.upload("c", "text/plain", "Same bytes.").await;
    tenant.admin.post("/v1/erasures", json!({"subject": "u1", "reason": "x", "dry_run": false})).await;
    assert_eq!(pinned.refused("/v1/memories", json!({"text": "x", "attachments": [stray]})).await, "not_found");
    tenant.dreamer.remember("Mine.", json!({"attachments": [theirs]})).await;
    assert_eq!(tenant.objects().len(), 1);
}
