//! A real router between a stand-in control plane, with a large map, and a stand-in cell that answers at once.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use anyhow::ensure;
use axum::{Json, Router, body::Bytes, routing::get};
use oml_api::{
    ApiKey, Client,
    authority::Authority,
    control::{CellRoute, MAP_PATH, MapQuery, MapUpdate, TenantRoute},
    server::Query,
};
use oml_domain::{Name, TenantId};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

use crate::{
    process::{SECRET, free_address, report_peak_memory, start, until},
    timing::{figure, once, report, timed},
};

const TENANTS: u64 = 1_000_000;
const PAGE: u64 = 10_000;
const CHANGES: u64 = 1000;
const CALLS: usize = 20_000;

/// The tenant whose route changed at this version.
fn tenant(version: u64) -> TenantId {
    uuid::Uuid::from_u128(fastrand::Rng::with_seed(version).u128(..)).into()
}

async fn listen(routes: Router) -> anyhow::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(oml_api::service::Listener::from(listener).serve(routes, Default::default()));
    Ok(url)
}

pub async fn run(program: &Path) -> anyhow::Result<()> {
    let cell_url = listen(Router::new().fallback(async |_: Bytes| Json(json!({"hits": "x".repeat(2000)})))).await?;
    let (cell, authority): (Name, _) = ("cell".parse()?, Arc::new(Authority::new(SECRET)));
    let (cells, key) = (
        vec![CellRoute {
            name: cell.clone(),
            signer: uuid::Uuid::nil().into(),
            generation: 0,
            urls: vec![cell_url.clone()],
        }],
        authority.public_key().to_string(),
    );
    let ((latest, mut versions), sent) = (watch::channel(TENANTS), Arc::<AtomicU64>::default());
    let count = sent.clone();
    let map = move |Query(MapQuery { after, wait_ms, .. }): Query<MapQuery>| async move {
        tokio::time::timeout(Duration::from_millis(wait_ms), versions.wait_for(|version| *version > after)).await.ok();
        let latest = *versions.borrow();
        let version = latest.min(after + PAGE);
        count.fetch_add(version - after, SeqCst);
        let tenants =
            (after + 1..=version).map(|at| TenantRoute { id: tenant(at), cell: Some(cell.clone()) }).collect();
        Json(authority.sign(&MapUpdate { lineage: Some(1), after, version, more: version < latest, cells, tenants }))
    };
    let (control_url, folder, address) =
        (listen(Router::new().route(MAP_PATH, get(map))).await?, tempfile::tempdir()?, free_address()?);
    let (dir, routed) = (folder.path().display().to_string(), Client::new(&format!("http://{address}"), "")?);
    let router = |control| {
        start(program, &["--listen", &address, "--control-urls", control, "--control-key", &key, "--state-dir", &dir])
    };
    let reaches = async |version: u64| {
        until("the map", async || {
            routed.get::<Value>("/readyz", &()).await.is_ok_and(|seen| seen["map_version"] == version)
        })
        .await
    };

    let mut running = router(&control_url)?;
    once(&format!("loading {TENANTS} tenants"), reaches(TENANTS)).await?;

    let (body, mut times, started) = (json!({"query": "x".repeat(200)}), [Vec::new(), Vec::new()], Instant::now());
    for call in 0..CALLS as u64 {
        let through = routed.with_token(ApiKey::generate(Some(tenant(1 + call * 47 % TENANTS))).expose());
        for (times, client) in times.iter_mut().zip([through.at(&cell_url), through]) {
            times.push(timed(client.post::<Value>("/v1/recall", &body)).await?);
        }
    }
    let [direct, through] = times;
    let (direct, through) = (report("direct", direct, started.elapsed()), report("routed", through, started.elapsed()));
    figure("the router adds, at p50", through - direct, "ms");

    let (mut times, started) = (Vec::new(), Instant::now());
    for version in TENANTS + 1..=TENANTS + CHANGES {
        latest.send_replace(version);
        times.push(timed(reaches(version)).await?);
    }
    report("following one change", times, started.elapsed());
    ensure!(sent.load(SeqCst) == TENANTS + CHANGES, "routes were sent more than once");
    report_peak_memory("memory of the router, at its peak", &running)?;

    running.kill().await?;
    // The cell has no map to give, so this stands for a control plane that is down.
    let _running = router(&cell_url)?;
    once("a restart from its copy", reaches(TENANTS + CHANGES)).await
}
