use serde_json::json;

use super::{Format::*, *};

/// Each claim as JSON without its empty fields, or its line and why it is refused.
fn outcome(bytes: impl AsRef<[u8]>, format: Format) -> Vec<Value> {
    let shown = |(line, claim): (usize, Result<NewMemory>)| match claim.map(|claim| json!(claim)) {
        Ok(Value::Object(fields)) => Value::Object(
            fields.into_iter().filter(|(_, value)| ![json!(null), json!([]), json!({})].contains(value)).collect(),
        ),
        other => json!(format!("{line}: {:#}", other.unwrap_err())),
    };
    read(bytes.as_ref(), format, None).unwrap().into_iter().map(shown).collect()
}

fn failure(bytes: impl AsRef<[u8]>, format: Format) -> String {
    read(bytes.as_ref(), format, None).map(drop).unwrap_err().to_string()
}

#[test]
fn a_table_as_people_save_it_is_the_clean_one() {
    let clean =
        "text,subject,tags,occurred_at,confidence\n\"Café, at\nnine\",ada,\"a,b\",2026-03-04,0.5\nTea,,,2026-03-31,\n";
    let expected = [
        json!({"text": "Café, at\nnine", "subject": "ada", "tags": ["a", "b"], "confidence": 0.5, "occurred_at": "2026-03-04T00:00:00.000000Z"}),
        json!({"text": "Tea", "occurred_at": "2026-03-31T00:00:00.000000Z"}),
    ];
    let european = "sep=;\nOur notes;;;;\n;;;;\n TEXT ;Subject;Tags;Occurred at;Confidence;\n\n\"Café, at\nnine\";ada;a, b;4.3.2026;0,5;\n;;;;\nTea;;;31.03.26";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", european.replace(';', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let dated =
        |first: &str, second: &str| clean.replace("2026-03-04", first).replace("2026-03-31", second).into_bytes();
    for file in [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        clean.replace('\n', "\r").into(),
        european.into(),
        utf16,
        dated("04/03/2026", "31/03/2026"),
        dated("3/4/26 12:00 AM", "3/31/26"),
        dated("4 Mar 2026", "\"March 31, 2026\""),
        dated("2026-03-04 01:00:00+01", "1774915200000"),
        dated("2026-03-03T19:00:00.000-05:00", "\"Tue, 31 Mar 2026 00:00:00 GMT\""),
    ] {
        assert_eq!(outcome(&file, Table), expected, "{}", String::from_utf8_lossy(&file));
    }
    assert_eq!(outcome("Text\nOne, two; three\n", Table), [json!({"text": "One, two; three"})]);
}

