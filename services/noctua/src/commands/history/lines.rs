//! Events as lines, which can be written as they come.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use chrono::{DateTime, SecondsFormat};
use clap::ValueEnum;
use indicatif::{HumanBytes, HumanCount};
use noctua_api::v1::{GetHistoryStatusResponse, Outcome, QueryEvent, Scan, ServedBy, Shape};
use noctua_sql::TableName;
use noctua_time::Moment;
use serde_json::{Value, json};

use crate::terminal::printable;

/// On a terminal, SQL is cut to this many characters.
const SQL_SHOWN: usize = 200;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum Format {
    /// Aligned columns, for people
    #[default]
    Table,
    /// One object a line, with all that is known of the query
    Json,
}

pub(super) struct Lines<W: Write> {
    format: Format,
    has_heading: bool,
    sql_shown: usize,
    out: io::BufWriter<W>,
}

impl<W: Write + IsTerminal> Lines<W> {
    pub(super) fn new(format: Format, out: W) -> Self {
        let sql_shown = if out.is_terminal() { SQL_SHOWN } else { usize::MAX };
        Self { format, has_heading: false, sql_shown, out: io::BufWriter::new(out) }
    }

    /// `cursor` is the place after the last of the events.
    pub(super) fn write(&mut self, events: &[QueryEvent], cursor: &str) -> io::Result<()> {
        for (number, event) in (1..).zip(events) {
            match self.format {
                Format::Table => self.row(event)?,
                Format::Json => {
                    let cursor = (number == events.len()).then_some(cursor);
                    writeln!(self.out, "{}", event_json(event, cursor))?;
                }
            }
        }
        self.out.flush()
    }

    fn row(&mut self, event: &QueryEvent) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_heading, true) {
            self.columns([
                "time",
                "caller",
                "outcome",
                "seconds",
                "rows",
                "read",
                "served by",
                "sql",
            ])?;
        }
        let served: BTreeSet<_> =
            event.scans.iter().flat_map(|s| &s.served_by).map(served).collect();
        let mut sql = event.sql.split_whitespace().collect::<Vec<_>>().join(" ");
        if let Some((end, _)) = sql.char_indices().nth(self.sql_shown) {
            sql.replace_range(end.., "…");
        }
        self.columns([
            &time(event, SecondsFormat::Secs),
            &event.caller,
            &word(event.outcome().as_str_name(), "OUTCOME_"),
            &format!("{:.3}", seconds(event)),
            &HumanCount(event.rows).to_string(),
            &HumanBytes(event.bytes).to_string(),
            &Vec::from_iter(served).join(", "),
            &sql,
        ])?;
        if event.outcome() == Outcome::Failed {
            writeln!(self.out, "  error: {}", printable(&event.error_message))?;
        }
        Ok(())
    }

    fn columns(&mut self, cells: [&str; 8]) -> io::Result<()> {
        let [time, caller, outcome, seconds, rows, read, by, sql] = cells.map(printable);
        writeln!(
            self.out,
            "{time:20}  {caller:10}  {outcome:9}  {seconds:>7}  {rows:>6}  {read:>10}  {by:16}  {sql}"
        )
    }
}

impl Format {
    pub(super) fn status(self, status: &GetHistoryStatusResponse) -> String {
        let counts = [
            ("recorded", Some(status.recorded), "in all"),
            ("retained", Some(status.retained), "still in the state database"),
            ("dropped", Some(status.dropped), "by gateways whose spools were full or unusable"),
            ("unindexed", status.unindexed, "waiting for Elasticsearch"),
            ("rejected", status.rejected, "by Elasticsearch; the ingester's log says why"),
        ];
        match self {
            Self::Table => {
                let line = |(name, count, meaning): (_, Option<_>, _)| {
                    Some(format!("{:>11} {name:9}  {meaning}", HumanCount(count?).to_string()))
                };
                counts.into_iter().filter_map(line).collect::<Vec<_>>().join("\n")
            }
            Self::Json => {
                let fields = counts.into_iter().map(|(name, count, _)| (name, json!(count)));
                Value::from_iter(fields.chain([("cursor", json!(status.cursor))])).to_string()
            }
        }
    }
}

fn event_json(event: &QueryEvent, cursor: Option<&str>) -> Value {
    let error = (event.outcome() == Outcome::Failed).then(|| {
        let kind = word(event.error_kind().as_str_name(), "ERROR_KIND_");
        json!({"kind": kind, "message": event.error_message})
    });
    json!({
        "id": event.id,
        "time": time(event, SecondsFormat::Micros),
        "caller": event.caller,
        "trace_id": event.trace_id,
        "sql": event.sql,
        "fingerprint": event.fingerprint,
        "model_version": event.model_version,
        "scans": event.scans.iter().map(scan_json).collect::<Value>(),
        "rows": event.rows,
        "bytes": event.bytes,
        "seconds": seconds(event),
        "outcome": word(event.outcome().as_str_name(), "OUTCOME_"),
        "error": error,
        "truncated": event.truncated,
        "cursor": cursor,
    })
}

fn scan_json(scan: &Scan) -> Value {
    let shape = scan.shape.clone().unwrap_or_default();
    let grain = (shape.grain != 0).then(|| word(shape.grain().as_str_name(), "GRAIN_"));
    let times = scan.times.clone().unwrap_or_default();
    let bound = |micros: Option<i64>| written(&shape, Moment(micros?));
    let ranges = times.ranges.iter().map(|r| json!({"start": bound(r.start), "end": bound(r.end)}));
    let served_by = scan.served_by.as_ref().map(|by| {
        json!({
            "kind": word(by.kind().as_str_name(), "SOURCE_KIND_"),
            "name": Some(&by.dataset).filter(|name| !name.is_empty()),
            "table": by.table.clone().map(|table| TableName::from(table).to_string()),
            "hybrid": by.hybrid,
            "forced": by.forced,
        })
    });
    json!({
        "event_source": shape.event_source,
        "metrics": scan.metrics,
        "components": scan.components,
        "dimensions": shape.dimensions,
        "filters": shape.filters,
        "grain": grain,
        "time_zone": shape.time_zone,
        "time_ranges": ranges.collect::<Value>(),
        "joins": shape.joins.iter().map(|join| &*join.alias).collect::<Value>(),
        "served_by": served_by,
    })
}

/// A time of the shape's event source, as a date, a timestamp or an instant.
fn written(shape: &Shape, at: Moment) -> Option<String> {
    let (ty, zone) = (shape.time_type?.try_into().ok()?, shape.time_zone.parse().ok()?);
    Some(noctua_time::Axis { ty, zone }.written(at).to_string())
}

fn served(by: &ServedBy) -> String {
    match (&*by.dataset, by.hybrid) {
        ("", _) => "live".into(),
        (dataset, true) => format!("{dataset} + live"),
        (dataset, false) => dataset.into(),
    }
}

fn time(event: &QueryEvent, precision: SecondsFormat) -> String {
    let time = event.time.and_then(|t| DateTime::from_timestamp(t.seconds, t.nanos.unsigned_abs()));
    time.unwrap_or_default().to_rfc3339_opts(precision, true)
}

fn seconds(event: &QueryEvent) -> f64 {
    let duration = event.duration.and_then(|duration| Duration::try_from(duration).ok());
    duration.unwrap_or_default().as_micros() as f64 / 1e6
}

/// `cached`, for `OUTCOME_CACHED`.
fn word(name: &str, prefix: &str) -> String {
    name.trim_start_matches(prefix).to_lowercase()
}
