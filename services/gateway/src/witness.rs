//! Gathering a query's event for query history, as the query runs.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use noctua_api::v1::{self, Outcome};
use noctua_api::{CALLER_HEADER, Error, Source};
use noctua_engine::Reads;
use noctua_history::{Draft, Recorder};
use noctua_rewrite::Analysis;
use noctua_runtime::{Caller, telemetry};
use noctua_selection::{Need, Shape, SourceSetting, components};
use noctua_sql::MAX_SQL_BYTES;
use noctua_sql::ast::Expr;
use tonic::Request;
use uuid::Uuid;

use crate::plan::Plan;

/// Is told what becomes of a query, and records it when the last clone is dropped. The default
/// records nothing.
#[derive(Clone, Default)]
pub(crate) struct Witness(Option<Arc<Mutex<Notes>>>);

struct Notes {
    event: Draft,
    /// One for each time that the engine started the query.
    reads: Vec<Reads>,
}

impl Witness {
    pub(crate) fn of(request: &Request<v1::QueryRequest>, recorder: &Recorder) -> Self {
        let sql = &request.get_ref().sql;
        // SQL past the limit is refused, and must not be held meanwhile.
        let mut event = recorder.begin(sql[..sql.floor_char_boundary(MAX_SQL_BYTES)].to_owned());
        let header = |name| Some(String::from_utf8_lossy(request.metadata().get(name)?.as_bytes()));
        let address = || request.remote_addr().map(|address| address.ip().to_string());
        let claimed = || header(CALLER_HEADER).map(String::from).or_else(address);
        event.caller =
            Caller::of(request).name().map(String::from).or_else(claimed).unwrap_or_default();
        event.trace_id = header("traceparent")
            .and_then(|parent| trace_id(&parent))
            .or_else(telemetry::trace_id)
            .unwrap_or_else(|| Uuid::new_v4().simple().to_string());
        Self(Some(Arc::new(Mutex::new(Notes { event, reads: Vec::new() }))))
    }

    /// A structured request has no SQL of its own.
    pub(crate) fn translated(&self, sql: &str) {
        self.note(|Notes { event, .. }| {
            if event.sql.is_empty() {
                event.sql = sql.into();
            }
        });
    }

    /// A later analysis replaces an earlier one.
    pub(crate) fn analyzed(&self, model_version: &str, analysis: &Analysis) {
        self.note(|Notes { event, .. }| {
            let scans = analysis.needs.iter().zip(&analysis.shapes);
            event.scans = scans.map(|(need, shape)| scan(need, shape, analysis)).collect();
            event.model_version = model_version.into();
        });
    }

    pub(crate) fn planned(&self, plan: &Plan) {
        self.note(|Notes { event, .. }| {
            let forced = plan.settings.source != SourceSetting::Auto;
            let live = v1::ServedBy { kind: v1::SourceKind::Live.into(), ..Default::default() };
            for (number, scan) in event.scans.iter_mut().enumerate() {
                let reading = plan.selection.readings.get(number).and_then(Option::as_ref);
                let stored = reading.and_then(|reading| {
                    let is_read = |source: &&Source| source.table.as_ref() == Some(&reading.table);
                    let source = plan.selection.sources.iter().find(is_read)?;
                    let v1::Source { kind, name, table, .. } = source.clone().into();
                    let (dataset, hybrid) = (name?, !reading.live.is_empty());
                    Some(v1::ServedBy { kind, dataset, table, hybrid, forced })
                });
                scan.served_by = stored.or_else(|| Some(v1::ServedBy { forced, ..live.clone() }));
            }
        });
    }

    pub(crate) fn started(&self, reads: Reads) {
        self.note(|notes| notes.reads.push(reads));
    }

    pub(crate) fn sent(&self, rows: u64) {
        self.note(|notes| notes.event.rows += rows);
    }

    pub(crate) fn answered(&self, is_cached: bool) {
        let outcome = if is_cached { Outcome::Cached } else { Outcome::Answered };
        self.note(|notes| notes.event.set_outcome(outcome));
    }

    pub(crate) fn failed(&self, error: &Error) {
        self.note(|notes| notes.fail(error));
    }

    fn note(&self, write: impl FnOnce(&mut Notes)) {
        if let Some(notes) = &self.0 {
            write(&mut notes.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }
}

impl Notes {
    fn fail(&mut self, error: &Error) {
        self.event.set_outcome(Outcome::Failed);
        self.event.set_error_kind(error.kind);
        self.event.error_message.clone_from(&error.message);
    }
}

impl Drop for Notes {
    fn drop(&mut self) {
        self.event.bytes = self.reads.iter().map(Reads::bytes).sum();
        if thread::panicking() {
            self.fail(&Error::internal("the gateway panicked"));
        }
    }
}

fn scan(need: &Need, shape: &Shape, analysis: &Analysis) -> v1::Scan {
    let parts = shape.aggregates.iter().flatten().filter_map(components).flatten();
    let parts: BTreeSet<_> = parts.map(|part| Expr::from(part).to_string()).collect();
    v1::Scan {
        shape: Some(shape.clone().into()),
        metrics: analysis.metrics.get(&need.event_source).into_iter().flatten().cloned().collect(),
        components: parts.into_iter().collect(),
        times: Some(need.times.clone().into()),
        served_by: None,
    }
}

/// The trace that a W3C `traceparent` names, if it is a valid one.
fn trace_id(traceparent: &str) -> Option<String> {
    let id = traceparent.split('-').nth(1)?;
    let is_id = id.len() == 32 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    (is_id && id.bytes().any(|digit| digit != b'0')).then(|| id.to_ascii_lowercase())
}
