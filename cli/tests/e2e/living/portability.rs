//! A workarea, exported and imported elsewhere.

use std::{
    fs::File,
    io::{Read, Write},
    path::Path,
};

use serde_json::json;

use crate::{
    shell::Shell,
    world::{list, text},
};

fn entries(archive: &Path) -> Vec<(String, String)> {
    let mut archive = zip::ZipArchive::new(File::open(archive).unwrap()).unwrap();
    let entry = |number| {
        let (mut entry, mut content) = (archive.by_index(number).unwrap(), String::new());
        entry.read_to_string(&mut content).unwrap();
        (String::from_utf8(entry.name_raw().to_vec()).unwrap(), content)
    };
    (0..4).map(entry).collect()
}

#[tokio::test]
async fn an_export_is_held_elsewhere_with_its_origin_files_and_lineage() {
    let (here, there) = (Shell::new().await, Shell::new().await);
    let file = here.tenant.writer.upload("log.txt", "text/plain", "No space left on device.").await;
    let cause = here.tenant.publish("The disk filled up.", json!({"attachments": [file], "subject": "db-1"})).await;
    let effect = here.tenant.publish("Logs rotate daily.", json!({"derives_from": [cause]})).await;
    let wrong = here.tenant.publish("Unserved one.", json!({})).await;
    here.tenant.admin.act(&wrong, "demote").await;
    here.tenant.writer.remember("Unserved two.", json!({"tier": "working"})).await;
    let (exported, archive) = (here.json("export -w main --as admin"), here.home.path().join("main.zip"));
    assert!(exported["memories"] == 2 && !format!("{:?}", entries(&archive)).contains("Unserved"));

    let import =
        |name: &str| format!("import {} --signer {}", here.home.path().join(name).display(), text(&exported["signer"]));
    assert!(
        there.ok(&import("main.zip")).starts_with("2 written")
            && there.ok(&import("main.zip")).starts_with("0 written")
    );
    assert!(there.tenant.reader.recall("disk", json!({})).await.is_empty());
    there.tenant.dreamer.approve_all().await;
    let hit = &there.tenant.reader.search("space device", json!({"mode": "lexical"})).await["hits"][0];
    let origin = &hit["metadata"]["oml_origin"];
    assert_eq!(
        json!([origin["id"], origin["tenant"], origin["author"], origin["approved_by"]]),
        json!([cause, here.tenant.id, "writer-1", ["dreamer-1"]])
    );

    here.tenant.publish("Logs rotate hourly.", json!({"supersedes": effect, "derives_from": [cause]})).await;
    here.ok("export -w main -o later.zip --as admin");
    assert!(there.ok(&import("later.zip")).starts_with("1 written, 1 unchanged"));
    there.tenant.dreamer.approve_all().await;
    let hits =
        &there.tenant.reader.search("logs", json!({"mode": "lexical", "filter": {"metadata": {}}})).await["hits"];
    let rotating: Vec<_> = list(hits)
        .iter()
        .filter(|hit| hit["subject"].is_null())
        .map(|hit| json!([hit["text"], hit["derives_from"]]))
        .collect();
    assert_eq!(rotating, [json!(["Logs rotate hourly.", [hit["id"]]])]);

    here.tenant.publish("Theirs.", json!({"key": "plan"})).await;
    there.tenant.publish("Ours.", json!({"key": "plan"})).await;
    here.ok("export -w main -o keyed.zip --as admin");
    assert!(there.feed(&import("keyed.zip"), "").err.contains("comes from elsewhere"));

    for (word, why) in [("filled up", "does not verify"), ("No space", "not the one that was reviewed")] {
        let mut forged = zip::ZipWriter::new(File::create(here.home.path().join("forged.zip")).unwrap());
        for (name, content) in entries(&archive) {
            forged.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            forged.write_all(content.replace(word, "forged").as_bytes()).unwrap();
        }
        forged.finish().unwrap();
        let ran = there.feed(&import("forged.zip"), "");
        assert!(ran.code == Some(1) && ran.err.contains(why), "{}", ran.err);
    }
}
