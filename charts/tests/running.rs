//! The real binaries, started with what the charts render, do the main job.

use std::{collections::HashMap, fs, net::Ipv4Addr, path::Path};

use anyhow::{Context, Result, ensure};
use oml_local::Postgres;
use oml_testkit::{CLOUD_ENV, StandIn, cloud_options, command, create_kms_key, output, until};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    helm::Helm,
    manifest::{list, of_kind, text},
    node::Node,
    pki::Authority,
    process::built,
    prometheus::{Prometheus, scrapes},
    secrets::{self, secret},
};

const SERVICES: [&str; 5] = ["control", "router", "server", "indexer", "lakewriter"];
const CLAIM: &str = "Deploys go out on Tuesdays.";

/// Registers the cell, makes a tenant, remembers, reviews, recalls and reconciles.
async fn do_the_main_job(node: &Node<'_>, home: &Path, scheme: &str, operator: &str) -> Result<()> {
    let router = format!("{scheme}://{}", node.pod("router")?.address(&"clients".into())?);
    let oml = async |key: &str, line: &str| {
        let mut oml = command(&built("oml")?, home);
        oml.env("OML_URL", &router).env("OML_KEY", key).args(line.split_whitespace());
        oml.envs((scheme == "https").then(|| ("SSL_CERT_FILE", home.join("ca.crt"))));
        Ok::<_, anyhow::Error>(output(&mut oml).await.with_context(|| line.to_owned())?.trim().to_owned())
    };
    let json = async |key: &str, line: &str| {
        Ok::<Value, anyhow::Error>(serde_json::from_str(&oml(key, &format!("{line} --json")).await?)?)
    };

    let url = |port| node.resolve(&format!("{scheme}://eu-1-server.oml.svc:{port}"));
    oml(operator, &format!("cell add eu-1 --region eu --server-url {} --internal-url {}", url(7430)?, url(7431)?))
        .await?;
    let tenant = until("a tenant", async || json(operator, "tenant create acme").await).await?;
    let admin = text(&tenant["admin_key"]);
    oml(admin, "workarea create main").await?;
    let writer = oml(admin, "key issue agent --role writer --grant main").await?;
    let reviewer = oml(admin, "key issue reviewer --role dreamer --grant main").await?;

    // The attachment goes through the object store and the server's child.
    fs::write(home.join("notes.txt"), "The release train leaves at noon.")?;
    oml(&writer, &format!("remember {CLAIM} --attach notes.txt")).await?;
    ensure!(list(&json(&writer, "recall deploys").await?["hits"]).is_empty(), "a held claim was recalled");
    let serve = json(&reviewer, "review next").await?["items"][0].take();
    oml(&reviewer, &format!("review approve {} {}", text(&serve["serve_id"]), text(&serve["digest"]))).await?;
    let recall = async || {
        let hits = json(&writer, "recall --mode semantic weekday for shipping software").await?["hits"].to_string();
        ensure!(hits.contains(CLAIM), "{hits}");
        Ok(())
    };
    until("the indexer's vector", recall).await?;

    let reconcile = async || {
        let ran = node.job("reconciler").await?.output().await?;
        let log = String::from_utf8(ran.stderr)?;
        ensure!(ran.status.success() && log.contains(r#""right":1"#), "{}: {log}", ran.status);
        Ok(())
    };
    until("a lake that is right", reconcile).await
}

async fn sql(postgres: &Postgres, home: &Path, statements: &[&str]) -> Result<String> {
    let mut psql = command(&postgres.bin().join("psql"), home);
    psql.arg(postgres.url("postgres")).args(["-v", "ON_ERROR_STOP=1"]);
    output(psql.args(statements.iter().flat_map(|statement| ["-c", statement]))).await
}

#[tokio::test]
async fn the_local_values_do_the_main_job() -> Result<()> {
    let (folder, data) = (TempDir::new()?, TempDir::new()?);
    let (home, mut objects) = (folder.path(), Helm::new().await?.render_all("local", &[]).await?);
    let (shared, operator) = secrets::of_cluster(home).await?;
    objects.extend(shared);
    objects.extend([secrets::root_key(home).await?, secrets::signing_key(home, "root.key").await?]);
    let mut node = Node::new(home.to_owned(), &objects).await?;

    // In place of the PostgreSQL image, and set up as its entry point would.
    let (postgres, pod) = (Postgres::start(data.path()).await?, node.pod("postgres")?);
    let (database, stood_in_for) = (pod.workload.setting("POSTGRES_DB").unwrap(), pod.address(&"store".into())?);
    let password = &node.data("Secret", "eu-1-migrate")?["password"];
    sql(
        &postgres,
        home,
        &[&format!("create database {database}"), &format!("alter role postgres password '{password}'")],
    )
    .await?;
    for address in node.addresses.values_mut().filter(|address| **address == stood_in_for) {
        *address = (Ipv4Addr::LOCALHOST, postgres.port()).into();
    }

    let _store = node.start(&["minio"]).await?;
    output(&mut node.job("migrate").await?).await?;
    let _services = node.start(&SERVICES).await?;
    do_the_main_job(&node, home, "http", &operator).await
}

/// The workloads' Secrets, on a database whose owner is no superuser, as a managed service has it.
async fn logins(postgres: &Postgres, home: &Path) -> Result<[Value; 5]> {
    let owner = "create role migrate login createrole password 'of-migrate'";
    let setup = [owner, "create database oml owner migrate", r"\connect oml", "create extension vector"];
    sql(postgres, home, &setup).await?;
    let cloud = HashMap::from(CLOUD_ENV);
    Ok(["migrate", "server", "indexer", "lakewriter", "reconciler"].map(|login| {
        let url = format!("postgres://{login}:of-{login}@127.0.0.1:{}/oml", postgres.port());
        let (id, key) = (cloud["MINIO_ROOT_USER"], cloud["MINIO_ROOT_PASSWORD"]);
        let data = [("OML_DATABASE_URL", url.as_str()), ("AWS_ACCESS_KEY_ID", id), ("AWS_SECRET_ACCESS_KEY", key)];
        secret(&format!("eu-1-{login}"), &data)
    }))
}

/// The CA's ConfigMap, and what cert-manager would make of the Certificates. The CA is also left in `home`.
fn certify(objects: &[Value], home: &Path) -> Result<Vec<Value>> {
    let authority = Authority::new()?;
    fs::write(home.join("ca.crt"), authority.pem())?;
    let mut made =
        vec![json!({"kind": "ConfigMap", "metadata": {"name": "oml-ca"}, "data": {"ca.crt": authority.pem()}})];
    for certificate in of_kind(objects, "Certificate") {
        let issued = authority.issue_for_loopback()?;
        let data = [("tls.crt", issued.certificate.as_str()), ("tls.key", &issued.key)];
        made.push(secret(text(&certificate["spec"]["secretName"]), &data));
    }
    Ok(made)
}

#[tokio::test]
async fn the_production_values_do_the_main_job_over_tls_and_alert_on_a_lost_server() -> Result<()> {
    let (folder, data) = (TempDir::new()?, TempDir::new()?);
    let home = folder.path();
    let buckets = ["example-oml-objects", "example-oml-lake"];
    let (s3, kms, postgres) =
        tokio::try_join!(StandIn::minio(home, &buckets), StandIn::moto(home), Postgres::start(data.path()))?;
    let root_key = create_kms_key(&kms.url()).await?;
    let settings = [
        &format!(r#"s3.endpoint="{}""#, s3.url()),
        &format!(r#"rootKey.kms="{root_key}?endpoint={}""#, kms.url()),
        r#"region="us-east-1""#,
    ];
    let mut objects = Helm::new().await?.render_all("production", &settings).await?;
    let (shared, operator) = secrets::of_cluster(home).await?;
    objects.extend(certify(&objects, home)?.into_iter().chain(shared).chain(logins(&postgres, home).await?));
    objects.push(secrets::signing_key(home, &format!("aws-kms:{root_key}?{}", cloud_options(&kms.url()))).await?);
    objects.push(secret("oml-metrics", &[("OML_METRICS_TOKEN", "the-metrics-token")]));

    let node = Node::new(home.to_owned(), &objects).await?;
    output(&mut node.job("migrate").await?).await?;
    let mut services = node.start(&SERVICES).await?;
    for pod in node.pods.iter().filter(|pod| SERVICES[..3].contains(&pod.workload.component())) {
        assert!(pod.workload.setting("OML_TLS_CERT").is_some(), "{}", pod.name);
    }
    do_the_main_job(&node, home, "https", &operator).await?;

    let prometheus = Prometheus::start(&objects, &scrapes(&objects, &node)?).await?;
    let is_quiet = async || {
        let (up, raised) = (prometheus.query("up == 1").await?.len(), prometheus.raised().await?);
        ensure!(up == services.len() && raised.is_empty(), "{up} are up, with {raised:?}");
        Ok(())
    };
    until("every pod to be scraped, with no alert", is_quiet).await?;
    drop(services.remove("eu-1-server-0"));
    let has_noticed = async || {
        let raised = prometheus.raised().await?;
        ensure!(["OmlCellDown", "OmlPodDown", "OmlServerAbsent"].iter().all(|it| raised.contains(*it)), "{raised:?}");
        Ok(())
    };
    until("the alerts", has_noticed).await
}
