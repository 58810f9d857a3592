//! The JSON that orchestrators read. Snapshot ids and bounds are text, which no reader rounds.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, SecondsFormat};
use noctua_api::v1;
use noctua_sql::{TableName, Type};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub(super) struct Captured {
    pub(super) id: String,
    consumer: String,
    expires_at: String,
    pub(super) changed: bool,
    pub(super) tables: Vec<TableChange>,
    pub(super) ranges: BTreeMap<String, Range>,
}

#[derive(Serialize)]
pub(super) struct TableChange {
    pub(super) table: String,
    changed: bool,
    from_snapshot_id: Option<String>,
    pub(super) snapshot_id: Option<String>,
    added_rows: u64,
    added_files: u64,
    added_bytes: u64,
    removed_rows: u64,
    removed_files: u64,
    removed_bytes: u64,
    pub(super) change_table: Option<String>,
    change_table_rows: Option<u64>,
    change_table_metadata: Option<String>,
    restatements: Vec<Value>,
    partitions: Vec<BTreeMap<String, Option<String>>>,
    ranges: BTreeMap<String, Range>,
}

#[derive(Serialize)]
pub(super) struct Range {
    r#type: Option<String>,
    pub(super) empty: bool,
    #[serde(flatten)]
    pub(super) bounds: Bounds,
    pub(super) nulls: bool,
    disjoint: Vec<Bounds>,
}

#[derive(Serialize)]
pub(super) struct Bounds {
    pub(super) lower: Option<String>,
    pub(super) upper: Option<String>,
}

impl fmt::Display for Captured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", serde_json::to_string_pretty(self).map_err(|_| fmt::Error)?)
    }
}

impl From<v1::CaptureResponse> for Captured {
    fn from(response: v1::CaptureResponse) -> Self {
        let capture = response.capture.unwrap_or_default();
        Self {
            id: capture.id,
            consumer: capture.consumer,
            expires_at: time(capture.expire_time),
            changed: response.tables.iter().any(|table| table.changed),
            tables: response.tables.into_iter().map(Into::into).collect(),
            ranges: ranges(response.ranges),
        }
    }
}

impl From<v1::TableChange> for TableChange {
    fn from(change: v1::TableChange) -> Self {
        let [added, removed] = [change.added, change.removed].map(Option::unwrap_or_default);
        let restatement = |restatement: &v1::Restatement| {
            let kind = word(restatement.kind().as_str_name(), "RESTATEMENT_KIND_");
            json!({"kind": kind, "snapshot_id": restatement.snapshot_id.to_string()})
        };
        let partition = |partition: v1::Partition| {
            partition.values.into_iter().map(|value| (value.field, value.value)).collect()
        };
        let made = change.change_table;
        Self {
            table: table(change.table),
            changed: change.changed,
            from_snapshot_id: snapshot(change.from_snapshot_id),
            snapshot_id: snapshot(change.snapshot_id),
            added_rows: added.rows,
            added_files: added.files,
            added_bytes: added.bytes,
            removed_rows: removed.rows,
            removed_files: removed.files,
            removed_bytes: removed.bytes,
            change_table: made.as_ref().map(|made| table(made.table.clone())),
            change_table_rows: made.as_ref().and_then(|made| Some(made.counts?.rows)),
            change_table_metadata: made.map(|made| made.metadata_location),
            restatements: change.restatements.iter().map(restatement).collect(),
            partitions: change.partitions.into_iter().map(partition).collect(),
            ranges: ranges(change.ranges),
        }
    }
}

impl From<v1::Bounds> for Bounds {
    fn from(v1::Bounds { lower, upper }: v1::Bounds) -> Self {
        Self { lower, upper }
    }
}

fn ranges(ranges: Vec<v1::ChangedRange>) -> BTreeMap<String, Range> {
    let entry = |range: v1::ChangedRange| {
        let ty = range.r#type.and_then(|ty| Type::try_from(ty).ok());
        let described = Range {
            r#type: ty.map(|ty| ty.to_string()),
            empty: range.disjoint.is_empty(),
            bounds: range.bounds.unwrap_or_default().into(),
            nulls: range.nulls,
            disjoint: range.disjoint.into_iter().map(Into::into).collect(),
        };
        (range.name, described)
    };
    ranges.into_iter().map(entry).collect()
}

pub(super) fn signal(response: v1::WatchResponse) -> Value {
    json!({
        "signal": word(response.signal().as_str_name(), "SIGNAL_"),
        "snapshot_id": snapshot(response.snapshot_id),
        "table": table(response.table),
    })
}

pub(super) fn table(name: Option<v1::TableName>) -> String {
    TableName::from(name.unwrap_or_default()).to_string()
}

pub(super) fn snapshot(id: Option<i64>) -> Option<String> {
    id.map(|id| id.to_string())
}

pub(super) fn time(time: Option<prost_types::Timestamp>) -> String {
    let time = DateTime::from_timestamp(time.unwrap_or_default().seconds, 0).unwrap_or_default();
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn word(constant: &str, prefix: &str) -> String {
    constant.trim_start_matches(prefix).to_lowercase()
}
