//! What a recall finds, and what it must not.

use oml_domain::text::estimate_tokens;
use serde_json::{Value, json};

use crate::{
    replica::Replica,
    world::{ids, list, text, world},
};

#[tokio::test]
async fn words_of_any_script_identifiers_and_meaning_are_found() {
    let tenant = world().tenant().await;
    let cases = [
        ("Our puppy chewed the sofa.", "dog damaged furniture"),
        ("The deploy failed with ERR_CONN_4021.", "err_conn_4021"),
        ("The deploy failed with ERR_CONN_4022.", "4022"),
        ("Das Café in der Hauptstraße öffnet früh.", "hauptstrasse cafe"),
        ("我们下周在北京开会。", "北京"),
        ("東京の会議は火曜日です。", "会議"),
        ("Встреча назначена в библиотеке.", "библиотека"),
        ("서울에서 회의가 열립니다.", "서울"),
    ];
    let items: Vec<_> = cases.iter().map(|(text, _)| json!({"text": text})).collect();
    let written = ids(&tenant.writer.post("/v1/memories/batch", json!({"items": items})).await["results"]);
    tenant.dreamer.approve_all().await;
    tenant.settle().await;
    for ((_, query), id) in cases.iter().zip(&written) {
        assert_eq!(&tenant.reader.recall(query, json!({})).await[0], id, "{query}");
    }
    assert!(tenant.reader.recall("dog", json!({"mode": "lexical"})).await.is_empty());
    for odd in ["", "???", "\u{0}", "the", &"é".repeat(4096)] {
        assert_eq!(tenant.reader.recall(odd, json!({"limit": 3})).await.len(), 3, "{odd:.9}");
    }
}

#[tokio::test]
async fn the_end_of_the_longest_text_is_found_and_crowds_out_nothing() {
    let tenant = world().tenant().await;
    let ending = "\n\nOur puppy chewed the sofa.";
    let long = "The quarterly ledger was reconciled again. ".repeat(1600)[..65_536 - ending.len()].to_owned() + ending;
    let (id, short) = (tenant.publish(&long, json!({})).await, tenant.publish("Tea is at four.", json!({})).await);
    let hit = &tenant.reader.search("dog chewed furniture", json!({"mode": "semantic"})).await["hits"];
    assert!(
        ids(hit).contains(&id) && list(hit).iter().any(|hit| hit["passage"]["end"] == 65_536 && hit["text"] == long)
    );
    assert_eq!(tenant.reader.recall("ledger", json!({})).await, [id, short]);

    let within = tenant.reader.search("puppy", json!({"max_tokens": 600})).await;
    assert!(text(&within["hits"][0]["text"]).ends_with("sofa.") && within["hits"][0]["truncated"] == true);
    assert!(estimate_tokens(&within.to_string()) <= 600);
}

#[tokio::test]
async fn a_budget_keeps_steering_first_and_says_what_it_left_out() {
    let tenant = world().tenant().await;
    let items: Vec<_> = (0..20).map(|n| json!({"text": format!("Shelf {n} holds bolts.")})).collect();
    tenant.writer.post("/v1/memories/batch", json!({"items": items})).await;
    let rule = tenant.publish("Count twice.", json!({"kind": "steering"})).await;
    let answer = tenant.reader.search("bolts", json!({"max_tokens": 500})).await;
    let hits = list(&answer["hits"]).len();
    assert!(
        ids(&answer["steering"]) == [rule] && (1..10).contains(&hits) && answer["omitted"] == 10 - hits,
        "{answer}"
    );
}

