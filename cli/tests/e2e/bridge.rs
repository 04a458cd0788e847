//! `oml mcp`, the bridge between an agent's standard streams and the server.

use oml_testkit::Port;
use serde_json::{Value, json};

use crate::{
    shell::Shell,
    world::{list, text, with},
};

fn request(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

#[tokio::test]
async fn the_bridge_serves_both_eras_and_finishes_what_is_in_flight() {
    let oml = Shell::new().await;
    let client = json!({"name": "test", "version": "1"});
    let remember = |id: u64, more: &Value| {
        let call = json!({"name": "remember", "arguments": {"text": format!("Claim {id}")}});
        request(id, "tools/call", with(call, more.clone()))
    };
    let handshake = vec![
        request(0, "initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
    ];
    let meta = json!({"_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": client,
        "io.modelcontextprotocol/clientCapabilities": {},
    }});
    let discovery = vec![request(0, "server/discover", meta.clone())];
    for (mut messages, more, numbers) in [(handshake, json!({}), 1..81), (discovery, meta, 81..161)] {
        messages.extend(numbers.map(|id| remember(id, &more)));
        let answers = oml.mcp("", &messages);
        assert_eq!(answers.len(), 81);
        assert!(answers[0]["result"]["capabilities"]["tools"].is_object(), "{}", answers[0]);
        for answer in &answers[1..] {
            assert_eq!(answer["result"]["structuredContent"]["state"], "held", "{answer}");
        }
    }
    assert_eq!(list(&oml.json("memory mine")["items"]).len(), 160);
}

#[tokio::test]
async fn the_bridge_answers_every_failure_and_goes_on() {
    let (oml, dead_end) = (Shell::new().await, Port::new().unwrap());
    let nowhere = dead_end.url();
    let ping = |id| request(id, "ping", json!({}));
    let answers =
        oml.mcp("", &[json!("{not json"), json!(""), json!({"id": 1}), json!({"id": 2, "method": "ping"}), ping(3)]);
    let codes: Vec<_> = answers.iter().map(|answer| answer["error"]["code"].as_i64()).collect();
    assert_eq!(codes, [Some(-32700), Some(-32600), Some(-32600), None], "{answers:?}");
    assert_eq!(list(&oml.mcp("", &[json!([ping(1), ping(2)])])[0]).len(), 2);

    let reader = &oml.tenant.reader;
    oml.tenant.admin.revoke(reader).await;
    for (options, saying) in
        [("--as reader".to_owned(), "revoked"), (format!("--url {nowhere} --key {}", reader.secret), "Cannot reach")]
    {
        let answers = oml.mcp(&options, &[ping(1), ping(2)]);
        assert_eq!(answers.iter().map(|answer| &answer["id"]).collect::<Vec<_>>(), [1, 2]);
        assert!(answers.iter().all(|answer| text(&answer["error"]["message"]).contains(saying)), "{answers:?}");
    }
}

#[tokio::test]
async fn the_bridge_drops_a_cancelled_request() {
    let oml = Shell::new().await;
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let options = format!("--url http://{} --key {}", silent.local_addr().unwrap(), oml.tenant.reader.secret);
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    assert!(oml.mcp(&options, &[request(1, "ping", json!({})), cancel]).is_empty());
}
