//! MCP on the wire, in both eras of the protocol.

use reqwest::Method;
use serde_json::{Value, json};

use crate::world::{User, ids, list, text, with, world};

const ERAS: [&str; 2] = ["2025-06-18", "2026-07-28"];

fn request(user: &User, era: &str, method: &str, mut params: Value) -> reqwest::RequestBuilder {
    let mut request = user.client.request(Method::POST, "/mcp");
    request = request.header("accept", "application/json, text/event-stream").header("mcp-protocol-version", era);
    if era == ERAS[1] {
        request = request.header("mcp-method", method).header("mcp-name", params["name"].as_str().unwrap_or("none"));
        params["_meta"] =
            json!({"io.modelcontextprotocol/protocolVersion": era, "io.modelcontextprotocol/clientCapabilities": {}});
    }
    request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}

async fn rpc(user: &User, era: &str, method: &str, params: Value) -> Value {
    let answer: Value = request(user, era, method, params).send().await.unwrap().json().await.unwrap();
    answer.get("result").unwrap_or_else(|| panic!("{answer}")).clone()
}

/// A tool's structured result, or the text of its error.
pub async fn try_call(user: &User, tool: &str, arguments: Value) -> Result<Value, String> {
    let result = rpc(user, ERAS[1], "tools/call", json!({"name": tool, "arguments": arguments})).await;
    if result["isError"] == true {
        Err(text(&result["content"][0]["text"]).to_owned())
    } else {
        Ok(result["structuredContent"].clone())
    }
}

pub async fn call(user: &User, tool: &str, arguments: Value) -> Value {
    try_call(user, tool, arguments).await.unwrap()
}

