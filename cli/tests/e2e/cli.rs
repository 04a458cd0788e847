//! The `oml` binary, run as scripts and agents run it: with no terminal.

use std::{os::unix::fs::PermissionsExt, process::Stdio};

use oml_testkit::Port;
use serde_json::{Value, json};

use crate::{
    shell::Shell,
    world::{ids, text, with, world},
};

#[tokio::test]
async fn a_claim_is_recalled_once_the_printed_command_has_approved_it() {
    let oml = Shell::new().await;
    let id = oml.ok("remember Deploys freeze on Fridays");
    let early = oml.feed("recall deploys", "");
    assert!(early.out.is_empty() && early.err.contains("1 claim of yours awaits review"), "{}", early.err);

    oml.ok("learn Answer in French");
    oml.ok(&oml.offered("release"));
    assert_eq!(oml.ok(&oml.offered("approve")), format!("{id} is promoted."));
    oml.ok(&oml.offered("approve"));

    let answer = oml.ok("recall deploys");
    assert!(answer.find("│ Answer in French").unwrap() < answer.find("│ Deploys freeze on Fridays").unwrap());
    assert!(oml.ok(&format!("get {id}")).contains("memory.promoted"));
    assert_eq!(oml.json("status --as admin")["held"], 0);
}

#[tokio::test]
async fn an_author_reads_why_a_claim_was_rejected() {
    let oml = Shell::new().await;
    let id = oml.ok("remember The moon is cheese");
    oml.ok(&oml.offered("reject").replace("'WHY'", "unsourced"));
    assert!(oml.ok("memory mine").contains("unsourced"));
    assert_eq!(ids(&oml.json("memory mine --state rejected")["items"]), [id]);
    assert_eq!(oml.json("memory mine --state held"), json!({"items": []}));
}

#[tokio::test]
async fn every_field_can_be_written_and_filtered_by() {
    let oml = Shell::new().await;
    let source = oml.tenant.publish("Tea was ordered", json!({})).await;
    let line = format!(
        r#"remember - -w main --title Drink --subject user-1 -k drink -t a -t b --meta by=post --metadata {{"cups":2}}
        --entity tea --thread chat --kind preference --tier profile --confidence 0.5 --occurred-at 2020-01-02
        --valid-from 2020-01-03 --valid-until 2999-01-01 --derives-from {source} --correlation-id c1 --causation-id c2
        --idempotency-key once"#
    );
    let id = oml.feed(&line, "Tea,\nno sugar\n").out.trim().to_owned();
    assert!(oml.feed(&line, "Coffee").err.to_lowercase().contains("idempotency"));
    let memory = oml.json("get -k drink --subject user-1");
    let expected = json!({
        "id": id, "text": "Tea,\nno sugar", "title": "Drink", "subject": "user-1", "key": "drink", "tags": ["a", "b"],
        "metadata": {"by": "post", "cups": 2}, "entities": ["tea"], "thread": "chat", "kind": "preference",
        "tier": "profile", "confidence": 0.5, "occurred_at": "2020-01-02T00:00:00.000000Z",
        "valid_from": "2020-01-03T00:00:00.000000Z", "valid_until": "2999-01-01T00:00:00.000000Z",
        "derives_from": [source], "correlation_id": "c1", "causation_id": "c2",
    });
    assert_eq!(memory, with(memory.clone(), expected));

    oml.tenant.dreamer.approve_all().await;
    let hits = |options: &str| ids(&oml.json(&format!("recall tea --mode lexical {options}"))["hits"]);
    for filter in [
        "--subject user-1",
        "-t a",
        "--kind preference",
        "--tier profile",
        "--meta by=post",
        "--occurred-before 2021-01-01",
    ] {
        assert_eq!(hits(filter), [id.as_str()], "{filter}");
    }
    for filter in ["--occurred-after 2021-01-01", "--valid-at 2999-06-01", "--pin-subject user-2"] {
        assert_eq!(hits(filter), [source.as_str()], "{filter}");
    }
    assert!(hits("--as-of 2021-01-01").is_empty());
}

#[tokio::test]
async fn stored_text_cannot_steer_the_terminal_or_pose_as_output() {
    let oml = Shell::new().await;
    let odd = "mark\x1b[2J\r\u{9b}\u{202e}\u{200b}\nforged";
    let id = oml.tenant.writer.remember(odd, json!({"title": odd, "tags": [odd], "metadata": {odd: odd}})).await;
    let served = oml.ok("review next --as dreamer");
    oml.ok(served.lines().find_map(|line| line.strip_prefix("  oml ")).unwrap());
    let get = format!("get {id}");
    for shown in [served, oml.ok(&get), oml.ok("recall mark"), oml.ok("memory list"), oml.ok(&format!("{get} --json"))]
    {
        assert!(shown.contains("202e"), "{shown}");
        assert!(
            !shown.contains(['\x1b', '\r', '\u{9b}', '\u{202e}', '\u{200b}']) && !shown.contains("\nforged"),
            "{shown:?}"
        );
    }
    assert_eq!(oml.json(&get)["text"], odd);
}