#[tokio::test]
async fn steering_comes_from_the_workarea_and_its_readable_ancestors_in_order() {
    let tenant = world().tenant().await;
    tenant.workarea("team", json!({"parent": "main"})).await;
    tenant.workarea("task", json!({"parent": "team"})).await;
    let mut rules = Vec::new();
    for workarea in ["team", "task", "main"] {
        rules.push(
            tenant.publish(&format!("Rule of {workarea}."), json!({"workarea": workarea, "kind": "steering"})).await,
        );
    }
    let (all, narrow) = (&tenant.reader, tenant.admin.issue("reader", "reader-2", "team").await);
    for (reader, options, expected) in [
        (all, json!({"workarea": "team"}), vec![0, 2]),
        (all, json!({}), vec![0, 1, 2]),
        (&narrow, json!({"workarea": "task"}), vec![0, 1]),
    ] {
        let answer = reader.search("rule", options).await;
        assert_eq!(ids(&answer["steering"]), expected.iter().map(|n: &usize| rules[*n].clone()).collect::<Vec<_>>());
        assert_eq!(answer["hits"], json!([]));
    }
}

#[tokio::test]
async fn a_filter_narrows_before_the_limit_in_every_mode() {
    let tenant = world().tenant().await;
    let items: Vec<_> =
        (0..120).map(|n| json!({"text": format!("Invoice {n} is due."), "occurred_at": "2024-01-01"})).collect();
    tenant.writer.post("/v1/memories/batch", json!({"items": items})).await;
    let fields = json!({"subject": "u1", "tags": ["x", "y"], "kind": "episode", "tier": "episodic", "metadata": {"n": 1}, "occurred_at": "2023-06-01"});
    let rare =
        tenant.publish("Long ago, somebody mentioned an invoice in passing, over a rather long lunch.", fields).await;
    for mode in ["hybrid", "lexical", "semantic"] {
        let recall =
            async |filter: Value| tenant.reader.recall("invoice due", json!({"mode": mode, "filter": filter})).await;
        for filter in [
            json!({"subject": "u1"}),
            json!({"tags": ["y"]}),
            json!({"kind": "episode"}),
            json!({"tier": "episodic"}),
            json!({"metadata": {"n": 1}}),
            json!({"occurred_after": "2023-06-01", "occurred_before": "2024-01-01"}),
        ] {
            assert_eq!(recall(filter.clone()).await, [rare.as_str()], "{mode} {filter}");
        }
        assert!(recall(json!({"subject": "u", "tags": ["x"]})).await.is_empty());
    }
    assert_eq!(tenant.reader.recall("invoice", json!({"limit": 100})).await.len(), 100);
    assert_eq!(
        tenant.reader.refused("/v1/recall", json!({"query": "x", "filter": {"subjekt": "u1"}})).await,
        "invalid"
    );
}

#[tokio::test]
async fn recall_serves_what_is_valid_and_current_at_the_time_asked() {
    let tenant = world().tenant().await;
    let past =
        tenant.publish("The rent is 900.", json!({"valid_from": "2020-01-01", "valid_until": "2022-01-01"})).await;
    let old = tenant.publish("The rent is 1000.", json!({"valid_from": "2022-01-01"})).await;
    let then = tenant.journal().await.last().unwrap().at;
    let new = tenant.publish("The rent is 1100.", json!({"valid_from": "2022-01-01", "supersedes": old})).await;
    for (options, expected) in
        [(json!({}), new), (json!({"valid_at": "2021-12-31"}), past), (json!({"as_of": then}), old)]
    {
        assert_eq!(tenant.reader.recall("rent", options).await, [expected]);
    }
}

#[tokio::test]
async fn what_a_key_cannot_see_moves_no_score() {
    let tenant = world().tenant().await;
    tenant.workarea("main-2", json!({})).await;
    tenant.publish("The bridge is open.", json!({})).await;
    tenant.publish("The tunnel is open late.", json!({"subject": "u1"})).await;
    let reader = tenant.admin.issue("reader", "reader-2", "main").await.pinned("u1");
    let before = reader.search("bridge open", json!({})).await;
    assert_eq!(list(&before["hits"]).len(), 2);
    world().tenant().await.publish("The bridge is shut.", json!({})).await;
    tenant.publish("The bridge, the bridge!", json!({"workarea": "main-2"})).await;
    tenant.publish("A bridge for another user.", json!({"subject": "u2"})).await;
    tenant.writer.remember("A bridge that is only held.", json!({})).await;
    assert_eq!(reader.search("bridge open", json!({})).await, before);
}

