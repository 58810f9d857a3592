//! The way from one position in a table's history to another, or why there is none.

use std::{fmt, iter};

use chrono::{DateTime, Utc};
use iceberg::spec::{FormatVersion, Operation, SnapshotRef, TableMetadata};
use iceberg::table::Table;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Error, Lake, Pin, Result};

/// A point in one table's history.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    /// The table, whatever it is called.
    pub uuid: Uuid,
    /// None before the table's first row.
    pub snapshot_id: Option<i64>,
}

/// Why what changed since a position cannot be told. Whoever follows the table must start again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Break {
    /// Another table has taken the name, or the table was replaced in place.
    Replaced,
    /// The position's snapshot is no longer an ancestor of the current one.
    RolledBack,
    /// Snapshots that are needed have expired.
    Expired,
    /// A column in use was dropped, renamed or given another type.
    ColumnChanged(String),
}

impl fmt::Display for Break {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Replaced => f.write_str("the table was replaced"),
            Self::RolledBack => f.write_str("the table was rolled back"),
            Self::Expired => f.write_str("the snapshots needed have expired"),
            Self::ColumnChanged(column) => {
                write!(f, "its column {column} was dropped, renamed or given another type")
            }
        }
    }
}

impl Lake {
    /// The position of a snapshot that the pinned table has.
    pub async fn position_at_snapshot(&self, pin: &Pin, id: i64) -> Result<Position> {
        let earlier = Pin { snapshot_id: Some(id), ..pin.clone() };
        earlier.snapshot(&self.open_pin(pin).await?)?;
        Ok(earlier.position())
    }

    /// The position that the table had at `time`: its origin, if nothing had been written.
    pub async fn position_at_time(&self, pin: &Pin, time: DateTime<Utc>) -> Result<Position> {
        let table = self.open_pin(pin).await?;
        let (metadata, time) = (table.metadata(), time.timestamp_millis());
        if let Some(entry) = metadata.history().iter().rfind(|entry| entry.timestamp_ms <= time) {
            return Ok(Position { uuid: pin.uuid, snapshot_id: Some(entry.snapshot_id) });
        }
        let is_first = |snapshot: &SnapshotRef| {
            snapshot.parent_snapshot_id().is_none() && snapshot.sequence_number() <= 1
        };
        let log_is_whole = match metadata.history().first() {
            Some(entry) => metadata.snapshot_by_id(entry.snapshot_id).is_some_and(is_first),
            None => metadata.current_snapshot().is_none(),
        };
        if log_is_whole { Ok(pin.origin()) } else { Err(Error::broken(&pin.name, Break::Expired)) }
    }
}

/// One commit, or several if the snapshots between them have expired.
pub(super) struct Step<'a> {
    pub(super) kind: StepKind<'a>,
    pub(super) to: &'a SnapshotRef,
    /// No commit of the step is earlier.
    pub(super) earliest_ms: i64,
}

#[derive(Clone, Copy)]
pub(super) enum StepKind<'a> {
    /// All that there is, since the table's origin.
    Everything,
    /// A commit whose writer promises that it only added data files.
    Append,
    /// A commit whose writer promises that it changed no row.
    Compaction { from: Option<&'a SnapshotRef> },
    /// Any other commit.
    Other { from: &'a SnapshotRef },
    /// Commits of which only the outcome is left.
    Gap { from: &'a SnapshotRef },
}

impl<'a> Step<'a> {
    /// None if the commit can only be told from a parent that has expired.
    fn commit(from: Option<&'a SnapshotRef>, to: &'a SnapshotRef) -> Option<Self> {
        let summary = to.summary();
        let kind = match summary.operation {
            // A snapshot of format v1 may have no summary, which is read as an empty one of an append.
            Operation::Append if !summary.additional_properties.is_empty() => StepKind::Append,
            Operation::Replace => StepKind::Compaction { from },
            _ => StepKind::Other { from: from? },
        };
        Some(Self { kind, to, earliest_ms: to.timestamp_ms() })
    }

    /// The snapshot before the step, if the step may have removed some of its files.
    pub(super) fn removes_from(&self) -> Option<i64> {
        match self.kind {
            StepKind::Everything | StepKind::Append => None,
            StepKind::Compaction { from } => from.map(|from| from.snapshot_id()),
            StepKind::Other { from } | StepKind::Gap { from } => Some(from.snapshot_id()),
        }
    }
}

/// A snapshot, its parent and so on, for as long as the table has them.
pub(crate) fn ancestors<'a>(
    metadata: &'a TableMetadata,
    newest: Option<&'a SnapshotRef>,
) -> impl Iterator<Item = &'a SnapshotRef> {
    iter::successors(newest, |child| metadata.snapshot_by_id(child.parent_snapshot_id()?))
        // Damaged metadata may go round in a circle.
        .take(metadata.snapshots().len())
}

