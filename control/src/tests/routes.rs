use std::time::Duration;

use axum::http::Method;
use oml_api::control::openapi;
use serde_json::{Value, json};

use super::*;

#[tokio::test]
async fn every_documented_route_is_served_and_only_to_operators() {
    let world = World::start().await;
    let operator = &world.control.operator;
    let admin = operator.create_tenant(&tenant("acme")).await.unwrap().admin_key.unwrap();
    let stranger = ApiKey::generate(None);
    let document = serde_json::to_value(openapi()).unwrap();
    let mut routes = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            routes += 1;
            let named = if path.starts_with("/v1/cells") { "cell-1" } else { "acme" };
            let (method, path) = (method.to_uppercase().parse::<Method>().unwrap(), path.replace("{name}", named));
            let call = |client: &Client| Client::send(client.request(method.clone(), &path).body(r#"{"misspelt": 1}"#));
            if path.starts_with("/v1/witness") {
                assert_eq!(
                    (&operation["security"], refused(call(&operator.with_token("")).await).status),
                    (&json!([]), 404)
                );
                continue;
            }
            assert_eq!(operation["security"], json!([{"key": []}]));
            for (token, status) in [("", 401), ("nonsense", 401), (TOKEN, 401), (stranger.expose(), 401), (&admin, 403)]
            {
                assert_eq!(refused(call(&operator.with_token(token)).await).status, status, "{method} {path}");
            }
            let stray = Client::send(operator.request(method.clone(), &format!("{path}?dry_run=true")));
            assert_eq!(refused(stray.await).status, 422, "{method} {path}");
            match method {
                Method::GET => assert_eq!(call(operator).await.unwrap().status(), 200),
                _ => assert!(refused(call(operator).await).detail.contains("unknown field `misspelt`")),
            }
        }
    }
    assert_eq!(routes, 24);
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer} is not defined");
    }
}

#[tokio::test]
async fn bad_input_is_refused_by_name_and_changes_nothing() {
    let world = World::start().await;
    let (operator, before) = (&world.control.operator, world.control.service.node.read().await.unwrap());
    let good = world.cell.called("cell-2", "eu").await;
    let cell = |field: &str, value: Value| {
        let mut cell = json!(good);
        cell[field] = value;
        ("/v1/cells", cell.to_string(), 422, field.to_owned())
    };
    let tenant = |body: Value, status, words: &str| ("/v1/tenants", body.to_string(), status, words.to_owned());
    let mut cases = vec![
        ("/v1/tenants", "{".to_owned(), 400, "JSON".to_owned()),
        tenant(json!({"name": "a", "region": "eu"}), 422, "`region`"),
        tenant(json!(["a", null, []]), 422, "JSON object"),
        tenant(json!({"name": "no spaces"}), 422, "`name`"),
        tenant(json!({"name": "a", "cell": "absent"}), 422, "`absent`"),
        tenant(json!({"name": "a", "cell": "cell-1", "regions": ["us"]}), 422, "`regions`"),
        tenant(json!({"name": "a", "regions": ["us"]}), 409, "No active cell"),
        tenant(json!({"name": "a", "regions": (0..65).map(|n| n.to_string()).collect::<Vec<_>>()}), 422, "64"),
        cell("urls", json!([])),
        cell("weight", json!(0)),
        cell("weight", json!(u32::MAX)),
        cell("capacity", json!(-1)),
        cell("colour", json!("red")),
    ];
    for url in
        ["", "cell", "http://", "http://:1", "http://a:x", "http://a:70000", "http://u@a", "http://a/v1", "ftp://a"]
    {
        cases.extend([cell("urls", json!([url])), cell("internal_url", json!(url))]);
    }
    for (path, body, status, words) in cases {
        let problem = refused(Client::send(operator.request(Method::POST, path).body(body.clone())).await);
        assert!(problem.status == status && problem.detail.contains(&words), "{body}: {problem:?}");
    }
    for (path, status) in [
        ("/v1/tenants?limit=0", 422),
        ("/v1/tenants?limit=1001", 422),
        ("/v1/tenants?cursor=%00", 422),
        ("/v1/cells?page=2", 422),
        ("/v1/tenants/absent", 404),
        ("/v1/tenants/%ff", 404),
    ] {
        assert_eq!(refused(operator.get::<Value>(path, &()).await).status, status, "{path}");
    }
    assert_eq!(world.control.service.node.read().await.unwrap(), before);
}

#[tokio::test]
async fn lists_and_the_map_come_in_pages() {
    let world = World::start().await;
    let operator = &world.control.operator;
    let mut created = Vec::new();
    for called in ["c", "a", "d", "b"] {
        created.push(operator.create_tenant(&tenant(called)).await.unwrap().id);
        operator.add_cell(&world.cell.called(called, "eu").await).await.unwrap();
    }
    let first = operator.tenants(&Paging { cursor: None, limit: Some(2) }).await.unwrap();
    let rest = Paging { cursor: first.next, limit: Some(2) };
    let second = operator.tenants(&rest).await.unwrap();
    assert_eq!(first.items.iter().chain(&second.items).map(|tenant| tenant.name.as_str()).collect::<String>(), "abcd");
    assert_eq!(second.next, None);
    assert_eq!(operator.cells(&rest).await.unwrap().next.unwrap(), "cell-1");

    let state = world.control.service.node.read().await.unwrap();
    let first = crate::map::update(&state, 0, 2);
    let second = crate::map::update(&state, first.version, 2);
    assert_eq!((first.more, second.more, second.version), (true, false, state.version()));
    assert_eq!(first.tenants.iter().chain(&second.tenants).map(|route| route.id).collect::<Vec<_>>(), created);
}

#[tokio::test]
async fn the_map_waits_for_a_change_and_sends_only_that() {
    let world = World::start().await;
    let (router, operator) = (&world.control, &world.control.operator);
    for stranger in [operator.clone(), operator.with_token(&TOKEN[1..]), operator.with_token("")] {
        assert_eq!(refused(stranger.map(&MapQuery::default()).await).status, 401);
    }
    operator.create_tenant(&tenant("old")).await.unwrap();
    let whole = router.map(&MapQuery::default()).await.unwrap();
    let query = MapQuery { lineage: whole.lineage, after: whole.version, wait_ms: u64::MAX };
    let (update, created) = tokio::join!(router.map(&query), async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        operator.create_tenant(&tenant("new")).await.unwrap()
    });
    let update = update.unwrap();
    assert_eq!(update.tenants.iter().map(|route| route.id).collect::<Vec<_>>(), [created.id]);

    for foreign in [MapQuery { lineage: Some(0), ..query }, MapQuery { after: u64::MAX, ..query }] {
        let whole = router.map(&foreign).await.unwrap();
        assert_eq!((whole.after, whole.tenants.len()), (0, 2));
    }

    let query = MapQuery { after: update.version, ..query };
    let (unchanged, ()) = tokio::join!(router.map(&query), async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        world.control.shutdown.cancel();
    });
    assert_eq!(unchanged.unwrap().version, update.version, "a shutdown ends the wait");
}
