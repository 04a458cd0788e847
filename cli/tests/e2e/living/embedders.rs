//! An OpenAI-compatible embedder, the change to it, deadlines, and the reranker.

use std::sync::{Arc, Mutex};

use axum::{Json, Router, extract::State, routing::post};
use serde_json::{Value, json};
use tokio::sync::RwLock;

use super::manual::example;
use crate::world::{World, ids, list, text, until, world};

#[derive(Default)]
struct Mock {
    texts: Mutex<Vec<String>>,
    /// It answers only while nobody holds this.
    pause: RwLock<()>,
}

/// To this model, tea is like "xyzzy". It answers last text first, and not in unit vectors.
async fn embeddings(
    State(mock): State<Arc<Mock>>,
    headers: axum::http::HeaderMap,
    Json(request): Json<Value>,
) -> Json<Value> {
    assert_eq!(
        (&request["model"], headers["authorization"].to_str().unwrap()),
        (&json!("nomic-embed-text"), "Bearer k")
    );
    drop(mock.pause.read().await);
    let texts: Vec<_> = list(&request["input"]).iter().map(|one| text(one).to_owned()).collect();
    let vector = |text: &str| if text.contains("Tea") || text == "xyzzy" { [9, 0, 1] } else { [0, 9, 1] };
    let data: Vec<_> = texts
        .iter()
        .enumerate()
        .rev()
        .map(|(index, text)| json!({"index": index, "embedding": vector(text)}))
        .collect();
    mock.texts.lock().unwrap().extend(texts);
    Json(json!({"data": data}))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_new_embedder_takes_over_in_the_background_while_recall_goes_on() {
    let (mock, command) = (Arc::new(Mock::default()), example("Another embedder")[0].0);
    let routes = Router::new().route("/v1/embeddings", post(embeddings)).with_state(mock.clone());
    let url = oml_testkit::serve(routes).await.unwrap();
    let mut own = World::start();
    let tenant = own.tenant().await;
    let tea = tenant.publish("Tea is at four.", json!({})).await;
    let dog = tenant.publish("Our puppy chewed the sofa.", json!({})).await;
    tenant.writer.remember("Still held.", json!({})).await;

    let paused = mock.pause.write().await;
    own.restart_with(
        &(command.strip_prefix("oml dev ").unwrap().replace("http://127.0.0.1:11434", &url) + " --embedder-key k"),
    );
    let (admin, reader) = (tenant.admin.at(&own.manifest.url), tenant.reader.at(&own.manifest.url));
    assert_eq!(admin.get("/v1/status").await["index_pending"], 2);
    assert_eq!(reader.recall("puppy", json!({"mode": "lexical"})).await, [dog.as_str()]);
    let hurried = reader.search("puppy", json!({"deadline_ms": 1000})).await;
    assert!(hurried["degraded"] == true && ids(&hurried["hits"]) == [dog.as_str()], "{hurried}");

    drop(paused);
    until("the new vectors", async || admin.get("/v1/status").await["index_pending"] == 0).await;
    let answer = reader.search("xyzzy", json!({})).await;
    assert_eq!((ids(&answer["hits"]), &answer["degraded"]), (vec![tea, dog], &json!(false)));
    assert!(!mock.texts.lock().unwrap().contains(&"Still held.".to_owned()));
}

#[tokio::test]
async fn the_reranker_lifts_the_passage_that_answers() {
    let tenant = world().tenant().await;
    let answer = tenant.publish("Berlin has a population of 3.5 million registered inhabitants.", json!({})).await;
    let echo = tenant.publish("Many people who live in Berlin like its parks.", json!({})).await;
    let recall =
        async |rerank: bool| tenant.reader.search("How many people live in Berlin?", json!({"rerank": rerank})).await;
    let (plain, reranked) = (recall(false).await, recall(true).await);
    let lead = |found: &Value| {
        let score =
            |id: &str| list(&found["hits"]).iter().find(|hit| hit["id"] == id).unwrap()["score"].as_f64().unwrap();
        score(&answer) - score(&echo)
    };
    assert!(reranked["degraded"] == false && lead(&reranked) > lead(&plain) + 0.2, "{plain} {reranked}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_endpoint_that_takes_only_a_little_at_a_time_still_gives_every_vector() {
    let fussy = async |Json(request): Json<Value>| match list(&request["input"]) {
        [one] if text(one).len() <= 200 => {
            Ok(Json(json!({"data": [{"embedding": [text(one).contains("Tea") as u8, text(one).contains("é") as u8]}]})))
        }
        _ => Err(axum::http::StatusCode::PAYLOAD_TOO_LARGE),
    };
    let url = oml_testkit::serve(Router::new().route("/embeddings", post(fussy))).await.unwrap();
    let model =
        oml_cell::Model { embedder_url: url.parse().ok(), embedder_model: Some("m".into()), ..Default::default() };
    let embedder = model.load().await.unwrap();
    let vectors = tokio::task::spawn_blocking(move || embedder.embed(&["Tea", &"é".repeat(999), "Tea"])).await;
    assert_eq!(vectors.unwrap().unwrap(), [[1.0, 0.0], [0.0, 1.0], [1.0, 0.0]]);
}