/// The steps from `since` to the pin, oldest first.
pub(super) fn steps<'a>(pin: &Pin, table: &'a Table, since: Position) -> Result<Vec<Step<'a>>> {
    let broken = |cause| Error::broken(&pin.name, cause);
    let metadata = table.metadata();
    if since.uuid != pin.uuid {
        return Err(broken(Break::Replaced));
    }
    if since.snapshot_id == pin.snapshot_id {
        return Ok(Vec::new());
    }
    let newer: Vec<_> = ancestors(metadata, pin.snapshot(table)?)
        .take_while(|snapshot| Some(snapshot.snapshot_id()) != since.snapshot_id)
        .collect();
    let (Some(&newest), Some(&oldest)) = (newer.first(), newer.last()) else {
        // Only replacing a table takes its current snapshot away.
        return Err(broken(Break::Replaced));
    };
    let Some(start_id) = since.snapshot_id else {
        let earliest_ms = oldest.timestamp_ms();
        return Ok(vec![Step { kind: StepKind::Everything, to: newest, earliest_ms }]);
    };

    let first = match metadata.snapshot_by_id(start_id) {
        start if oldest.parent_snapshot_id() == Some(start_id) => Step::commit(start, oldest),
        Some(from) => {
            check_gap(metadata, from, oldest).map_err(broken)?;
            Some(Step {
                kind: StepKind::Gap { from },
                to: oldest,
                earliest_ms: from.timestamp_ms(),
            })
        }
        None => None,
    };
    let rest = newer.windows(2).rev().map(|pair| Step::commit(Some(pair[1]), pair[0]));
    iter::once(first).chain(rest).collect::<Option<_>>().ok_or_else(|| broken(Break::Expired))
}

/// Fails if it shows that `oldest`, whose parent is gone, does not descend from `start`. A rollback
/// among the expired snapshots may not show, but comparing the two snapshots' files is right even then.
fn check_gap(
    metadata: &TableMetadata,
    start: &SnapshotRef,
    oldest: &SnapshotRef,
) -> Result<(), Break> {
    let order = |snapshot: &SnapshotRef| match metadata.format_version() {
        FormatVersion::V1 => snapshot.timestamp_ms(),
        _ => snapshot.sequence_number(),
    };
    if order(oldest) <= order(start) {
        return Err(Break::RolledBack);
    }
    match oldest.parent_snapshot_id() {
        parent @ Some(_) => {
            let mut earlier = ancestors(metadata, Some(start));
            if earlier.any(|snapshot| snapshot.parent_snapshot_id() == parent) {
                return Err(Break::RolledBack);
            }
        }
        // `REPLACE TABLE` starts a new line of snapshots. But pyiceberg also forgets a parent when
        // it expires it, and then the sequence number before is missing.
        None => {
            let before = oldest.sequence_number() - 1;
            if metadata.snapshots().any(|snapshot| snapshot.sequence_number() == before) {
                return Err(Break::Replaced);
            }
        }
    }
    Ok(())
}