#[test]
fn a_bad_row_is_refused_by_its_line_and_the_rest_is_kept() {
    let file = "text,date,key\r\n\r\nA,03/04/2026,\r\nB, and more,,x\r\n,2026-01-01,\r\nC,soon,\r\nD,,k\r\nE,,k\r\n\"F,,\r\nG,,\r\n";
    let rows = outcome(file, Table);
    let starts = [
        "3: The date 03/04/2026 can be read in two",
        "4: It has more cells",
        "5: Its `text` is empty",
        "6: `soon`",
        "7: Line 8",
        "",
        "9: A quote",
    ];
    assert_eq!((rows.len(), &rows[5]), (starts.len(), &json!({"text": "E", "key": "k"})));
    assert!(
        rows.iter().zip(starts).all(|(row, start)| row.as_str().unwrap_or_default().starts_with(start)),
        "{rows:#?}"
    );

    for (file, format) in [
        ("text,date\nA,202603141030\n", Table),
        ("```csv\ntext\n\"Ship it\" she said\n```\n", Table),
        (r#"{"content": "A", "entities": []}"#, Json),
        (r#"[{"text": "A", "key": "k", "tags": ["a"]}, {"text": "A", "key": "k"}]"#, Json),
    ] {
        assert_eq!(outcome(file, format).iter().filter(|row| row.is_string()).count(), 1, "{file}");
    }
    assert!(failure("Text\nid,text\n1,A\n", Table).contains("Two rows"));
    assert!(failure("note\nA\n", Table).contains("column `text`"));
    assert!(failure("text,Text\nA,B\n", Table).contains("two columns"));
    assert!(failure(b"text\nCaf\xe9\n", Table).contains("UTF-8"));
    assert!(failure("{\n  \"results\": [\n    {\"memory\": \"A\"}\n", Json).contains("line 4"));
    assert_eq!(
        outcome("{\"text\": \n\n{\"text\": \"A\"}\n7\n{\"a\": 1}\n", Json),
        [
            json!("1: It is not valid JSON, at column 8."),
            json!({"text": "A"}),
            json!("4: It is no JSON object."),
            json!("5: It has no `text` or `memory`, and is no entity, relation or LangGraph item.")
        ]
    );
}

#[test]
fn each_store_is_read_as_a_document_a_list_or_lines() {
    let when = "2026-03-04T10:00:00.000000Z";
    let stores = [
        (
            "results",
            json!([{"id": "m1", "memory": "Likes tea", "user_id": "ada", "hash": "0", "metadata": {"a": 1}, "agent_id": "x", "createdAt": when}, {"memory": "B", "metadata": null}]),
            json!([{"text": "Likes tea", "subject": "ada", "key": "mem0:m1", "metadata": {"a": 1, "agent_id": "x"}, "occurred_at": when}, {"text": "B"}]),
        ),
        (
            "entities",
            json!([{"type": "entity", "name": "Ada", "entityType": "person", "observations": ["Rows"]}, {"type": "relation", "from": "Ada", "to": "Acme", "relationType": "works_at"}]),
            json!([{"text": "Ada: Rows", "tags": ["person"], "entities": ["Ada"]}, {"text": "Ada works at Acme", "tags": ["works_at"], "entities": ["Ada", "Acme"]}]),
        ),
        (
            "items",
            json!([{"namespace": ["users"], "key": "é", "value": {"likes": ["tea", "rain"], "n": 1}}]),
            json!([{"text": "tea\nrain", "key": "[\"users\",\"é\"]", "metadata": {"ns0": "users", "namespace": ["users"], "key": "é", "value": {"likes": ["tea", "rain"], "n": 1}}}]),
        ),
        (
            "items",
            json!([{"text": "A", "entities": ["B"], "Kind": "Decision", "colour": "red"}]),
            json!([{"text": "A", "entities": ["B"], "kind": "decision", "metadata": {"colour": "red"}}]),
        ),
    ];
    for (list, records, expected) in stores {
        let lines: String = records.as_array().unwrap().iter().map(|record| format!("{record}\r\n\r\n")).collect();
        for file in [format!("\u{feff}{:#}", json!({list: records})), records.to_string(), lines] {
            assert_eq!(json!(outcome(&file, Json)), expected, "{file}");
        }
    }
}

#[test]
fn no_record_is_dropped_or_changed_in_silence() {
    assert_eq!(outcome("```csv\ntext\n```make``` builds it\n```\n", Table), [json!({"text": "```make``` builds it"})]);
    let entity = r#"{"name": "Ada", "entityType": "person", "observations": ["Rows"], "relations": [{"to": "Bo"}]}"#;
    assert_eq!(outcome(entity, Json)[0]["text"], "Ada: Rows");
    let graph =
        r#"{"results": [], "relations": [{"source": "ada", "relationship": "works_with", "destination": "bo"}]}"#;
    assert_eq!(outcome(graph, Json)[0]["text"], "ada works with bo");

    let refusal = |line| [json!(format!("{line}: It has an integer of more than 64 bits. Put it in quotes."))];
    assert_eq!(outcome(r#"{"memory": "Tea", "user_id": 18446744073709551616}"#, Json), refusal(1));
    assert_eq!(outcome("text,metadata\nTea,\"{\"\"n\"\": [-9223372036854775809]}\"", Table), refusal(2));
    let fits = r#"{"text": "Tea", "n": [18446744073709551615, 1e20, "184467440737095516150"]}"#;
    assert_eq!(outcome(fits, Json)[0]["metadata"]["n"], json!([u64::MAX, 1e20, "184467440737095516150"]));
}
