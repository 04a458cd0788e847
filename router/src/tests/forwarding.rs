use futures::{channel::mpsc, future::join_all};

use super::*;

#[tokio::test]
async fn each_key_reaches_only_its_own_routes() {
    let (world, one, two) = (World::start().await, MockCell::new("one"), MockCell::new("two"));
    let first = world.place(&new_tenant(), "one", &[one.url()]);
    let second = world.place(&new_tenant(), "two", &[two.url()]);
    let [operator, forged] = [ApiKey::generate(None), new_tenant()].map(|key| world.client.with_token(key.expose()));
    let callers = [first, second, operator, forged, world.client.with_token(TOKEN), world.client.clone()];
    for (path, expected) in [
        ("/v1/memories", "one two 403 401 401 401"),
        ("/mcp", "one two 403 401 401 401"),
        ("/v1/tenantsx", "one two 403 401 401 401"),
        ("/v1/tenants", "403 403 control 403 401 401"),
        ("/v1/tenants/acme/move", "403 403 control 403 401 401"),
        ("/v1/cells", "403 403 control 403 401 401"),
        ("/v1/control/add", "403 403 control 403 401 401"),
        ("/v1/witness/1", "control control control control control control"),
        ("/v1/openapi.json", "one one one one one one"),
        (MAP_PATH, "404 404 404 404 404 404"),
        ("/", "404 404 404 404 404 404"),
    ] {
        let mut got = Vec::new();
        for caller in &callers {
            got.push(match caller.get::<Value>(path, &()).await {
                Ok(seen) => seen["by"].as_str().unwrap().to_owned(),
                error => refused(error).status.to_string(),
            });
        }
        assert_eq!(got.join(" "), expected, "{path}");
    }
    assert_eq!(refused(world.client.post::<Value>("/v1/openapi.json", &()).await).status, 405);

    let key = ApiKey::generate(None);
    for up in ["..", "%2E%2e"] {
        let path = format!("/v1/tenants/{up}/{up}{MAP_PATH}");
        let request = format!("GET {path} HTTP/1.0\r\nAuthorization: Bearer {}\r\n\r\n", key.expose());
        assert!(world.raw(request.as_bytes()).await.starts_with("HTTP/1.0 404"));
    }
}

#[tokio::test]
async fn end_to_end_headers_pass_and_hop_by_hop_headers_do_not() {
    let (world, cell, key) = (World::start().await, MockCell::new("one"), new_tenant());
    world.place(&key, "one", &[cell.url()]);
    let authorization = format!("Bearer {}", key.expose());
    let request = format!(
        "POST /mcp?a=%20b HTTP/1.1\r\nHost: memory.example\r\nOrigin: https://app.example\r\n\
         Authorization: {authorization}\r\nConnection: close, X-Hop\r\nX-Hop: 1\r\nX-Request-Id: mine-1\r\nTE: trailers\r\n\
         Upgrade: websocket\r\nProxy-Authorization: secret\r\nContent-Length: 2\r\n\r\n{{}}"
    );
    let answer = world.raw(request.as_bytes()).await;
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    assert!(
        head.contains("x-cell: one") && head.contains("x-request-id: mine-1") && !head.contains("keep-alive"),
        "{head}"
    );
    let seen: Value = serde_json::from_str(body).unwrap();
    assert_eq!(seen["uri"], "/mcp?a=%20b");
    let kept = json!({
        "host": "memory.example", "origin": "https://app.example", "authorization": authorization, "content-length": "2",
        "x-request-id": "mine-1",
    });
    assert_eq!(seen["headers"], kept);
}

#[tokio::test]
async fn bodies_stream_both_ways() {
    let (world, cell) = (World::start().await, MockCell::new("one"));
    let client = world.place(&new_tenant(), "one", &[cell.url()]);
    let (upload, chunks) = mpsc::unbounded::<std::io::Result<&'static str>>();
    upload.unbounded_send(Ok("first")).unwrap();
    let request = client.request(Method::POST, "/v1/echo").body(reqwest::Body::wrap_stream(chunks));
    let mut answer = Client::send(request).await.unwrap();
    assert_eq!(answer.chunk().await.unwrap().unwrap(), "first");
    upload.unbounded_send(Ok("second")).unwrap();
    assert_eq!(answer.chunk().await.unwrap().unwrap(), "second");
    drop(upload);
    assert_eq!(answer.chunk().await.unwrap(), None);
}

#[tokio::test]
async fn one_connection_carries_request_after_request() {
    let (world, cell) = (World::start().await, MockCell::new("one"));
    let client = world.place(&new_tenant(), "one", &[cell.url()]);
    for size in [0, SMALL, LARGE, SMALL, 128 << 10, (128 << 10) + 1, 0] {
        assert_eq!(write(&client, size).await.unwrap(), "one");
    }
    assert_eq!(cell.server.connections.load(SeqCst), 1);
}

#[tokio::test]
async fn a_refused_upload_is_told_why() {
    let (world, cell, key) = (World::start().await, MockCell::new("one"), new_tenant());
    world.place(&key, "one", &[cell.url()]);
    let size = 16 << 20;
    for (key, code) in [(key.expose(), "too_large"), ("nonsense", "bad_key")] {
        let head = format!(
            "POST /v1/too-large HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\n\
             Connection: close\r\nContent-Length: {size}\r\n"
        );
        let answer = world.raw(format!("{head}\r\n{}", "x".repeat(size)).as_bytes()).await;
        assert!(answer.contains(code), "{answer}");
        let answer = world.raw(format!("{head}Expect: 100-continue\r\n\r\n").as_bytes()).await;
        assert!(answer.starts_with("HTTP/1.1 4") && answer.contains(code), "{answer}");
    }
}

#[tokio::test]
async fn a_malformed_upload_is_the_clients_fault() {
    let (world, cell, key) = (World::start().await, MockCell::new("one"), new_tenant());
    world.place(&key, "one", &[cell.url()]);
    let head = format!("POST /mcp HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {}\r\n", key.expose());
    let answer =
        world.raw(format!("{head}Transfer-Encoding: chunked\r\n\r\n2\r\n{{}}\r\nnonsense\r\n").as_bytes()).await;
    assert!(answer.starts_with("HTTP/1.1 400") && answer.contains("broke off"), "{answer}");
}

#[tokio::test]
async fn an_announced_tenant_needs_no_refresh_and_forged_keys_share_theirs() {
    let (world, cell) = (World::start().await, MockCell::new("one"));
    let client = world.place(&new_tenant(), "one", &[cell.url()]);
    world.announce.send_replace(());
    world.caught_up().await;
    assert_eq!(write(&client, SMALL).await.unwrap(), "one");
    assert_eq!(world.refreshes.load(SeqCst), 0);

    let forged: Vec<_> = (0..100).map(|_| world.client.with_token(new_tenant().expose())).collect();
    for answer in join_all(forged.iter().map(|client| write(client, 0))).await {
        assert_eq!(refused(answer).status, 401);
    }
    assert!((1..25).contains(&world.refreshes.load(SeqCst)), "{:?}", world.refreshes);
}

#[tokio::test]
async fn every_answer_has_a_request_id_that_is_fit_for_a_log() {
    let (world, mut ids) = (World::start().await, std::collections::HashSet::new());
    for given in ["", "two words", &"x".repeat(129)] {
        let answer = world.client.request(Method::GET, "/nowhere").header("x-request-id", given).send().await.unwrap();
        assert!(answer.headers()["x-request-id"].len() == 32 && ids.insert(answer.headers()["x-request-id"].clone()));
    }
}
