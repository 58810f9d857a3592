//! Counters and gauges, for OTLP and Prometheus alike.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::metrics::Meter;
use opentelemetry_prometheus::PrometheusExporter;
use opentelemetry_sdk::error::OTelSdkError;
use prometheus::{Registry, TextEncoder};
use tokio::sync::watch;
use tracing::debug;

const MEASURE_EVERY: Duration = Duration::from_secs(15);

static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);
/// Whether metrics go anywhere. Until they do, no gauge costs a query.
static IS_READ: LazyLock<watch::Sender<bool>> = LazyLock::new(watch::Sender::default);

pub(crate) fn meter() -> Meter {
    opentelemetry::global::meter("noctua")
}

pub(super) fn prometheus() -> Result<PrometheusExporter, OTelSdkError> {
    let exporter = opentelemetry_prometheus::exporter().with_registry(REGISTRY.clone());
    exporter.scope_info_enabled(false).build()
}

pub(crate) fn expect_readers() {
    IS_READ.send_replace(true);
}

/// Every metric, as Prometheus reads them.
pub(crate) fn as_text() -> String {
    TextEncoder::new().encode_to_string(&REGISTRY.gather()).unwrap_or_default()
}

/// A number that only grows.
#[derive(Clone)]
pub struct Counter(opentelemetry::metrics::Counter<u64>);

impl Counter {
    /// One with a name such as `noctua.scans`.
    pub fn new(name: &'static str, description: &'static str) -> Self {
        Self(meter().u64_counter(name).with_description(description).build())
    }

    /// Adds to the count that has these labels.
    pub fn add(&self, count: u64, labels: &[(&'static str, &'static str)]) {
        let labels: Vec<_> =
            labels.iter().map(|&(name, value)| KeyValue::new(name, value)).collect();
        self.0.add(count, &labels);
    }
}

/// A gauge's value for some labels.
pub type Reading = (Vec<(&'static str, String)>, f64);

/// Something that takes work to measure, and so is measured in the background.
pub struct Gauge {
    /// Such as `noctua.dataset.lag`.
    pub name: &'static str,
    /// In UCUM, such as `s`.
    pub unit: &'static str,
    /// For people.
    pub description: &'static str,
}

impl Gauge {
    /// From now on reports what `measure` last gave, and nothing while it fails. Stops at `None`.
    pub fn follow<F>(self, measure: impl Fn() -> Option<F> + Send + 'static)
    where
        F: Future<Output = Result<Vec<Reading>, noctua_api::Error>> + Send,
    {
        tokio::spawn(async move {
            let _ = IS_READ.subscribe().wait_for(|is_read| *is_read).await;
            let latest = Arc::new(Mutex::new(Vec::<Reading>::new()));
            let shown = latest.clone();
            meter()
                .f64_observable_gauge(self.name)
                .with_unit(self.unit)
                .with_description(self.description)
                .with_callback(move |gauge| {
                    for (labels, value) in
                        shown.lock().unwrap_or_else(PoisonError::into_inner).iter()
                    {
                        let labels =
                            labels.iter().map(|(name, value)| KeyValue::new(*name, value.clone()));
                        gauge.observe(*value, &Vec::from_iter(labels));
                    }
                })
                .build();
            while let Some(measuring) = measure() {
                let readings = measuring
                    .await
                    .inspect_err(|error| debug!("cannot measure {}: {error}", self.name));
                *latest.lock().unwrap_or_else(PoisonError::into_inner) =
                    readings.unwrap_or_default();
                tokio::time::sleep(MEASURE_EVERY).await;
            }
        });
    }
}
