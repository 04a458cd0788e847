//! Every route against every role. A route that is in the OpenAPI document and not here fails the test.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::json;

use crate::world::{Tenant, User, world};

/// Who may call each route: `r`eader, `w`riter, `d`reamer, `a`dmin, `o`perator, and `-` for a caller with no key.
const MATRIX: &[(&str, &str, &str)] = &[
    ("GET", "/v1/me", "rwda"),
    ("POST", "/v1/recall", "rwda"),
    ("POST", "/v1/brief", "rwda"),
    ("POST", "/v1/trace", "rwda"),
    ("GET", "/v1/conflicts", "rwda"),
    ("GET", "/v1/memories/{id}/passages", "rwda"),
    ("GET", "/v1/episodes", "d"),
    ("POST", "/v1/conflicts/settle", "d"),
    ("POST", "/v1/conflicts/revert", "d"),
    ("POST", "/v1/workareas/{name}/kinds", "wda"),
    ("GET", "/v1/memories", "rwda"),
    ("GET", "/v1/memories/{id}", "rwda"),
    ("GET", "/v1/workareas", "rwda"),
    ("GET", "/v1/workareas/{name}", "rwda"),
    ("POST", "/v1/memories", "wd"),
    ("POST", "/v1/memories/batch", "wd"),
    ("GET", "/v1/my-work", "wd"),
    ("POST", "/v1/reviews/next", "d"),
    ("POST", "/v1/reviews/verdicts", "d"),
    ("POST", "/v1/reviews/{serve_id}/verdict", "d"),
    ("POST", "/v1/reviews/{serve_id}/release", "d"),
    ("POST", "/v1/workareas", "a"),
    ("POST", "/v1/workareas/{name}/policy", "a"),
    ("GET", "/v1/keys", "a"),
    ("POST", "/v1/keys", "a"),
    ("POST", "/v1/keys/{id}/rotate", "a"),
    ("POST", "/v1/keys/{id}/revoke", "a"),
    ("GET", "/v1/journal", "a"),
    ("GET", "/v1/journal/signers", "a"),
    ("GET", "/v1/journal/checkpoint", "a"),
    ("GET", "/v1/journal/consistency", "a"),
    ("POST", "/v1/audit/exports", "a"),
    ("POST", "/v1/disclosures", "a"),
    ("GET", "/v1/status", "a"),
    ("GET", "/v1/reviews/stuck", "a"),
    ("GET", "/v1/audit/exposure/{id}", "a"),
    ("GET", "/v1/audit/reviewers", "a"),
    ("GET", "/v1/memories/{id}/attachments/{digest}", "rwda"),
    ("GET", "/v1/memories/{id}/attachments/{digest}/text", "rwda"),
    ("GET", "/v1/simulations", "rwda"),
    ("POST", "/v1/attachments", "wd"),
    ("POST", "/v1/memories/{id}/edges", "wd"),
    ("POST", "/v1/memories/{id}/dispute", "wd"),
    ("GET", "/v1/proposals", "wda"),
    ("GET", "/v1/proposals/{id}", "wda"),
    ("POST", "/v1/proposals/{id}/decline", "wda"),
    ("GET", "/v1/reviews/{serve_id}/attachments/{digest}", "d"),
    ("GET", "/v1/reviews/{serve_id}/attachments/{digest}/text", "d"),
    ("POST", "/v1/memories/{id}/reopen", "d"),
    ("POST", "/v1/proposals/{id}/ratify", "da"),
    ("POST", "/v1/workareas/{name}/transitions", "da"),
    ("POST", "/v1/workareas/{name}/edges", "da"),
    ("POST", "/v1/memories/{id}/demote", "da"),
    ("POST", "/v1/memories/{id}/restore", "da"),
    ("POST", "/v1/memories/{id}/move", "da"),
    ("POST", "/v1/demotions", "da"),
    ("POST", "/v1/workareas/{name}/crew", "a"),
    ("POST", "/v1/simulations", "a"),
    ("POST", "/v1/simulations/{id}/end", "a"),
    ("POST", "/v1/memories/{id}/erase", "a"),
    ("POST", "/v1/erasures", "a"),
    ("GET", "/v1/erasures/{id}", "a"),
    ("POST", "/v1/tenant-key/rotate", "a"),
    ("GET", "/v1/webhooks", "a"),
    ("POST", "/v1/webhooks", "a"),
    ("POST", "/v1/webhooks/{id}/remove", "a"),
    ("GET", "/v1/tenants", "o"),
    ("POST", "/v1/tenants", "o"),
    ("GET", "/v1/tenants/{name}", "o"),
    ("GET", "/v1/cells", "o"),
    ("POST", "/v1/cells", "o"),
    ("POST", "/v1/tenants/{name}/move", "o"),
    ("POST", "/v1/tenants/{name}/abort", "o"),
    ("POST", "/v1/tenants/{name}/suspend", "o"),
    ("POST", "/v1/tenants/{name}/resume", "o"),
    ("POST", "/v1/tenants/{name}/acknowledge", "o"),
    ("POST", "/v1/tenants/{name}/admin-key", "o"),
    ("POST", "/v1/tenants/{name}/delete", "o"),
    ("GET", "/v1/cells/{name}", "o"),
    ("POST", "/v1/cells/{name}/cordon", "o"),
    ("POST", "/v1/cells/{name}/uncordon", "o"),
    ("POST", "/v1/cells/{name}/drain", "o"),
    ("POST", "/v1/cells/{name}/failover", "o"),
    ("POST", "/v1/cells/{name}/remove", "o"),
    ("GET", "/v1/control", "o"),
    ("GET", "/v1/control/backup", "o"),
    ("GET", "/v1/control/rebalance", "o"),
    ("POST", "/v1/control/add", "o"),
    ("POST", "/v1/control/remove", "o"),
    ("GET", "/v1/witness/{id}", "rwdao-"),
];

