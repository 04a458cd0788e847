//! A workarea as a folder that people edit.

use std::{collections::BTreeMap, fs};

use serde_json::json;

use crate::{shell::Shell, world::list};

fn pages(shell: &Shell) -> BTreeMap<String, String> {
    let files = fs::read_dir(shell.home.path().join("w")).unwrap().map(Result::unwrap);
    files.map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())).collect()
}

fn named(shell: &Shell, start: &str) -> (String, String) {
    pages(shell).into_iter().find(|(name, _)| name.starts_with(start)).unwrap()
}

fn save(shell: &Shell, name: &str, content: &str) {
    fs::write(shell.home.path().join("w").join(name), content).unwrap();
}

#[tokio::test]
async fn pages_are_linked_stable_and_edited_through_review() {
    let shell = Shell::new().await;
    let tenant = &shell.tenant;
    let cause = tenant
        .publish("See <img src=x> and [this](y).", json!({"title": "../Disk [full]", "metadata": {"n": 1}}))
        .await;
    tenant.publish("Logs rotate daily.", json!({"derives_from": [cause]})).await;
    tenant.writer.remember("Only held.", json!({"tier": "working"})).await;
    assert_eq!(shell.ok("wiki export w"), "3 written, 0 unchanged, 0 removed.");
    let (name, page) = named(&shell, "disk-full-");
    assert!(page.ends_with("See \\<img src=x> and \\[this](y).\n"), "{page}");
    assert!(named(&shell, "logs").1.contains(&format!("derives from [../Disk \\[full\\]]({name})")));
    assert_eq!(shell.ok("wiki export w"), "0 written, 3 unchanged, 0 removed.");
    save(&shell, &name, &format!("\u{feff}{}", page.replace('\n', "\r\n")));
    assert!(shell.ok("wiki import w").starts_with("0 written"));

    let edited = page.replace("kind: fact", "kind: diagnosis\ntags: [disk, 2026]") + "It was the logs.\n";
    save(&shell, &name, &edited);
    save(&shell, "On call.md", "Ring the bell.\n");
    assert!(shell.ok("wiki import w").starts_with("2 written") && shell.ok("wiki import w").starts_with("0 written"));
    assert_eq!(list(&shell.json("wiki export w")["edited"]).len(), 2);
    assert_eq!((pages(&shell)[&name].as_str(), tenant.dreamer.approve_all().await), (edited.as_str(), 2));

    assert!(list(&shell.json("wiki export w")["edited"]).is_empty() && pages(&shell).len() == 4);
    assert!(pages(&shell)["On call.md"].contains("kind: page") && pages(&shell)["index.md"].contains("(On%20call.md)"));
    let now =
        &tenant.reader.search("logs", json!({"filter": {"kind": "diagnosis", "tags": ["2026"]}})).await["hits"][0];
    let expected = json!(["See <img src=x> and [this](y).\nIt was the logs.", cause, {"n": 1}]);
    assert_eq!(json!([now["text"], now["supersedes"], now["metadata"]]), expected);
}

#[tokio::test]
async fn an_erased_page_goes_and_an_outdated_edit_is_refused() {
    let shell = Shell::new().await;
    let (tenant, mut ids) = (&shell.tenant, Vec::new());
    for text in ["Alpha secret.", "Beta secret.", "Gamma is first."] {
        ids.push(tenant.publish(text, json!({})).await);
    }
    shell.ok("wiki export w");
    for (name, page) in [named(&shell, "beta"), named(&shell, "gamma")] {
        save(&shell, &name, &(page + "Edited.\n"));
    }
    tenant.admin.act(&ids[0], "erase").await;
    tenant.admin.act(&ids[1], "erase").await;
    tenant.publish("Gamma is third.", json!({"supersedes": ids[2]})).await;
    assert!(shell.feed("wiki export w", "").err.contains("may have been erased") && pages(&shell).len() == 3);
    shell.ok("wiki export w --as admin");
    assert!(!format!("{:?}", pages(&shell)).contains("secret") && named(&shell, "gamma").1.ends_with("Edited.\n"));
    assert!(shell.feed("wiki import w", "").err.contains("has changed since it was exported"));
}

#[tokio::test]
async fn a_rejected_edit_is_not_submitted_again_and_a_merge_leaves_one_page() {
    let shell = Shell::new().await;
    let tenant = &shell.tenant;
    let between = [tenant.publish("Alpha is 1.", json!({})).await, tenant.publish("Beta is 2.", json!({})).await];
    shell.ok("wiki export w");
    let (name, page) = named(&shell, "alpha");
    save(&shell, &name, &format!("{page}Wrong.\n"));
    shell.ok("wiki import w");
    shell.ok(&shell.offered("reject"));
    assert!(shell.ok("wiki import w").starts_with("0 written"));

    save(&shell, &name, &page);
    tenant
        .dreamer
        .post("/v1/conflicts/settle", json!({"between": between, "resolution": "merge", "text": "Both are 3."}))
        .await;
    tenant.admin.issue("dreamer", "dreamer-2", "root").await.approve_all().await;
    assert_eq!(shell.ok("wiki export w"), "2 written, 0 unchanged, 1 removed.");
    assert!(pages(&shell)[&name].ends_with("Both are 3.\n"));
}
