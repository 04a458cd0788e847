//! The listener for orchestrators and Prometheus.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{Router, routing::get};
use futures::{FutureExt, future::BoxFuture};
use http::HeaderMap;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use metrics_util::MetricKindMask;
use oml_domain::Refusal;
use tokio::{net::TcpListener, time::timeout};

use super::Service;
use crate::{Problem, server::check_token};

const CHECK_WITHIN: Duration = Duration::from_secs(2);
const UPKEEP_EVERY: Duration = Duration::from_secs(5);
/// A gauge that is not set for this long is dropped, so that a former leader stops reporting on cells.
const GAUGES_LAST: Duration = Duration::from_secs(60);
const SECONDS: [f64; 13] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];

type Check = Box<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// What `/readyz` asks. Until it is set, the service is starting.
#[derive(Clone, Default)]
pub struct Readiness(Arc<OnceLock<Check>>);

impl Readiness {
    /// `check` says why the service is not ready. Anyone who reaches the listener can read that.
    pub fn when<F: Future<Output = Result<(), String>> + Send + 'static>(
        &self,
        check: impl Fn() -> F + Send + Sync + 'static,
    ) {
        self.0.get_or_init(|| Box::new(move || check().boxed()));
    }

    pub fn from_now(&self) {
        self.when(|| async { Ok(()) });
    }

    async fn check(&self) -> Result<(), String> {
        let check = self.0.get().ok_or("It is starting.")?;
        timeout(CHECK_WITHIN, check()).await.map_err(|_| "Its check took too long.")?
    }
}

/// Serves for as long as the process lives, so that a drain can be watched too.
pub(super) fn spawn(
    listener: TcpListener,
    name: &'static str,
    metrics_token: Option<String>,
    service: &Service,
) -> anyhow::Result<()> {
    let (readiness, shutdown) = (service.readiness.clone(), service.shutdown.clone());
    let ready = async move || {
        let ready = if shutdown.is_cancelled() { Err("It is stopping.".to_owned()) } else { readiness.check().await };
        ready.map(|()| "ok").map_err(|why| Problem::from(Refusal::unavailable(why)))
    };
    let mut routes = Router::new().route("/healthz", get(async || "ok")).route("/readyz", get(ready));
    if let Some(token) = metrics_token {
        let recorder = record(name)?;
        let render = async move |headers: HeaderMap| {
            check_token(&headers, &token).map(|()| recorder.render()).map_err(Problem::from)
        };
        routes = routes.route("/metrics", get(render));
    }
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

fn record(service: &'static str) -> anyhow::Result<PrometheusHandle> {
    let builder = PrometheusBuilder::new().set_buckets(&SECONDS)?;
    let recorder = builder.idle_timeout(MetricKindMask::GAUGE, Some(GAUGES_LAST)).install_recorder()?;
    let kept = recorder.clone();
    // A rate needs a sample from before the first event.
    ["warn", "error"]
        .into_iter()
        .for_each(|level| metrics::counter!("oml_log_events_total", "level" => level).increment(0));
    tokio::spawn(async move {
        loop {
            metrics::gauge!("oml_build_info", "part" => service, "version" => env!("CARGO_PKG_VERSION")).set(1);
            kept.run_upkeep();
            tokio::time::sleep(UPKEEP_EVERY).await;
        }
    });
    Ok(recorder)
}