fn holders(tenant: &Tenant) -> [(char, User); 5] {
    let Tenant { reader, writer, dreamer, admin, .. } = tenant;
    [
        ('r', reader.clone()),
        ('w', writer.clone()),
        ('d', dreamer.clone()),
        ('a', admin.clone()),
        ('o', world().operator()),
    ]
}

/// A route's path for things that do not exist.
fn of_nothing(route: &str) -> String {
    let fill = |part: &str| match part {
        "{digest}" => format!("sha256:{}", "0".repeat(64)),
        _ if part.starts_with('{') => "0".repeat(32),
        _ => part.to_owned(),
    };
    route.split('/').map(fill).collect::<Vec<_>>().join("/")
}

async fn call(user: &User, method: &str, route: &str, body: &str) -> u16 {
    let request = user.client.request(method.parse::<Method>().unwrap(), &of_nothing(route));
    user.send(if method == "GET" { request } else { request.body(body.to_owned()) }).await.0
}

#[tokio::test]
async fn the_matrix_lists_every_documented_route() {
    let document = world().user("no key").get("/v1/openapi.json").await;
    let documented: BTreeSet<_> = (document["paths"].as_object().unwrap().iter())
        .flat_map(|(path, item)| {
            item.as_object().unwrap().keys().map(move |method| (method.to_uppercase(), path.as_str()))
        })
        .collect();
    assert_eq!(documented, MATRIX.iter().map(|(method, path, _)| (method.to_string(), *path)).collect());

    let text = document.to_string();
    for reference in text.split("\"#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(document["components"]["schemas"][name].is_object(), "the schema {name} is missing");
    }
}

#[tokio::test]
async fn each_route_admits_its_roles_and_no_others() {
    let tenant = world().tenant().await;
    let revoked = tenant.admin.issue("admin", "former", "root").await;
    tenant.admin.revoke(&revoked).await;
    for (method, route, allowed) in MATRIX {
        for (role, user) in holders(&tenant) {
            let status = call(&user, method, route, "{}").await;
            assert_eq!(status == 403, !allowed.contains(role), "{method} {route} as {role}: {status}");
            assert!(![401, 405, 503].contains(&status), "{method} {route} as {role}: {status}");
        }
        assert_eq!(
            call(&world().user("no key"), method, route, "{}").await == 401,
            !allowed.contains('-'),
            "{method} {route}"
        );
        if !allowed.contains('o') {
            assert_eq!(call(&revoked, method, route, "{}").await, 401, "{method} {route}");
        }
    }
}

#[tokio::test]
async fn every_route_refuses_a_bad_body_and_changes_nothing() {
    let tenant = world().tenant().await;
    let before = tenant.journal().await.len();
    let deep = format!("{{\"metadata\":{}1{}}}", "[".repeat(5000), "]".repeat(5000));
    // Any bytes are a file, so that route has no bad body.
    for (_, route, allowed) in
        MATRIX.iter().filter(|(method, route, _)| *method == "POST" && *route != "/v1/attachments")
    {
        let (_, user) = holders(&tenant).into_iter().find(|(role, _)| allowed.contains(*role)).unwrap();
        for (body, statuses) in
            [("{", &[400][..]), ("\u{0}", &[400]), ("7", &[422]), ("{\"misspelt\":1}", &[422]), (&deep, &[400, 422])]
        {
            let status = call(&user, "POST", route, body).await;
            assert!(statuses.contains(&status), "{route} with {body:.40}: {status}");
        }
    }
    assert_eq!(tenant.journal().await.len(), before);
}

#[tokio::test]
async fn every_route_refuses_a_query_that_it_would_not_heed() {
    let tenant = world().tenant().await;
    for (method, route, allowed) in MATRIX.iter().filter(|(.., allowed)| !allowed.contains('-')) {
        let (_, user) = holders(&tenant).into_iter().find(|(role, _)| allowed.contains(*role)).unwrap();
        let request = user.client.request(method.parse().unwrap(), &format!("{}?dry_run=true", of_nothing(route)));
        let (status, answer) = user.send(request).await;
        assert!(status == 422 && answer.to_string().contains("query"), "{method} {route}: {answer}");
    }
}

#[tokio::test]
async fn internal_routes_cannot_be_reached_through_the_router() {
    let tenant = world().tenant().await;
    for user in [&tenant.admin, &world().operator()] {
        assert_eq!(user.try_post("/internal/v1/orders", json!({})).await.0, 404);
        assert_eq!(user.try_get("/internal/v1/map").await.0, 404);
    }
}
