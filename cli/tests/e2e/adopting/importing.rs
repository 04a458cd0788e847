//! `oml import` of other stores' exports.

use serde_json::json;

use crate::{shell::Shell, world::list};

#[tokio::test]
async fn other_stores_arrive_once_and_each_refused_row_is_named() {
    let shell = Shell::new().await;
    shell.write("mem0.json", &json!({"results": [{"id": "1", "memory": "Prefers window seats", "user_id": "ada", "created_at": "2025-07-20T01:30:36.275141-07:00"}]}).to_string());
    let entity = json!({"type": "entity", "name": "Orion", "entityType": "service", "observations": ["Written in Rust", "Pages at night"]});
    shell.write(
        "memory.json",
        &format!(
            "{entity}\n{}",
            json!({"type": "relation", "from": "Orion", "to": "Vega", "relationType": "depends_on"})
        ),
    );
    shell.write(
        "items.JSON",
        &json!([{"namespace": ["users", "bo"], "key": "diet", "value": {"text": "Eats no fish"}}]).to_string(),
    );
    let secret = format!("The key is {}.", shell.tenant.reader.secret);
    shell.write(
        "notes.csv",
        &format!("\u{feff}Team notes;\r\nText;Date\r\n=1+1 is two;31.3.2026\r\n{secret};\r\nLate;soon\r\n"),
    );

    let import = || shell.feed("import mem0.json memory.json items.JSON notes.csv", "");
    let first = import();
    assert_eq!((first.code, first.out.trim()), (Some(1), "6 written, 0 unchanged, 2 refused."), "{}", first.err);
    assert!(
        first.err.contains("notes.csv, line 4: ") && first.err.contains("notes.csv, line 5: `soon`"),
        "{}",
        first.err
    );
    assert!(!first.err.contains(&shell.tenant.reader.secret));
    assert_eq!(import().out.trim(), "0 written, 6 unchanged, 2 refused.");

    let rejected = shell.tenant.dreamer.post("/v1/reviews/next", json!({"limit": 1})).await;
    shell.tenant.dreamer.try_judge(&rejected["items"][0], "reject", Some("No.")).await;
    assert_eq!(shell.tenant.dreamer.approve_all().await, 5);
    assert_eq!(import().out.trim(), "0 written, 6 unchanged, 2 refused.");
    assert_eq!(shell.json("recall fish")["hits"][0]["metadata"]["value"], json!({"text": "Eats no fish"}));
    assert_eq!(list(&shell.json("memory graph --entity Vega")["memories"]).len(), 3);

    shell.write("listed.json", &shell.ok("memory list --json"));
    assert_eq!(shell.json("import listed.json")["refused"], json!([]));
}

#[tokio::test]
async fn a_rejected_row_stays_out_but_not_another_subjects_or_one_with_a_mended_date() {
    let shell = Shell::new().await;
    let import = |row: &str| {
        shell.write("tea.csv", &format!("text,subject,tags,valid_from\n{row}\n"));
        list(&shell.json("import tea.csv")["written"]).len()
    };
    let first = "Likes tea,ada,a;a,2026-01-01";
    assert_eq!(import(first), 1);
    shell.tenant.dreamer.try_judge(&shell.tenant.dreamer.serves().await[0], "reject", Some("No.")).await;
    assert_eq!([first, "Likes tea,bob,a;a,2026-01-01", "Likes tea,ada,a;a,2026-02-02"].map(import), [0, 1, 1]);
}
