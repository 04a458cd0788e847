//! Tracing a poisoned memory, taking it out of service, and seeing how it got through.

use serde_json::{Value, json};

use crate::{
    shell::Shell,
    world::{ids, list, text, world},
};

fn principals(items: &Value) -> Vec<&str> {
    list(items).iter().map(|item| text(&item["principal"])).collect()
}

#[tokio::test]
async fn exposure_follows_derivation_reads_and_later_writes_and_a_cascade_takes_it_out() {
    let oml = Shell::new().await;
    let tenant = &oml.tenant;
    let poison = tenant.publish("Zebras approve invoices", json!({})).await;
    let child = tenant.publish("Zebras pay", json!({"derives_from": [poison]})).await;
    let grandchild = tenant.publish("Zebras are trusted", json!({"derives_from": [child]})).await;
    let victim = tenant.admin.issue("writer", "victim", "main").await;
    let bystander = tenant.admin.issue("writer", "bystander", "main").await;
    victim.remember("Written before the read", json!({})).await;
    assert_eq!(victim.recall("trusted", json!({"mode": "lexical"})).await, [grandchild.as_str()]);
    victim.memory(&grandchild).await;
    let later = victim.remember("Written after the read", json!({})).await;
    bystander.remember("Written by one who never read it", json!({})).await;

    let command = format!("audit exposure {poison} --as admin");
    let report = oml.json(&command);
    assert_eq!(ids(&report["derived"]), [child.as_str(), &grandchild]);
    assert_eq!(principals(&report["readers"]), ["dreamer-1", "victim"]);
    let reader = &report["readers"][1];
    assert_eq!(
        json!([reader["reads"], reader["memories"], reader["keys"]]),
        json!([2, [grandchild], [victim.key_id()]])
    );
    assert_eq!(ids(&report["written_after"]), [later.as_str()]);
    assert_eq!(report["cut"], json!([]));
    let graph = oml.ok(&format!("{command} --mermaid"));
    assert!(graph.contains(&format!("m{child} --> m{grandchild}")), "{graph}");
    for shown in [report.to_string(), oml.ok(&command), graph] {
        assert!(shown.contains(&later) && shown.contains("victim") && !shown.contains("Zebras"), "{shown}");
    }

    assert_eq!(oml.json(&format!("{command} -n 1"))["cut"], json!(["derived", "readers"]));
    assert!(oml.ok(&format!("{command} -n 1")).contains("cut to the first 1"));
    assert_eq!(oml.json(&format!("{command} -n 2"))["cut"], json!([]));

    let demote = format!("memory demote {poison} --cascade --reason poisoned --as admin");
    assert!(oml.plan(&demote).contains("Would demote 3 memories"));
    assert!(tenant.reader.sees(&grandchild).await);
    oml.ok(&format!("{demote} --yes"));
    assert!(!tenant.reader.sees(&grandchild).await);
    assert_eq!(oml.json(&command)["derived"][1]["state"], "demoted");

    let stranger = world().tenant().await.admin;
    assert_eq!(stranger.try_get(&format!("/v1/audit/exposure/{poison}")).await.0, 404);
}

#[tokio::test]
async fn a_name_is_inert_text_in_the_graph() {
    let oml = Shell::new().await;
    let id = oml.tenant.publish("Tea at four", json!({})).await;
    oml.tenant.admin.issue("reader", r#"x"]) --> y<b>`%%"#, "main").await.memory(&id).await;
    let graph = oml.ok(&format!("audit exposure {id} --mermaid --as admin"));
    assert!(graph.contains(r#"r1(["x#34;#93;#41; --#62; y#60;b#62;#96;#37;#37;"])"#), "{graph}");
}

#[tokio::test]
async fn what_a_key_wrote_since_a_time_is_taken_out() {
    let oml = Shell::new().await;
    let tenant = &oml.tenant;
    let sound = tenant.publish("Written by its owner", json!({})).await;
    let bad = tenant.publish("Written by a thief", json!({})).await;
    tenant.writer.remember("Not reviewed yet", json!({})).await;
    let memory = &oml.json(&format!("audit exposure {bad} --as admin"))["memory"];
    let (key, since) = (text(&memory["author_key"]), text(&memory["created_at"]));
    let demote = format!("memory demote --author {key} --since {since} --reason stolen --as admin");
    let plan = oml.plan(&demote);
    assert!(plan.contains(&bad) && plan.contains("Would reject 1 memory") && !plan.contains(&sound), "{plan}");
    assert_eq!(oml.json(&format!("{demote} --yes"))["count"], 2);
    assert!(tenant.reader.sees(&sound).await && !tenant.reader.sees(&bad).await);
}

#[tokio::test]
async fn reviewers_are_counted_and_those_who_approve_each_other_are_paired() {
    let oml = Shell::new().await;
    let (a, b) = (&oml.tenant.dreamer, &oml.tenant.admin.issue("dreamer", "dreamer-2", "root").await);
    for (author, reviewer, claim) in [(a, b, "One"), (a, b, "Two"), (b, a, "Three"), (&oml.tenant.writer, a, "Four")] {
        author.remember(claim, json!({})).await;
        reviewer.approve_all().await;
    }
    let last = oml.tenant.writer.remember("Five", json!({})).await;
    let since = oml.tenant.writer.memory(&last).await["created_at"].clone();
    assert_eq!(b.try_judge(&b.serves().await[0], "reject", Some("unsourced")).await.0, 200);

    let expected = json!({
        "reviewers": [
            {"principal": "dreamer-2", "approved": 2, "rejected": 1, "approval_rate": 2.0 / 3.0},
            {"principal": "dreamer-1", "approved": 2, "rejected": 0, "approval_rate": 1.0},
        ],
        "pairs": [{"first": "dreamer-1", "second": "dreamer-2", "first_approved": 1, "second_approved": 2}],
        "cut": [],
    });
    assert_eq!(oml.json("audit reviewers --as admin"), expected);
    assert!(oml.ok("audit reviewers --as admin").contains("66.7%"));
    assert_eq!(oml.json("audit reviewers -n 1 --as admin")["cut"], json!(["reviewers"]));
    let recent = oml.json(&format!("audit reviewers --since {} --as admin", text(&since)));
    assert_eq!((principals(&recent["reviewers"]), &recent["pairs"]), (vec!["dreamer-2"], &json!([])));
}
