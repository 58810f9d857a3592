//! An event as a document, and the template that maps it.
//!
//! The event itself is in `event`, and is all that a search gives back. The other fields are there
//! to search and aggregate by, for Noctua and for dashboards.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::SecondsFormat;
use noctua_api::v1::{self, QueryEvent};
use noctua_state::history::Scan;
use prost::Message;
use serde_json::{Value, json};

use crate::cursor::Cursor;
use crate::filter::{MAX_TERM_BYTES, Term, terms, time_of};
use crate::{record, time};

pub(super) fn template(pattern: &str) -> Value {
    let keyword = json!({"type": "keyword", "ignore_above": MAX_TERM_BYTES});
    let [date, double, binary] = ["date", "double", "binary"].map(|kind| json!({"type": kind}));
    let scans = json!({
        "time": date, "shape_id": keyword, "shape": binary, "service": {"type": "keyword"},
        "bytes": double, "seconds": double, "span_seconds": double,
        "event_source": keyword, "grain": keyword, "dimensions": keyword, "filters": keyword,
        "joins": keyword, "metrics": keyword, "components": keyword, "dataset": keyword,
    });
    let properties = json!({
        "@timestamp": date, "event": binary, "log": keyword, "position": {"type": "long"},
        "id": keyword, "caller": keyword, "trace_id": keyword, "fingerprint": keyword,
        "outcome": keyword, "event_source": keyword, "metric": keyword, "dataset": keyword,
        "word": keyword, "sql": {"type": "text"}, "error": {"type": "text"},
        "rows": double, "bytes": double, "seconds": double,
        "scans": {"type": "nested", "properties": scans},
    });
    json!({
        "index_patterns": [pattern],
        // Above the templates that come with Elasticsearch.
        "priority": 500,
        "template": {
            // A single node stays green.
            "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1"},
            "mappings": {"dynamic": false, "properties": properties},
        },
    })
}

pub(super) fn document(place: Cursor, event: &QueryEvent) -> Value {
    let at = time_of(event).to_rfc3339_opts(SecondsFormat::Millis, true);
    let scans = event.scans.iter().zip(record::scans(event));
    let mut document = json!({
        "@timestamp": at,
        "event": BASE64_STANDARD.encode(event.encode_to_vec()),
        "log": place.log.to_string(),
        "position": place.position,
        "sql": event.sql,
        "error": Some(&event.error_message).filter(|message| !message.is_empty()),
        "rows": event.rows,
        "bytes": event.bytes,
        "seconds": event.duration.map(time::seconds),
        "scans": scans.map(|(scan, counted)| nested(scan, counted, &at)).collect::<Value>(),
    });
    for Term { field, value } in terms(event) {
        match &mut document[field] {
            Value::Array(values) => values.push(value.into()),
            absent => *absent = json!([value]),
        }
    }
    document
}

fn nested(scan: &v1::Scan, counted: Scan, at: &str) -> Value {
    let shape = scan.shape.clone().unwrap_or_default();
    let grain = shape.grain().as_str_name().trim_start_matches("GRAIN_").to_lowercase();
    json!({
        "time": at,
        "shape_id": shape_key(counted.shape_id),
        "shape": BASE64_STANDARD.encode(counted.shape),
        "service": BASE64_STANDARD.encode(counted.service),
        "bytes": counted.bytes,
        "seconds": counted.seconds,
        "span_seconds": counted.span_seconds,
        "event_source": shape.event_source,
        "grain": (shape.grain() != v1::Grain::Unspecified).then_some(grain),
        "dimensions": shape.dimensions,
        "filters": shape.filters,
        "joins": shape.joins.iter().map(|join| &*join.alias).collect::<Value>(),
        "metrics": scan.metrics,
        "components": scan.components,
        "dataset": scan.served_by.as_ref().map(|by| &by.dataset).filter(|name| !name.is_empty()),
    })
}

/// Keys sort as their ids do.
pub(super) fn shape_key(id: i64) -> String {
    format!("{id:016x}")
}
