//! What every service has around its work: logs, metrics, traces, probes, TLS and an orderly end.

mod listener;
mod logs;
mod probes;
mod requests;
mod tls;
mod traces;

use std::{io, net::SocketAddr, process::ExitCode};

use anyhow::Context;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

pub use self::{
    listener::Listener,
    logs::{LogFormat, init_logging},
    probes::Readiness,
    requests::{REQUEST_ID, observed},
    tls::{Tls, TlsFiles},
};

/// How a service is watched.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Observability")]
pub struct Observability {
    /// Where to serve /healthz, /readyz and /metrics, in plain HTTP [default: nowhere]
    #[arg(long, env = "OML_OPS_LISTEN", value_name = "ADDRESS")]
    ops_listen: Option<SocketAddr>,
    /// The bearer token that /metrics asks for. Without one it is not served
    #[arg(long, env = "OML_METRICS_TOKEN", hide_env_values = true, requires = "ops_listen", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    metrics_token: Option<String>,
    /// What to log, such as `debug` or `info,oml_app=debug`
    #[arg(long, env = "OML_LOG", value_name = "FILTER", value_parser = logs::filter)]
    log: Option<String>,
    /// [default: json, but text for `oml dev`]
    #[arg(long, env = "OML_LOG_FORMAT")]
    log_format: Option<LogFormat>,
    /// The OTLP/HTTP collector to send traces to, such as http://collector:4318 [default: none]
    #[arg(long, env = "OML_OTLP_ENDPOINT", hide_env_values = true, value_name = "URL", value_parser = traces::endpoint)]
    otlp_endpoint: Option<reqwest::Url>,
}

/// A process that has started.
pub struct Service {
    /// Cancelled by SIGINT or SIGTERM.
    pub shutdown: CancellationToken,
    pub readiness: Readiness,
    traces: Option<SdkTracerProvider>,
}

impl Observability {
    /// Does a service's work, and logs why it failed if it does.
    pub async fn run(self, name: &'static str, work: impl AsyncFnOnce(&Service) -> anyhow::Result<()>) -> ExitCode {
        self.run_job(name, async |service| work(service).await.map(|()| ExitCode::SUCCESS)).await
    }

    /// The same, for work that chooses its exit code.
    pub async fn run_job(
        self,
        name: &'static str,
        work: impl AsyncFnOnce(&Service) -> anyhow::Result<ExitCode>,
    ) -> ExitCode {
        let outcome = async {
            let service = self.start(name, "info", LogFormat::Json).await?;
            let outcome = work(&service).await;
            service.finish().await;
            outcome
        };
        outcome.await.unwrap_or_else(|error| {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        })
    }

    /// Once for each process. `log` and `format` apply unless they were set.
    pub async fn start(self, name: &'static str, log: &str, format: LogFormat) -> anyhow::Result<Service> {
        let traces = self.otlp_endpoint.map(|endpoint| traces::provider(name, &endpoint)).transpose();
        let provider = traces.as_ref().ok().and_then(Option::as_ref);
        logs::init(self.log.as_deref().unwrap_or(log), self.log_format.unwrap_or(format), provider);
        logs::log_panics();
        let service = Service { shutdown: shutdown_on_signal()?, readiness: Readiness::default(), traces: traces? };
        if let Some(address) = self.ops_listen {
            probes::spawn(bind(address).await?, name, self.metrics_token, &service)?;
        }
        Ok(service)
    }
}

impl Service {
    /// Sends the traces that are still waiting.
    pub async fn finish(self) {
        if let Some(traces) = self.traces
            && !matches!(tokio::task::spawn_blocking(move || traces.shutdown()).await, Ok(Ok(())))
        {
            tracing::warn!("the last traces were not sent");
        }
    }
}

pub async fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// A token that SIGINT or SIGTERM cancels.
pub fn shutdown_on_signal() -> io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let shutdown = CancellationToken::new();
    let cancel = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        cancel.cancel();
    });
    Ok(shutdown)
}
