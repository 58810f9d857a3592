//! The service's own types as messages.

use std::time::SystemTime;

use chrono::{DateTime, Utc};
use noctua_api::v1;
use noctua_lake::{
    ChangeTable, Counts, Partition, Restatement, RestatementKind, Value, ValueRange,
};
use noctua_state::captures::{Capture, Checkpoint};

use crate::capture::{Captured, TableChange};
use crate::ranges::Range;
use crate::watch::{Event, Signal};

pub(super) fn captured(Captured { capture, tables, ranges }: Captured) -> v1::CaptureResponse {
    v1::CaptureResponse {
        capture: Some(open_capture(capture)),
        tables: tables.into_iter().map(table_change).collect(),
        ranges: ranges.into_iter().map(range).collect(),
    }
}

pub(super) fn open_capture(capture: Capture) -> v1::OpenCapture {
    v1::OpenCapture {
        id: capture.id.to_string(),
        consumer: capture.consumer,
        open_time: Some(time(capture.opened_at)),
        expire_time: Some(time(capture.expires_at)),
    }
}

pub(super) fn checkpoint(checkpoint: Checkpoint) -> v1::Checkpoint {
    v1::Checkpoint {
        consumer: checkpoint.consumer,
        table: Some(checkpoint.table.into()),
        snapshot_id: checkpoint.mark.snapshot_id,
        commit_time: Some(time(checkpoint.committed_at)),
    }
}

pub(super) fn event(Event { table, signal, snapshot_id }: Event) -> v1::WatchResponse {
    let signal = match signal {
        Signal::Appended => v1::Signal::Appended,
        Signal::Restated => v1::Signal::Restated,
        Signal::RolledBack => v1::Signal::RolledBack,
        Signal::HistoryExpired => v1::Signal::HistoryExpired,
        Signal::Replaced => v1::Signal::Replaced,
        Signal::Dropped => v1::Signal::Dropped,
    };
    v1::WatchResponse { table: Some(table.into()), signal: signal.into(), snapshot_id }
}

pub(super) fn time(time: DateTime<Utc>) -> prost_types::Timestamp {
    SystemTime::from(time).into()
}

fn table_change(table: TableChange) -> v1::TableChange {
    let TableChange { change, added, partitions, ranges, .. } = table;
    v1::TableChange {
        table: Some(change.pin().name.clone().into()),
        from_snapshot_id: change.since().snapshot_id,
        snapshot_id: change.pin().snapshot_id,
        changed: !change.is_empty(),
        added: Some(counts(added)),
        removed: Some(counts(change.removed_counts())),
        restatements: change.restatements().iter().map(restatement).collect(),
        change_table: table.change_table.map(change_table),
        partitions: partitions.into_iter().map(partition).collect(),
        ranges: ranges.into_iter().map(range).collect(),
    }
}

fn counts(Counts { rows, files, bytes }: Counts) -> v1::Counts {
    v1::Counts { rows, files, bytes }
}

fn restatement(restatement: &Restatement) -> v1::Restatement {
    let kind = match restatement.kind {
        RestatementKind::Overwrite => v1::RestatementKind::Overwrite,
        RestatementKind::Delete => v1::RestatementKind::Delete,
        RestatementKind::Expired => v1::RestatementKind::Expired,
    };
    v1::Restatement { snapshot_id: restatement.snapshot_id, kind: kind.into() }
}

fn change_table(table: ChangeTable) -> v1::ChangeTable {
    v1::ChangeTable {
        table: Some(table.pin.name.into()),
        metadata_location: table.pin.metadata_location,
        counts: Some(counts(table.counts)),
    }
}

fn partition(Partition { spec_id, values }: Partition) -> v1::Partition {
    let values = values.into_iter().map(|(field, value)| v1::PartitionValue { field, value });
    v1::Partition { spec_id, values: values.collect() }
}

fn range(Range { name, ty, touched }: Range) -> v1::ChangedRange {
    v1::ChangedRange {
        name,
        r#type: Some(ty.into()),
        bounds: touched.bounds().as_ref().map(bounds),
        disjoint: touched.ranges().iter().map(bounds).collect(),
        nulls: touched.has_nulls(),
    }
}

fn bounds(ValueRange { low, high }: &ValueRange) -> v1::Bounds {
    let [lower, upper] = [low, high].map(|end| end.as_ref().map(Value::to_string));
    v1::Bounds { lower, upper }
}
