//! Checking requests, and reading them into the service's own types.

use std::time::Duration;

use chrono::{DateTime, Utc};
use noctua_api::v1::reset_checkpoints_request::Action;
use noctua_api::v1::start::Place;
use noctua_api::{Error, ErrorKind, all, required, v1};
use noctua_sql::TableName;
use uuid::Uuid;

use crate::Result;
use crate::capture::{Mode, OnRestatement, Request};
use crate::checkpoints::{Reset, Start};
use crate::ranges::RangeColumn;

const MAX_CONSUMER_CHARS: usize = 100;
const MAX_TABLES: usize = 256;
const MAX_COLUMNS: usize = 1_024;
const DEFAULT_TIMEOUT: Duration = Duration::from_hours(12);
const MAX_TIMEOUT_DAYS: u64 = 30;
/// How far a caller's clock may be ahead.
const CLOCK_SKEW: Duration = Duration::from_mins(1);

pub(super) fn capture(request: v1::CaptureRequest) -> Result<Request> {
    // The generated getters would read a value from a later release as the default.
    let policy = match required(request.on_restatement.try_into().ok(), "on_restatement")? {
        v1::OnRestatement::Unspecified => None,
        v1::OnRestatement::Error => Some(OnRestatement::Error),
        v1::OnRestatement::Skip => Some(OnRestatement::Skip),
        v1::OnRestatement::Partitions => Some(OnRestatement::Partitions),
    };
    let mode = match (required(request.mode.try_into().ok(), "mode")?, policy) {
        (v1::CaptureMode::Unspecified | v1::CaptureMode::ChangeTable, policy) => {
            Mode::ChangeTable(policy.unwrap_or(OnRestatement::Error))
        }
        (v1::CaptureMode::Range, None) => Mode::Range,
        (v1::CaptureMode::Range, Some(_)) => {
            let message = "a range always covers overwrites and deletes";
            return Err(invalid(message).with_help("drop --on-restatement"));
        }
    };
    Ok(Request {
        consumer: consumer(request.consumer)?,
        tables: tables(request.tables)?,
        mode,
        columns: at_most(MAX_COLUMNS, "columns", request.columns)?
            .into_iter()
            .map(column)
            .collect(),
        start: request.start.map_or(Ok(Start::Everything), start)?,
        timeout: timeout(request.timeout)?,
        takeover: request.takeover,
    })
}

pub(super) fn reset(request: v1::ResetCheckpointsRequest) -> Result<Reset> {
    let action = request.action.filter(|action| *action != Action::Forget(false));
    Ok(Reset {
        consumer: consumer(request.consumer)?,
        tables: all(at_most(MAX_TABLES, "tables", request.tables)?),
        to: match required(action, "action")? {
            Action::To(to) => Some(start(to)?),
            Action::Forget(_) => None,
        },
        takeover: request.takeover,
    })
}

/// The name becomes part of tags, which other engines must be able to write in SQL.
pub(super) fn consumer(name: String) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    if (1..=MAX_CONSUMER_CHARS).contains(&name.len()) && name.chars().all(is_plain) {
        return Ok(name);
    }
    Err(invalid(format!("`{name}` is not a consumer's name")).with_help(format!(
        "use 1 to {MAX_CONSUMER_CHARS} ASCII letters, digits, `_`, `-` and `.`"
    )))
}

pub(super) fn tables(tables: Vec<v1::TableName>) -> Result<Vec<TableName>> {
    if tables.is_empty() {
        return Err(invalid("the request names no table"));
    }
    Ok(all(at_most(MAX_TABLES, "tables", tables)?))
}

pub(super) fn id(text: &str) -> Result<Uuid> {
    text.trim().parse().map_err(|_| {
        invalid(format!("`{text}` is not the id of a capture")).with_help(
            "`noctua capture begin` prints it as `id`; `noctua capture list` shows it too",
        )
    })
}

pub(super) fn timeout(timeout: Option<prost_types::Duration>) -> Result<Duration> {
    let Some(timeout) = timeout else { return Ok(DEFAULT_TIMEOUT) };
    match Duration::try_from(timeout) {
        Ok(Duration::ZERO) | Err(_) => Err(invalid("the time-out must be longer than zero")),
        Ok(timeout) if timeout > Duration::from_hours(24 * MAX_TIMEOUT_DAYS) => {
            let message = format!("the time-out is past the limit of {MAX_TIMEOUT_DAYS} days");
            Err(Error::new(ErrorKind::Limit, message))
        }
        Ok(timeout) => Ok(timeout),
    }
}

fn start(start: v1::Start) -> Result<Start> {
    let start = start.place.and_then(|place| match place {
        Place::Edge(edge) => match edge.try_into().ok()? {
            v1::Edge::Unspecified => None,
            v1::Edge::Everything => Some(Start::Everything),
            v1::Edge::Now => Some(Start::Now),
        },
        Place::SnapshotId(id) => Some(Start::Snapshot(id)),
        Place::Time(time) => {
            DateTime::from_timestamp(time.seconds, time.nanos.try_into().ok()?).map(Start::Time)
        }
    });
    match required(start, "place")? {
        // It would act as `now`, so a time in the wrong zone would skip changes unnoticed.
        Start::Time(time) if time > Utc::now() + CLOCK_SKEW => {
            Err(invalid(format!("{time} is in the future"))
                .with_help("give the time its offset from UTC, or start from `now`"))
        }
        start => Ok(start),
    }
}

fn column(v1::RangeColumn { column, table, range }: v1::RangeColumn) -> RangeColumn {
    let range = if range.is_empty() { column.clone() } else { range };
    RangeColumn { range, table: table.map(Into::into), column }
}

fn at_most<T>(limit: usize, noun: &str, items: Vec<T>) -> Result<Vec<T>> {
    if items.len() <= limit {
        return Ok(items);
    }
    let message = format!("the request names {} {noun}, and the limit is {limit}", items.len());
    Err(Error::new(ErrorKind::Limit, message))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}
