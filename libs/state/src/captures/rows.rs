//! Reading the rows of the captures' tables.

use chrono::{DateTime, Utc};
use noctua_sql::TableName;
use sqlx::any::AnyRow;
use sqlx::{Error, Result, Row};
use uuid::Uuid;

use super::{Capture, Checkpoint, Mark, Move, Status};

pub(super) const CHECKPOINTS: &str = "
    SELECT consumer, table_namespace, table_name, table_uuid, snapshot_id, held_by, committed_at
    FROM noctua_checkpoints";
pub(super) const CAPTURES: &str = "
    SELECT id, consumer, status, opened_at, expires_at FROM noctua_captures";
pub(super) const MOVES: &str = "
    SELECT table_namespace, table_name, was_held_by, table_uuid, snapshot_id, held_by
    FROM noctua_capture_moves";

pub(super) fn read<T>(rows: &[AnyRow], each: fn(&AnyRow) -> Result<T>) -> crate::Result<Vec<T>> {
    Ok(rows.iter().map(each).collect::<Result<_>>()?)
}

pub(super) fn checkpoint(row: &AnyRow) -> Result<Checkpoint> {
    Ok(Checkpoint {
        consumer: row.try_get("consumer")?,
        table: table(row)?,
        mark: mark(row)?,
        committed_at: time(row, "committed_at")?,
    })
}

pub(super) fn capture(row: &AnyRow) -> Result<Capture> {
    let status = match row.try_get::<String, _>("status")?.as_str() {
        "open" => Status::Open,
        "committed" => Status::Committed,
        "aborted" => Status::Aborted,
        "timed_out" => Status::TimedOut,
        _ => return Err(malformed("status")),
    };
    Ok(Capture {
        id: uuid(row, "id")?,
        consumer: row.try_get("consumer")?,
        status,
        opened_at: time(row, "opened_at")?,
        expires_at: time(row, "expires_at")?,
    })
}

pub(super) fn planned_move(row: &AnyRow) -> Result<Move> {
    let has = |column| row.try_get::<Option<String>, _>(column).map(|value| value.is_some());
    Ok(Move {
        table: table(row)?,
        was_held_by: has("was_held_by")?.then(|| uuid(row, "was_held_by")).transpose()?,
        to: has("table_uuid")?.then(|| mark(row)).transpose()?,
    })
}

fn table(row: &AnyRow) -> Result<TableName> {
    Ok(TableName { namespace: row.try_get("table_namespace")?, name: row.try_get("table_name")? })
}

fn mark(row: &AnyRow) -> Result<Mark> {
    Ok(Mark {
        table_uuid: uuid(row, "table_uuid")?,
        snapshot_id: row.try_get("snapshot_id")?,
        held_by: uuid(row, "held_by")?,
    })
}

fn uuid(row: &AnyRow, column: &str) -> Result<Uuid> {
    row.try_get::<String, _>(column)?.parse().map_err(|_| malformed(column))
}

fn time(row: &AnyRow, column: &str) -> Result<DateTime<Utc>> {
    DateTime::from_timestamp_millis(row.try_get(column)?).ok_or_else(|| malformed(column))
}

fn malformed(column: &str) -> Error {
    Error::ColumnDecode { index: column.to_owned(), source: "Noctua writes no such value".into() }
}
