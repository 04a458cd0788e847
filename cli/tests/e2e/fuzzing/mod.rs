//! Seeded mutations of keys, cursors, bundles and a move's stream. `OML_FUZZ_SEED` and `OML_FUZZ_TIMES` make a longer run.

mod mutate;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use futures::future::join_all;
use oml_api::ApiKey;
use serde_json::{Value, json};

use crate::{
    audit::{cells_key, export, sealed, signer, story, verify},
    cells::cluster::Cluster,
    dice::Dice,
    world::{until, world},
};

fn setting(name: &str) -> usize {
    std::env::var(name).map_or(1, |value| value.parse().unwrap())
}

/// Each case has dice of its own, so that its number is enough to play it again.
fn cases(count: usize) -> impl Iterator<Item = (usize, Dice)> {
    (0..count * setting("OML_FUZZ_TIMES")).map(|case| (case, Dice::new((setting("OML_FUZZ_SEED") << 32 | case) as u64)))
}

#[test]
fn a_changed_key_is_refused_or_is_another_key() {
    let key = ApiKey::generate(Some("1".repeat(32).parse().unwrap()));
    let mut other_keys = 0;
    for (_, dice) in cases(20_000) {
        let body = mutate::text(&dice, &key.expose()[..key.expose().len() - 8]);
        // With a right checksum, so that the rest is parsed too.
        let text = format!("{body}{:08x}", crc32fast::hash(body.as_bytes()));
        if let Ok(other) = text.parse::<ApiKey>() {
            assert_eq!(other.hash() == key.hash(), text.trim() == key.expose(), "{text:?}");
            other_keys += usize::from(other.hash() != key.hash());
        }
    }
    assert!(other_keys > 0, "no changed key got past the parser");
}

#[tokio::test]
async fn a_changed_cursor_gives_a_page_or_a_refusal() {
    let (tenant, operator) = (world().tenant().await, world().operator());
    for port in [80, 81, 82] {
        tenant.publish(&format!("The gateway of the office listens on port {port}."), json!({})).await;
    }
    let document = tenant.reader.get("/v1/openapi.json").await;
    let has_cursor = |item: &Value| {
        item["get"]["parameters"].as_array().is_some_and(|all| all.iter().any(|one| one["name"] == "cursor"))
    };
    let lists: Vec<_> = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, item)| has_cursor(item))
        .map(|(path, _)| path)
        .collect();
    assert!(lists.len() >= 8, "{lists:?}");

    let (mut callers, mut cursors) = (Vec::new(), vec!["1".to_owned()]);
    for path in lists {
        for user in [&tenant.admin, &tenant.writer, &tenant.dreamer, &operator] {
            if let (200, page) = user.try_get(&format!("{path}?limit=1")).await {
                cursors.extend(page["next"].as_str().map(str::to_owned));
                callers.push((user, path));
            }
        }
    }
    for (_, dice) in cases(600) {
        let ((user, path), cursor) =
            (callers[dice.below(callers.len())], mutate::text(&dice, &cursors[dice.below(cursors.len())]));
        let (status, answer) =
            user.send(user.client.request(reqwest::Method::GET, path).query(&[("cursor", &cursor)])).await;
        assert!(status == 200 || answer["code"] == "invalid", "{path} with {cursor:?}: {answer}");
    }
}

#[tokio::test]
async fn a_changed_bundle_does_not_verify_and_never_crashes_the_verifier() {
    let (tenant, _) = story().await;
    let (bundle, signer, key) = (export(&tenant.admin, json!({})).await, signer(&tenant).await, cells_key().await);
    let (mut lines, mut flaws) = (Vec::from_iter(bundle.lines().map(str::to_owned)), std::collections::HashSet::new());
    let manifest = lines.pop().unwrap();
    for (case, dice) in cases(300) {
        let (mut changed, at) = (lines.clone(), dice.below(lines.len()));
        changed[at] = String::from_utf8_lossy(&mutate::json(&dice, lines[at].as_bytes())).into_owned();
        assert_eq!(
            verify(format!("{}\n{manifest}\n", changed.join("\n")), &signer).is_ok(),
            changed == lines,
            "case {case}"
        );
        // Under a new manifest, the checks that come before the last are all that can stop it.
        flaws.extend(verify(sealed(&changed, &key), &signer).err());
    }
    assert!(flaws.len() > 20, "{flaws:?}");
}

#[tokio::test]
async fn a_garbled_move_ends_with_the_tenant_whole_in_one_cell() {
    let (cluster, mut cases) = (Cluster::start(2).await, cases(12));
    let has_garbled = Arc::<AtomicBool>::default();
    let play = async |(case, dice): (usize, Dice)| {
        let tenant = cluster.tenant().await;
        let file = tenant.writer.upload("a.txt", "text/plain", "The porter's rota.").await;
        let id =
            tenant.publish("The spare key is with the porter.", json!({"attachments": [file], "subject": "ada"})).await;
        tenant.settle().await;
        let (mut sound, before) = (dice.below(5), tenant.reader.memory(&id).await);
        let has_garbled = has_garbled.clone();
        cluster.cells[0].wire.garble(&tenant, move |answer| {
            sound = sound.wrapping_sub(1);
            if sound != usize::MAX {
                return answer.to_vec();
            }
            has_garbled.store(true, SeqCst);
            mutate::json(&dice, answer)
        });
        cluster.begin_move(&tenant, 1).await;
        if tokio::time::timeout(Duration::from_secs(15), cluster.settled(&tenant)).await.is_err() {
            cluster.operator.try_post(&format!("/v1/tenants/{}/abort", tenant.name), json!({})).await;
        }
        let owner = cluster.settled(&tenant).await;
        until("the other copy to go", async || !cluster.cells[1 - owner].tenure(&tenant).await.is_home()).await;
        assert_eq!(tenant.reader.memory(&id).await, before, "case {case}");
        assert_eq!(tenant.reader.recall("who has the spare key", json!({})).await, [id], "case {case}");
        verify(export(&tenant.admin, json!({})).await, &signer(&tenant).await).unwrap();
    };
    while !join_all(cases.by_ref().take(12).map(&play)).await.is_empty() {}
    assert!(has_garbled.load(SeqCst), "no move was garbled");
}