#[tokio::test]
async fn with_the_embedder_down_recall_answers_by_words_and_says_so() {
    let (tenant, replica) = (world().tenant().await, Replica::start().await);
    let id = tenant.publish("Invoices are due monthly.", json!({})).await;
    for (mode, degraded) in [("hybrid", true), ("semantic", true), ("lexical", false)] {
        let answer = tenant.reader.at(&replica.url).search("invoice", json!({"mode": mode})).await;
        assert!(answer["degraded"] == degraded && ids(&answer["hits"]) == [id.as_str()], "{answer}");
    }
    assert_eq!(tenant.reader.search("invoice", json!({})).await["degraded"], false);
}

#[tokio::test]
async fn replaced_versions_do_not_push_the_current_one_down() {
    let tenant = world().tenant().await;
    for area in ["billing", "search", "mail"] {
        tenant.writer.remember(&format!("The {area} upgrade plan."), json!({})).await;
    }
    let mut current = String::new();
    for version in 0..6 {
        current = tenant.publish(&format!("Kafka version {version}."), json!({"key": "kafka"})).await;
    }
    assert_eq!(tenant.reader.recall("kafka upgrade", json!({"mode": "lexical"})).await[0], current);
}

#[tokio::test]
async fn one_large_rule_or_hit_does_not_empty_a_budget() {
    let tenant = world().tenant().await;
    tenant.publish(&"Be thorough. ".repeat(3000), json!({"kind": "steering"})).await;
    let rule = tenant.publish("Never deploy on Friday.", json!({"kind": "steering"})).await;
    let corrected = tenant.publish("Never deploy on a Friday.", json!({"supersedes": rule})).await;
    let hit = tenant.publish("Deploys are weekly.", json!({"metadata": {"log": "word ".repeat(3000)}})).await;
    let answer = tenant.reader.search("deploys", json!({"max_tokens": 1000})).await;
    assert_eq!(
        (ids(&answer["steering"]), ids(&answer["hits"]), &answer["omitted"]),
        (vec![corrected], vec![hit], &json!(1))
    );
}

#[tokio::test]
async fn a_second_replica_follows_every_change_to_an_index_of_many_pages() {
    let (tenant, replica) = (world().tenant().await, Replica::start().await);
    tenant.workarea("other", json!({"policy": {"self_sign": true}})).await;
    for first in (0..2500).step_by(500) {
        let items: Vec<_> =
            (first..first + 500).map(|n| json!({"text": format!("Bolt b{n}."), "workarea": "other"})).collect();
        tenant.writer.post("/v1/memories/batch", json!({"items": items})).await;
    }
    let there = tenant.reader.at(&replica.url);
    assert_eq!(there.post("/v1/brief", json!({"workarea": "other", "max_tokens": 100})).await["omitted"], 2498);
    tenant.admin.post("/v1/erasures", json!({"workarea": "other", "reason": "r", "dry_run": false})).await;

    let found = async |workarea| there.recall("bolt", json!({"workarea": workarea, "mode": "lexical"})).await;
    let old = tenant.publish("One bolt.", json!({})).await;
    assert_eq!((found("main").await, found("other").await), (vec![old.clone()], vec![]));
    let new = tenant.publish("Two bolts.", json!({"supersedes": old})).await;
    assert_eq!(found("main").await, [new.as_str()]);
    tenant.admin.post(&format!("/v1/memories/{new}/move"), json!({"workarea": "other"})).await;
    assert_eq!((found("main").await, found("other").await), (vec![], vec![new]));
}

#[tokio::test]
async fn a_scope_past_the_servers_memory_is_refused_and_can_still_be_reviewed() {
    let tenant = world().tenant().await;
    let small = Replica::start_with(oml_cell::ServerSettings { search_memory: 0, ..crate::replica::settings() }).await;
    tenant.publish("One bolt.", json!({})).await;
    assert_eq!(tenant.reader.at(&small.url).refused("/v1/recall", json!({"query": "bolt"})).await, "too_large");
    tenant.writer.remember("Two bolts.", json!({})).await;
    assert_eq!(tenant.dreamer.at(&small.url).approve_all().await, 1);
}
