//! Folders of files as documents.

use std::{fs, io::Write};

use serde_json::json;

use crate::{
    mcp,
    shell::Shell,
    world::{list, text},
};

/// A Word file whose heading style has a translated id.
fn docx() -> Vec<u8> {
    let styles = r#"<w:styles><w:style w:styleId="Titre2"><w:name w:val="heading 2"/></w:style></w:styles>"#;
    let body = r#"<w:document><w:p><w:pPr><w:pStyle w:val="Titre2"/></w:pPr><w:t>Parking</w:t></w:p><w:p><w:t>Bicycles go in the cellar.</w:t></w:p></w:document>"#;
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, xml) in [("word/styles.xml", styles), ("word/document.xml", body)] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[tokio::test]
async fn a_folder_is_held_searched_by_passage_and_kept_up_to_date() {
    let shell = Shell::new().await;
    let (tenant, folder) = (&shell.tenant, shell.home.path().join("notes"));
    fs::create_dir_all(folder.join("office/.git-like")).unwrap();
    let runbook: String = (0..9).map(|n| format!("## Step {n}\r\n\r\nTurn valve v{n}.\r\n\r\n")).collect();
    fs::write(folder.join("Runbook.MD"), format!("\u{feff}# Boiler\r\n\r\n{runbook}")).unwrap();
    fs::write(folder.join("office/rules.docx"), docx()).unwrap();
    fs::write(folder.join("office/.git-like/hidden.md"), "Hidden.").unwrap();
    fs::write(folder.join("logo.png"), "PNG").unwrap();
    assert_eq!(shell.ok("import notes"), "2 written, 0 unchanged, 0 refused, 1 of other formats.");
    assert_eq!(shell.ok("import notes/Runbook.MD"), "0 written, 1 unchanged, 0 refused.");
    assert!(tenant.reader.recall("valve", json!({})).await.is_empty());
    assert_eq!(tenant.dreamer.approve_all().await, 2);

    let top = async |query| tenant.reader.search(query, json!({"mode": "lexical"})).await["hits"][0].clone();
    assert_eq!(top("bicycle").await["passage"]["headings"], json!(["Parking"]));
    let hit = top("v4").await;
    assert_eq!(json!([hit["kind"], hit["passage"]["headings"]]), json!(["document", ["Boiler", "Step 4"]]));
    let around =
        mcp::call(&tenant.reader, "get", json!({"id": hit["id"], "passage": hit["passage"]["number"], "around": 1}))
            .await;
    assert_eq!(Vec::from_iter((0..9).filter(|n| text(&around["text"]).contains(&format!("v{n}")))), [3, 4, 5]);

    fs::write(folder.join("Runbook.MD"), "Turn valve v4 twice.").unwrap();
    assert_eq!(list(&shell.json("import notes")["written"]).len(), 1);
    tenant.dreamer.approve_all().await;
    assert_eq!(top("v4").await["supersedes"], hit["id"]);

    fs::write(folder.join("Runbook.MD"), "Open every valve.").unwrap();
    shell.ok("import notes");
    shell.ok(&shell.offered("reject"));
    assert!(shell.ok("import notes").starts_with("0 written, 2 unchanged"));
}

#[tokio::test]
async fn a_refused_file_is_named_and_stops_no_other() {
    let shell = Shell::new().await;
    for (name, content) in [("a.txt", &shell.tenant.writer.secret[..]), ("b.txt", "Fine."), ("c.bin", "?")] {
        fs::write(shell.home.path().join(name), content).unwrap();
    }
    shell.fails("import b.txt absent.txt", "Cannot open absent.txt");
    let ran = shell.feed("import a.txt b.txt c.bin", "");
    assert!(ran.code == Some(1) && ran.out.starts_with("1 written, 0 unchanged, 2 refused"), "{}", ran.out);
    assert!(ran.err.contains("a.txt: ") && ran.err.contains("c.bin: It is no"), "{}", ran.err);
}
