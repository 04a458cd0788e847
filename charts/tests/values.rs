//! Which values the charts take, and which they refuse.

use anyhow::Result;
use oml_testkit::output;
use serde_json::Value;

use crate::support::helm::{CELL, CONTROL, Helm, PROFILES, RELEASES, ROUTER, Release};

#[tokio::test]
async fn each_chart_passes_a_strict_lint_with_both_values_files() -> Result<()> {
    let helm = Helm::new().await?;
    for (release, profile) in RELEASES.into_iter().flat_map(|release| PROFILES.map(|profile| (release, profile))) {
        let said = output(&mut helm.command(&["lint", "--strict"], release, profile, &[])).await?;
        assert!(said.contains("0 chart(s) failed"), "{said}");
    }
    Ok(())
}

#[tokio::test]
async fn a_wrong_or_unknown_value_is_refused_with_the_reason() -> Result<()> {
    let helm = Helm::new().await?;
    for (release, setting, reason) in [
        (CONTROL, "replica=3", "'replica' not allowed"),
        (CONTROL, "replicas=4", "even number of voters"),
        (CONTROL, r#"peers=["control-0:7420"]"#, "/peers/0"),
        (CONTROL, r#"image.repository="oml:1""#, "/image/repository"),
        (CONTROL, r#"metrics.existingSecret="""#, "needs metrics.existingSecret"),
        (ROUTER, "tls.enable=true", "'enable' not allowed"),
        (ROUTER, "controlUrls=[]", "set controlUrls"),
        (ROUTER, "requestsPerCell=70000", "/requestsPerCell"),
        (ROUTER, "tls.certManager.dnsNames=[]", "the name that clients call"),
        (ROUTER, r#"networkPolicy.extraEgress=[{"to": []}]"#, "/networkPolicy/extraEgress/0/to"),
        (CELL, "server.searchMemory=512", "'searchMemory' not allowed"),
        (CELL, r#"server.replicas="two""#, "/server/replicas"),
        (CELL, "server.searchMemoryMiB=8000", "1Gi above server.searchMemoryMiB"),
        (CELL, r#"indexer.resources.limits.memory="2GB""#, "/indexer/resources/limits/memory"),
        (CELL, r#"s3.lake="""#, "set s3.lake"),
        (CELL, r#"s3.lake="s3://example-oml-objects/eu-1/""#, "a prefix of their own"),
        (CELL, r#"s3.objects="s3://bucket/eu-1?secret_access_key=x""#, "/s3/objects"),
        (CELL, r#"rootKey.existingSecret="root""#, "not both"),
        (CELL, "networkPolicy.database=[]", "no pod could reach PostgreSQL"),
        (CELL, "networkPolicy.cloud=[]", "no pod could reach S3"),
        (Release { name: "1st", ..CELL }, "server.replicas=1", "a letter first"),
    ] {
        let refusal = helm.render(release, "production", &[setting]).await.expect_err(setting).to_string();
        assert!(refusal.contains(reason), "{setting}: {refusal}");
    }
    Ok(())
}

/// Helm has no way to share a schema between charts, so each has a copy of these parts.
#[test]
fn the_schemas_agree_on_the_values_that_all_charts_have() {
    let [control, router, cell] = RELEASES.map(|release| {
        serde_json::from_slice::<Value>(&std::fs::read(release.folder().join("values.schema.json")).unwrap()).unwrap()
    });
    assert!(control["definitions"] == cell["definitions"] && router["definitions"] == cell["definitions"]);
    for (key, schema) in cell["properties"].as_object().unwrap() {
        if let (Some(control), Some(router)) = (control["properties"].get(key), router["properties"].get(key)) {
            // A chart may add to these two.
            if ["metrics", "networkPolicy"].contains(&key.as_str()) {
                continue;
            }
            assert!(control == schema && router == schema, "{key}");
        }
    }
}
