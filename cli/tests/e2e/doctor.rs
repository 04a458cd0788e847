//! `oml doctor`, and `oml dev` as a team's server.

use serde_json::{Value, json};

use crate::{
    cells::cluster::Cluster,
    world::{User, list, text, until, world},
};

async fn obstacles(admin: &User) -> Vec<(String, String)> {
    let stuck = admin.get("/v1/reviews/stuck").await;
    list(&stuck["items"])
        .iter()
        .map(|one| (text(&one["workarea"]).to_owned(), text(&one["obstacle"]).to_owned()))
        .collect()
}

#[tokio::test]
async fn a_queue_is_stuck_exactly_until_enough_of_the_right_keys_exist() {
    let tenant = world().tenant().await;
    tenant
        .workarea("strict", json!({"policy": {"approvals": 2, "human_required": {"kinds": ["fact"], "findings": []}}}))
        .await;
    tenant.admin.revoke(&tenant.dreamer).await;
    let author = tenant.admin.issue("writer", "ada", "strict").await;
    let id = author.remember("The vault opens at nine.", json!({"workarea": "strict"})).await;
    author.remember("A note to self.", json!({"workarea": "strict", "tier": "working"})).await;

    let mut reviewers = Vec::new();
    for (obstacle, principal, human) in [
        ("no_reviewer", "ada", true),
        ("not_independent", "bot", false),
        ("too_few_reviewers", "other bot", false),
        ("no_person", "bo", true),
    ] {
        assert_eq!(obstacles(&tenant.admin).await, [("strict".to_owned(), obstacle.to_owned())]);
        reviewers.push(
            tenant
                .admin
                .issue_with("dreamer", principal, json!({"grants": [{"workarea": "strict"}], "human": human}))
                .await,
        );
    }
    assert_eq!(obstacles(&tenant.admin).await, []);
    assert_eq!((reviewers[1].approve_all().await, reviewers[3].approve_all().await), (1, 1));
    assert_eq!(author.memory(&id).await["state"], "promoted");
}

#[tokio::test]
async fn the_doctor_names_each_fault_with_its_fix() {
    let mut cluster = Cluster::start(1).await;
    let tenant = cluster.tenant().await;
    for user in [&tenant.admin, &tenant.reader, &cluster.operator] {
        let ran = cluster.oml(user, "doctor").await;
        assert!(ran.code == Some(0) && ran.out.contains("All is well."), "{}{}", ran.out, ran.err);
    }
    let finding = async |cluster: &Cluster, user: &User| {
        let ran = cluster.oml(user, "doctor --json").await;
        let report: Value = serde_json::from_str(&ran.out).unwrap();
        if ran.code == Some(1) { report["findings"][0].to_string() } else { String::new() }
    };

    tenant.admin.revoke(&tenant.dreamer).await;
    tenant.writer.remember("Nobody can review this.", json!({})).await;
    assert!(finding(&cluster, &tenant.admin).await.contains("oml key issue NAME --role dreamer --grant main"));
    assert!(finding(&cluster, &tenant.dreamer).await.contains("Ask an admin for a new key"));

    cluster.cells[0].party.kill().await;
    until("the finding", async || finding(&cluster, &cluster.operator).await.contains("Bring back its servers")).await;
    cluster.router.kill().await;
    assert!(finding(&cluster, &tenant.admin).await.contains("that the router is running"));
}

#[tokio::test]
async fn a_team_reaches_one_machine_over_https() {
    let (mut own, port) = (crate::world::World::start(), oml_testkit::Port::new().unwrap());
    let (pair, folder) =
        (rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap(), tempfile::tempdir().unwrap());
    let [certificate, key] = ["cert.pem", "key.pem"].map(|name| folder.path().join(name));
    std::fs::write(&certificate, pair.cert.pem()).and(std::fs::write(&key, pair.signing_key.serialize_pem())).unwrap();
    let at = port.address;
    own.restart_with(&format!("--public-listen {at} --tls-cert {} --tls-key {}", certificate.display(), key.display()));

    let mut doctor = std::process::Command::new(crate::world::OML);
    doctor
        .arg("doctor")
        .env_clear()
        .env("HOME", folder.path())
        .env("OML_URL", format!("https://{at}"))
        .env("OML_KEY", &own.manifest.keys.admin);
    assert!(!doctor.output().unwrap().status.success(), "it trusted an unknown certificate");
    doctor.env("SSL_CERT_FILE", &certificate);
    until("the team's address", async || doctor.output().unwrap().status.success()).await;
}