#[tokio::test]
async fn an_agent_remembers_and_recalls_in_either_era() {
    for era in ERAS {
        let tenant = world().tenant().await;
        let hello = json!({"protocolVersion": era, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let (method, hello) = if era == ERAS[0] { ("initialize", hello) } else { ("server/discover", json!({})) };
        assert!(text(&rpc(&tenant.writer, era, method, hello).await["instructions"]).contains("recall"));
        let call = async |name, arguments| {
            rpc(&tenant.writer, era, "tools/call", json!({"name": name, "arguments": arguments})).await["structuredContent"].clone()
        };
        let held = call("remember", json!({"text": "Deploys go out on Tuesdays."})).await;
        assert!(held["state"] == "held" && text(&held["message"]).contains("review"));
        let rule = call("learn", json!({"text": "Never deploy on a Friday."})).await;
        assert_eq!(list(&call("my_work", json!({})).await["items"]).len(), 2);
        tenant.dreamer.approve_all().await;
        let found = call("recall", json!({"query": "when do we deploy?"})).await;
        assert_eq!(
            (json!(ids(&found["hits"])), json!(ids(&found["steering"]))),
            (json!([held["id"]]), json!([rule["id"]]))
        );
    }
}

#[tokio::test]
async fn the_tool_list_is_closed_flat_and_annotated() {
    let tenant = world().tenant().await;
    let tools = async |user| list(&rpc(user, ERAS[0], "tools/list", json!({})).await["tools"]).to_vec();
    let names = |tools: &[Value]| tools.iter().map(|tool| text(&tool["name"]).to_owned()).collect::<Vec<_>>();
    let all = tools(&tenant.dreamer).await;
    assert_eq!(
        names(&all),
        ["recall", "get", "brief", "trace", "remember", "learn", "my_work", "attach", "relate", "dispute"]
    );
    assert_eq!(names(&tools(&tenant.admin).await), ["recall", "get", "brief", "trace"]);
    for tool in all {
        assert!(
            ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"]
                .iter()
                .all(|hint| tool["annotations"][hint].is_boolean())
        );
        assert!(!["$ref", "$defs", "anyOf"].iter().any(|word| tool["inputSchema"].to_string().contains(word)));
        for argument in tool["inputSchema"]["properties"].as_object().unwrap().keys() {
            let refusal =
                try_call(&tenant.writer, text(&tool["name"]), json!({argument: null})).await.err().unwrap_or_default();
            assert!(!refusal.contains("unknown field"), "{refusal}");
        }
    }
}

#[tokio::test]
async fn refusals_are_tool_errors_and_the_rules_of_http_hold() {
    let tenant = world().tenant().await;
    let refusal = async |user, tool, arguments| try_call(user, tool, arguments).await.unwrap_err();
    assert!(refusal(&tenant.reader, "remember", json!({"text": "x"})).await.starts_with("forbidden"));
    assert!(refusal(&tenant.writer, "remember", json!({"text": "x".repeat(65_537)})).await.starts_with("too_large"));
    assert!(refusal(&tenant.writer, "recall", json!({"query": "x", "limit": 101})).await.contains("100"));

    let claim = json!({"text": "[1]", "tags": "[\"a\"]", "metadata": "{\"n\": 1}", "idempotency_key": "k"});
    let id = call(&tenant.writer.pinned("u1"), "remember", claim.clone()).await["id"].clone();
    let memory = call(&tenant.writer, "get", json!({"id": id})).await;
    assert_eq!(
        json!([memory["text"], memory["tags"], memory["metadata"], memory["subject"]]),
        json!(["[1]", ["a"], {"n": 1}, "u1"])
    );
    assert!(
        refusal(&tenant.writer, "remember", with(claim, json!({"text": "y"})))
            .await
            .starts_with("idempotency_conflict")
    );
    assert!(
        try_call(&tenant.writer.pinned("u2"), "get", json!({"id": id})).await.unwrap_err().starts_with("not_found")
    );

    let status = async |request: reqwest::RequestBuilder| request.send().await.unwrap().status();
    assert_eq!(status(request(&world().user("no key"), ERAS[0], "tools/list", json!({}))).await, 401);
    assert_eq!(
        status(request(&tenant.writer, ERAS[0], "tools/list", json!({})).header("origin", "https://page.example"))
            .await,
        403
    );
    assert_eq!(
        status(request(&tenant.writer, ERAS[0], "tools/list", json!({})).header("host", "memory.example")).await,
        200
    );
}

#[tokio::test]
async fn a_long_text_is_read_in_parts_that_add_up() {
    let tenant = world().tenant().await;
    let long: String = (0..2000).map(|n| format!("Sentence number {n}. ")).collect();
    let id = tenant.writer.remember(&long, json!({})).await;
    let (mut read, mut parts, mut passage) = (String::new(), 0, json!(0));
    while !passage.is_null() {
        let part = call(&tenant.writer, "get", json!({"id": id, "passage": passage})).await;
        (read, parts, passage) = (read + text(&part["text"]), parts + 1, part["next_passage"].clone());
    }
    assert!(read == long && parts > 1);
}

#[tokio::test]
async fn an_agent_attaches_relates_and_disputes_but_decides_nothing() {
    let tenant = world().tenant().await;
    let known = tenant.publish("The boiler is new.", json!({})).await;
    let digest =
        call(&tenant.writer, "attach", json!({"base64": "U2VydmljZWQgaW4g\nTWFyY2gu"})).await["digest"].clone();
    let files = json!([{"digest": digest, "name": "report.txt"}]).to_string();
    let id =
        call(&tenant.writer, "remember", json!({"text": "See the report.", "attachments": files})).await["id"].clone();
    assert_eq!(
        call(&tenant.writer, "get", json!({"id": id, "attachment": digest})).await["text"],
        "Serviced in March."
    );
    let edge = call(&tenant.writer, "relate", json!({"source": id, "relation": "contradicts", "target": known})).await;
    let dispute = call(&tenant.dreamer, "dispute", json!({"id": known, "reason": "It is old."})).await;
    assert_eq!((text(&edge["state"]), text(&dispute["state"])), ("pending", "pending"));
    assert!(tenant.reader.sees(&known).await);
}
