//! Probes, metrics, logs and traces.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{Router, body::Bytes, routing::post};
use oml_api::{Client, ClientError};
use oml_chaos::{Process, until};
use opentelemetry_proto::tonic::{collector::trace::v1::ExportTraceServiceRequest, trace::v1::Span};
use prost::Message;
use reqwest::Method;
use serde_json::{Value, json};

const TRACE: [u8; 16] = [0x11; 16];
const CONTENT: &str = "marmalade";

async fn get(process: &Process, token: &str, path: &str) -> Result<String, ClientError> {
    Ok(Client::send(Client::new(&process.ops_url(), token)?.request(Method::GET, path)).await?.text().await?)
}

/// The spans of `TRACE` by their ids, each with the resource that sent it.
fn spans(exports: &[Bytes]) -> HashMap<Vec<u8>, (String, Span)> {
    let sent = exports.iter().flat_map(|body| ExportTraceServiceRequest::decode(&body[..]).unwrap().resource_spans);
    let spans = sent.flat_map(|sent| {
        let resource = format!("{:?}", sent.resource);
        sent.scope_spans.into_iter().flat_map(|scope| scope.spans).map(move |span| (resource.clone(), span))
    });
    spans.filter(|(_, span)| span.trace_id == TRACE).map(|found| (found.1.span_id.clone(), found)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_service_can_be_watched_and_tells_no_secret() {
    let exports = Arc::new(Mutex::new(Vec::new()));
    let kept = exports.clone();
    let collect = Router::new().route("/v1/traces", post(async move |body: Bytes| kept.lock().unwrap().push(body)));
    let endpoint = oml_testkit::serve(collect).await.unwrap();

    let env = vec![
        ("OML_LOG", "trace".to_owned()),
        ("OML_OTLP_ENDPOINT", endpoint),
        ("OTEL_BSP_SCHEDULE_DELAY", "200".to_owned()),
    ];
    let (folder, mut fleet) = crate::start(env).await.unwrap();

    let call = async |key: &Value, path: &str, body: Value| {
        fleet.operator.with_token(key.as_str().unwrap()).post::<Value>(path, &body).await
    };
    let admin = &fleet.operator.post::<Value>("/v1/tenants", &json!({"name": "acme", "cell": "cell-1"})).await.unwrap()
        ["admin_key"];
    call(admin, "/v1/workareas", json!({"name": "main", "policy": {"self_sign": true}})).await.unwrap();
    let key = json!({"principal": CONTENT, "role": "writer", "grants": [{"workarea": "main"}]});
    let writer = &call(admin, "/v1/keys", key).await.unwrap()["secret"];
    let client =
        fleet.operator.with_token(writer.as_str().unwrap()).with_subject(CONTENT).with_idempotency_key(CONTENT);
    let write = client
        .request(Method::POST, "/v1/memories")
        .json(&json!({"text": format!("Bears like {CONTENT}."), "tags": [CONTENT]}));
    let write = write
        .header("traceparent", format!("00-{}-{}-01", "11".repeat(16), "22".repeat(8)))
        .header("tracestate", format!("a={CONTENT}"));
    Client::send(write.header("x-request-id", "the-write")).await.unwrap();
    let mcp = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "recall", "arguments": {"query": CONTENT}}});
    let mcp = client.request(Method::POST, "/mcp").header("accept", "application/json, text/event-stream").json(&mcp);
    assert!(Client::send(mcp).await.unwrap().text().await.unwrap().contains("Bears"));
    call(writer, "/v1/recall", json!({CONTENT: CONTENT})).await.unwrap_err();
    call(writer, &format!("/v1/memories/{CONTENT}/dispute?{CONTENT}"), json!({})).await.unwrap_err();

    let line_of_commit = async || {
        let spans = spans(&exports.lock().unwrap());
        let commit = spans.values().find(|(_, span)| format!("{:?}", span.attributes).contains("\"commit\""));
        let line = std::iter::successors(commit, |(_, span)| spans.get(&span.parent_span_id));
        let line: Vec<_> = line.map(|(resource, span)| (span.name.clone(), resource.contains("oml-router"))).collect();
        anyhow::ensure!(line.len() == 4, "{line:?}");
        Ok(line)
    };
    let expected = [("sql", false), ("transaction", false), ("request", false), ("request", true)];
    assert_eq!(
        until("the trace", line_of_commit).await.unwrap(),
        expected.map(|(name, is_router)| (name.to_owned(), is_router))
    );

    let all_metrics = async || {
        let mut all = String::new();
        for process in fleet.processes() {
            assert_eq!(
                (get(process, "", "/healthz").await?, get(process, "", "/readyz").await?),
                ("ok".into(), "ok".into())
            );
            assert!(get(process, "a guess", "/metrics").await.is_err(), "{}", process.name);
            all += &get(process, Process::METRICS_TOKEN, "/metrics").await?;
        }
        for sample in [
            r#"oml_requests_total{listener="public",method="POST",route="/v1/memories",status="2"#,
            r#"oml_router_forwarded_total{cell="cell-1",outcome="answered"}"#,
            r#"oml_control_tenants{cell="cell-1"} 1"#,
            "oml_control_quorum_margin 1",
            "oml_transaction_seconds_bucket",
            "oml_indexer_passages_total 1",
            "oml_lake_rounds_total",
        ] {
            anyhow::ensure!(all.contains(sample), "no {sample}");
        }
        Ok(all)
    };
    let mut told = until("the metrics", all_metrics).await.unwrap();

    fleet.cells[0].site.indexer.stop().await.unwrap();
    let secrets =
        [fleet.secrets.clone(), [admin, writer, &json!(CONTENT)].map(|word| word.as_str().unwrap().to_owned()).into()]
            .concat();
    fleet.stop().await;
    let logs: String = folder
        .path()
        .join("logs")
        .read_dir()
        .unwrap()
        .map(|log| std::fs::read_to_string(log.unwrap().path()).unwrap())
        .collect();
    let lines: Vec<Value> = logs.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert_eq!(
        lines.iter().filter(|line| line["span"]["id"] == "the-write" && line["message"] == "answered").count(),
        2
    );
    told.extend(exports.lock().unwrap().iter().map(|body| String::from_utf8_lossy(body).into_owned()).chain([logs]));
    for secret in secrets {
        assert_eq!(told.lines().find(|line| line.contains(&secret)), None);
    }
}
