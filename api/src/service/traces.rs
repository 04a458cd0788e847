//! OpenTelemetry traces. A span holds routes, ids and the text of SQL statements, and never a value.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use opentelemetry::{global, trace::TracerProvider};
use opentelemetry_http::{HeaderExtractor, HeaderInjector, HttpClient, HttpError};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use reqwest::Url;
use tokio::runtime::Handle;
use tracing::{Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, filter::filter_fn, registry::LookupSpan};

use super::logs::is_ours;

const EXPORT_WITHIN: Duration = Duration::from_secs(4);

pub(super) fn endpoint(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("a collector's URL is like http://collector:4318")
}

/// The exporter has a thread of its own, with no runtime, so it lends the process's.
#[derive(Debug)]
struct Sender(reqwest::Client, Handle);

#[async_trait::async_trait]
impl HttpClient for Sender {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let client = self.0.clone();
        self.1.spawn(async move { client.send_bytes(request).await }).await?
    }
}

pub(super) fn provider(service: &'static str, collector: &Url) -> anyhow::Result<SdkTracerProvider> {
    let client = reqwest::Client::builder().no_proxy().timeout(EXPORT_WITHIN).build()?;
    let exporter = SpanExporter::builder().with_http().with_http_client(Sender(client, Handle::current()));
    let exporter = exporter.with_endpoint(format!("{}/v1/traces", collector.as_str().trim_end_matches('/'))).build()?;
    global::set_text_map_propagator(TraceContextPropagator::new());
    let resource = Resource::builder().with_service_name(service).build();
    Ok(SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build())
}

pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(provider: &SdkTracerProvider) -> impl Layer<S> + use<S> {
    let spans = tracing_opentelemetry::layer().with_tracer(provider.tracer("oml"));
    let spans = spans.with_location(false).with_threads(false).with_tracked_inactivity(false);
    spans.with_filter(filter_fn(|metadata| metadata.is_span() && is_ours(metadata)))
}

/// Makes `span` the child of the caller's, and the parent of whatever the headers are forwarded to.
pub(super) fn join(span: &Span, headers: &mut HeaderMap) {
    // It is free text from the client.
    headers.remove("tracestate");
    global::get_text_map_propagator(|propagator| {
        if span.set_parent(propagator.extract(&HeaderExtractor(headers))).is_ok() {
            propagator.inject_context(&span.context(), &mut HeaderInjector(headers));
        }
    });
}
