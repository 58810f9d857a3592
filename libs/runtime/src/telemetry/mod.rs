//! Logs, traces and metrics. Traces and metrics leave by OTLP, as the standard `OTEL_*` variables say.

mod metrics;
mod traces;

use std::env;
use std::io::{self, IsTerminal};

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::{FilterExt, Targets, dynamic_filter_fn};
use tracing_subscriber::layer::Filter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

pub(crate) use self::metrics::meter;
pub use self::metrics::{Counter, Gauge, Reading};
pub(crate) use self::metrics::{as_text, expect_readers};
pub(crate) use self::traces::{carry, conclude, follow};
pub use self::traces::{trace_id, traceparent};
use crate::Error;

/// The telemetry of a process that runs for long.
pub struct Telemetry {
    traces: SdkTracerProvider,
    metrics: SdkMeterProvider,
}

impl Telemetry {
    /// Starts it for `service`, unless `OTEL_SERVICE_NAME` gives another name. `log` is as for
    /// [`init_logging`]. Must be called once, inside [`block_on`](crate::block_on).
    pub fn start(service: &str, log: &str) -> Result<Self, Error> {
        let fault = |cause: &dyn ToString| Error::Config {
            place: "OTEL_*".into(),
            message: cause.to_string(),
        };
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|it| it.contains("service.name="));
        let resource = Resource::builder();
        let resource =
            if is_named { resource } else { resource.with_service_name(service.to_owned()) };
        let resource = resource.build();

        // With no exporter, calls still get the trace ids that logs and query history show.
        let mut traces = SdkTracerProvider::builder().with_resource(resource.clone());
        if is_exported("TRACES") {
            traces =
                traces.with_batch_exporter(SpanExporter::builder().build().map_err(|e| fault(&e))?);
        }
        let reader = metrics::prometheus().map_err(|error| fault(&error))?;
        let mut metrics = SdkMeterProvider::builder().with_resource(resource).with_reader(reader);
        if is_exported("METRICS") {
            metrics = metrics
                .with_periodic_exporter(MetricExporter::builder().build().map_err(|e| fault(&e))?);
            expect_readers();
        }
        let (traces, metrics) = (traces.build(), metrics.build());
        opentelemetry::global::set_meter_provider(metrics.clone());
        subscribe(log, Some(traces.tracer("noctua")));
        Ok(Self { traces, metrics })
    }

    /// Sends what is still held. A collector that is down costs a few seconds.
    pub async fn finish(self) {
        let Self { traces, metrics } = self;
        let _ = tokio::join!(
            tokio::task::spawn_blocking(move || traces.shutdown()),
            tokio::task::spawn_blocking(move || metrics.shutdown()),
        );
    }
}

/// Logs to stderr what `NOCTUA_LOG` selects, or else what `default` does, such as `warn`.
/// With `NOCTUA_LOG_FORMAT=json`, each line is an object.
pub fn init_logging(default: &str) {
    subscribe(default, None);
}

fn subscribe(default: &str, tracer: Option<SdkTracer>) {
    let lines = fmt::layer().with_writer(io::stderr);
    let mut wanted =
        EnvFilter::try_from_env("NOCTUA_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    let lines = if variable("NOCTUA_LOG_FORMAT").is_some_and(|it| it.eq_ignore_ascii_case("json")) {
        // A call's span has the trace id, and so is wanted at any level.
        wanted =
            "noctua_runtime::edge=info".parse().into_iter().fold(wanted, EnvFilter::add_directive);
        lines.json().flatten_event(true).with_current_span(false).boxed()
    } else {
        lines.with_ansi(io::stderr().is_terminal()).boxed()
    };
    let own = Targets::new().with_target("noctua", Level::INFO);
    let spans =
        tracer.map(|tracer| tracing_opentelemetry::layer().with_tracer(tracer).with_filter(own));
    tracing_subscriber::registry()
        .with(lines.with_filter(asked_each_time(wanted)))
        .with(spans)
        .init();
}

/// When a library only asks whether it may log, as DataFusion does, a layer's refusal stays with
/// the thread. It would drop the thread's next line, unless that is asked about afresh.
fn asked_each_time<S: Subscriber>(wanted: EnvFilter) -> impl Filter<S> {
    wanted.and(dynamic_filter_fn(|_, _| true).with_max_level_hint(Level::TRACE))
}

/// Whether a signal has somewhere to go. No collector is assumed on this machine.
fn is_exported(signal: &str) -> bool {
    let is =
        |name: &str, word: &str| variable(name).is_some_and(|it| it.eq_ignore_ascii_case(word));
    let exporter = format!("OTEL_{signal}_EXPORTER");
    let endpoints =
        ["OTEL_EXPORTER_OTLP_ENDPOINT".to_owned(), format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")];
    let is_asked = is(&exporter, "otlp") || endpoints.iter().any(|name| variable(name).is_some());
    is_asked && !is(&exporter, "none") && !is("OTEL_SDK_DISABLED", "true")
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use tracing::level_filters::LevelFilter;

    use super::*;

    #[test]
    fn a_line_is_logged_after_a_library_asked_and_logged_nothing() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let lines = fmt::layer().with_writer(log.reopen().unwrap());
        let lines = lines.with_filter(asked_each_time(EnvFilter::new("noctua=debug")));
        let spans = tracing_subscriber::layer::Identity::new().with_filter(LevelFilter::DEBUG);
        let subscriber = tracing_subscriber::registry().with(lines).with(spans);
        tracing::subscriber::with_default(subscriber, || {
            _ = tracing::enabled!(target: "library", Level::DEBUG);
            tracing::warn!("the line");
        });
        assert!(std::fs::read_to_string(log.path()).unwrap().contains("the line"));
    }
}
