//! Where an answer comes from, as `query` and `explain` both tell it.

use noctua_api::v1::{self, ExplainResponse, Header, Pin, Rejection, SourceKind};
use noctua_api::{Served, Source};
use noctua_sql::TableName;
use serde_json::{Map, Value, json};

use crate::terminal::printable;

pub(crate) struct Provenance {
    sources: Vec<v1::Source>,
    rejections: Vec<Rejection>,
    pins: Vec<Pin>,
    watermark: Option<String>,
}

impl Provenance {
    pub(crate) fn of_answer(header: &Header) -> Self {
        let Header { sources, rejections, pins, watermark, .. } = header.clone();
        Self { sources, rejections, pins, watermark }
    }

    pub(crate) fn of_explanation(explanation: &ExplainResponse) -> Self {
        let ExplainResponse { sources, rejections, pins, watermark, .. } = explanation.clone();
        Self { sources, rejections, pins, watermark }
    }

    /// Whether all was read live and in full, with no dataset in the picture.
    pub(crate) fn is_plain(&self) -> bool {
        let is_live = self.sources.iter().all(|source| source.name.is_none());
        is_live && self.rejections.is_empty() && self.watermark.is_none()
    }

    /// What served each event source, what did not, and the watermark.
    pub(crate) fn lines(&self) -> Vec<String> {
        let rejected = |it: &Rejection| format!("not {}: {}", it.name, it.reason);
        let cut = self.watermark.iter().map(|cut| format!("watermark: events before {cut}"));
        let lines = self.sources.iter().map(describe).chain(self.rejections.iter().map(rejected));
        lines.chain(cut).map(|line| printable(&line)).collect()
    }

    pub(crate) fn snapshots(&self) -> impl Iterator<Item = String> {
        self.pins.iter().map(|pin| {
            let state = pin.snapshot_id.map_or("empty".to_owned(), |id| format!("snapshot {id}"));
            format!("table {}: {state}", table(&pin.table))
        })
    }

    pub(crate) fn to_json(&self) -> Map<String, Value> {
        let rejected = self.rejections.iter().map(|it| {
            let kind = it.kind().as_str_name().trim_start_matches("REJECTION_KIND_").to_lowercase();
            json!({"event_source": it.event_source, "name": it.name, "kind": kind, "reason": it.reason})
        });
        // A snapshot's id is text, since many JSON readers would round its 63 bits.
        let tables = self.pins.iter().map(|pin| {
            json!({"table": table(&pin.table), "snapshot_id": pin.snapshot_id.map(|id| id.to_string())})
        });
        let by_event_source = self.sources.chunk_by(|a, b| a.event_source == b.event_source);
        let facts = [
            ("watermark", json!(self.watermark)),
            ("sources", by_event_source.filter_map(event_source_json).collect()),
            ("rejected", rejected.collect()),
            ("tables", tables.collect()),
        ];
        facts.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

fn describe(source: &v1::Source) -> String {
    let mut line = format!("source {}: {}", source.event_source, kind(source).replace('_', " "));
    match Source::try_from(source.clone()).ok().and_then(|source| source.dataset) {
        Some(Served { name, live, stale_since, .. }) => {
            line += &format!(" {name}");
            line.extend(stale_since.map(|since| format!(", without the changes since {since}")));
            line.extend((!live.is_empty()).then(|| format!(", and live events {live}")));
        }
        None if source.table.is_some() => line += &format!(", from {}", table(&source.table)),
        None => {}
    }
    line
}

/// Where one event source's scans were served differently, the costliest stands for it.
fn event_source_json(scans: &[v1::Source]) -> Option<Value> {
    let chain = [SourceKind::Rollup, SourceKind::DimensionSet, SourceKind::Live];
    let cost = |it: &&v1::Source| (chain.iter().position(|kind| *kind == it.kind()), it.hybrid);
    let mut json = source_json(scans.iter().max_by_key(cost)?);
    if scans.len() > 1 {
        json["scans"] = scans.iter().map(source_json).collect();
    }
    Some(json)
}

fn source_json(source: &v1::Source) -> Value {
    let mut json = json!({
        "event_source": source.event_source,
        "kind": kind(source),
        "name": source.name,
        "hybrid": source.hybrid,
    });
    if source.hybrid {
        let ranges = source.live.iter().map(|it| json!({"start": it.start, "end": it.end}));
        json["live"] = ranges.collect();
        json["live_nulls"] = source.live_nulls.into();
    }
    if let Some(since) = &source.stale_since {
        json["stale_since"] = since.as_str().into();
    }
    json
}

/// `live`, for `SOURCE_KIND_LIVE`.
fn kind(source: &v1::Source) -> String {
    source.kind().as_str_name().trim_start_matches("SOURCE_KIND_").to_lowercase()
}

fn table(name: &Option<v1::TableName>) -> String {
    TableName::from(name.clone().unwrap_or_default()).to_string()
}
