//! Logs, on standard error. No setting lets content or a key into them.

use std::io::{self, IsTerminal};

use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Event, Level, Metadata, Subscriber, level_filters::LevelFilter};
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::{FilterExt, filter_fn},
    fmt,
    layer::{Context, SubscriberExt},
    util::SubscriberInitExt,
};

use super::traces;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

pub(super) fn filter(text: &str) -> Result<String, tracing_subscriber::filter::ParseError> {
    EnvFilter::try_new(text).map(|_| text.to_owned())
}

pub(super) fn is_ours(metadata: &Metadata<'_>) -> bool {
    metadata.target().starts_with("oml")
}

/// Below a warning, libraries log requests and SQL parameters. The MCP library does so even above, and Raft warns of
/// each heartbeat that fails.
fn is_safe(metadata: &Metadata<'_>) -> bool {
    let is_muted = ["rmcp", "openraft"].iter().any(|library| metadata.target().starts_with(library));
    is_ours(metadata) || *metadata.level() <= Level::WARN && !is_muted
}

/// Counts warnings and errors, so that an alert needs no log pipeline.
struct FaultCounter;

impl<S: Subscriber> Layer<S> for FaultCounter {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = if *event.metadata().level() == Level::ERROR { "error" } else { "warn" };
        metrics::counter!("oml_log_events_total", "level" => level).increment(1);
    }
}

pub(super) fn init(filter: &str, format: LogFormat, traces: Option<&SdkTracerProvider>) {
    // It would report a full disk on that disk, and panic.
    let lines = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match format {
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
    };
    let is_fault =
        |metadata: &Metadata<'_>| metadata.is_event() && is_ours(metadata) && *metadata.level() <= Level::WARN;
    tracing_subscriber::registry()
        .with(lines.with_filter(EnvFilter::new(filter).and(filter_fn(is_safe).with_max_level_hint(LevelFilter::TRACE))))
        .with(FaultCounter.with_filter(filter_fn(is_fault).with_max_level_hint(LevelFilter::WARN)))
        .with(traces.map(traces::layer))
        .init();
}

/// For a test that runs services in its own process: text, at the levels in `OML_LOG` or else at `default`.
pub fn init_logging(default: &str) {
    init(&std::env::var("OML_LOG").unwrap_or_else(|_| default.to_owned()), LogFormat::Text, None);
}

/// A panic's formatted message can quote the text that it choked on, so only a constant one is kept.
pub(super) fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let why = panic.payload().downcast_ref::<&str>().copied();
        tracing::error!(at = panic.location().map(tracing::field::display), why, "a task panicked");
    }));
}