#[tokio::test]
async fn with_no_terminal_a_stronger_key_must_be_asked_for() {
    let oml = Shell::new().await;
    oml.fails("review next", "--as dreamer");
    oml.fails("workarea create x", "--as admin");
    oml.fails("tenant list", "--as operator");
    oml.fails("review --as dreamer", "oml review next");
    oml.fails("remember x --as reader", "as reader");
    let refused = oml.feed("status --as writer --json", "");
    assert_eq!(serde_json::from_str::<Value>(&refused.err).unwrap()["error"]["code"], "forbidden");
}

#[tokio::test]
async fn a_key_that_was_found_goes_only_to_its_own_server() {
    let (oml, dead_end) = (Shell::new().await, Port::new().unwrap());
    let elsewhere = dead_end.url();
    let (url, secret) = (&world().manifest.url, &oml.tenant.reader.secret);
    oml.fails(&format!("whoami --url {elsewhere}"), "No key is known");
    oml.fails(&format!("whoami --url {elsewhere} --key {secret}"), "`oml dev`");
    oml.fails("remember x --key drink", "--memory-key");
    assert_eq!(oml.json(&format!("whoami --url {url}/"))["key"]["role"], "writer");

    assert_eq!(oml.feed(&format!("context add work --url {url} --key-stdin"), secret).code, Some(0));
    oml.ok("context use work");
    oml.fails(&format!("whoami --url {elsewhere}"), "No key is known");
    oml.fails(&format!("whoami --url {elsewhere} --context work"), "another server");
}

#[tokio::test]
async fn contexts_are_private_and_can_be_switched() {
    let oml = Shell::new().await;
    let (url, secret) = (&world().manifest.url, &oml.tenant.admin.secret);
    let add = format!("context add work --url {url} --key {secret}");
    oml.ok(&add);
    oml.fails(&add, "--replace");
    let role = |options: &str| oml.json(&format!("whoami {options}"))["key"]["role"].clone();
    assert_eq!([role(""), role("--context work")], ["writer", "admin"]);
    oml.ok("context use work");
    assert_eq!([role(""), role("--context dev --as operator")], ["admin", "operator"]);
    oml.fails("whoami --as reader", "--context dev");

    let folder =
        oml.home.path().join(if cfg!(target_os = "macos") { "Library/Application Support/oml" } else { "oml" });
    assert_eq!(folder.join("contexts.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for line in ["context list", "context list --json", "whoami", "whoami --json"] {
        assert!(!oml.ok(line).contains(secret), "{line}");
    }
    oml.ok("context remove work");
    assert_eq!(role(""), "writer");
    oml.fails("context use work", "no context");
}

#[tokio::test]
async fn an_admin_lays_out_workareas_and_keys() {
    let oml = Shell::new().await;
    for place in ["eng --approvals 2", "pay --parent eng", "web --parent eng"] {
        oml.ok(&format!("workarea create {place} --as admin"));
    }
    oml.ok("workarea policy web --subject-required true --as admin");
    let policy = oml.json("workarea show web")["policy"].clone();
    assert_eq!(policy, with(policy.clone(), json!({"approvals": 2, "subject_required": true})));
    let tree = oml.ok("workarea list");
    let branches: Vec<_> =
        tree.lines().skip(2).map(|row| row.split("development").next().unwrap().trim_end()).collect();
    assert_eq!(branches, ["├─ eng", "│  ├─ pay", "│  └─ web", "└─ main"]);

    let old = oml.ok("key issue bot --role reader --grant eng:except=pay --grant main --deny web --crew ci --human --expires 1h --as admin");
    let key = oml.json(&format!("whoami --key {old}"))["key"].clone();
    let grants = json!([{"workarea": "eng", "except": ["pay"]}, {"workarea": "main"}]);
    assert_eq!(key, with(key.clone(), json!({"grants": grants, "deny": ["web"], "crew": "ci", "human": true})));
    assert!(key["expires_at"].is_string());

    let new = oml.json(&format!("key rotate {} --grace 5m --as admin", text(&key["id"])));
    oml.ok(&format!("key revoke {} --as admin", text(&new["id"])));
    oml.fails(&format!("whoami --key {}", text(&new["secret"])), "revoked");
    let listed = |options: &str| oml.ok(&format!("key list --as admin {options}")).contains(text(&new["id"]));
    assert!(listed("--all") && !listed(""));
}

#[tokio::test]
async fn an_operator_creates_a_tenant_whose_key_can_be_piped() {
    let oml = Shell::new().await;
    let name = format!("{}-b", oml.tenant.name);
    let admin = oml.ok(&format!("tenant create {name} --cell cell-1 --as operator"));
    assert_eq!(oml.json(&format!("status --key {admin}"))["tenant"], name);
    assert_eq!(oml.json(&format!("tenant show {name} --as operator"))["cell"], "cell-1");
    assert!(oml.ok("tenant list --as operator").contains(&name));

    let cell = oml.json("cell list --as operator")["items"][0].clone();
    let [name, region, url, internal] =
        [&cell["name"], &cell["region"], &cell["urls"][0], &cell["internal_url"]].map(text);
    let again = oml
        .json(&format!("cell add {name} --region {region} --server-url {url} --internal-url {internal} --as operator"));
    assert_eq!(again["urls"], cell["urls"]);
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let oml = Shell::new().await;
    for line in ["whoami", "workarea list --json", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = oml.command(line).stdin(Stdio::null()).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()), "{line}");
    }
}
