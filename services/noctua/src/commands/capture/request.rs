//! The options that say what to capture.

use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use clap::{Args, ValueEnum};
use noctua_api::v1::start::Place;
use noctua_api::{all, v1};
use noctua_sql::TableName;

#[derive(Args)]
pub(crate) struct Request {
    /// Whose checkpoints to use: one name for each job
    #[arg(long, value_name = "NAME")]
    consumer: String,
    /// A table, as namespace.table; may be repeated
    #[arg(long = "table", value_name = "TABLE", num_args = 1.., required = true)]
    tables: Vec<TableName>,
    /// How to hand the change over
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    mode: Mode,
    /// A column to give the changed range of, in every table or in one; may be repeated
    #[arg(long = "column", value_name = "[RANGE=][TABLE.]COLUMN", value_parser = column)]
    #[arg(value_delimiter = ',')]
    columns: Vec<v1::RangeColumn>,
    /// What a change table makes of overwrites and deletes [default: error]
    #[arg(long, value_enum, value_name = "POLICY", ignore_case = true)]
    on_restatement: Option<OnRestatement>,
    /// Where a table with no checkpoint starts: everything, now, a snapshot's id, or a time
    #[arg(long, value_name = "PLACE", value_parser = start, allow_negative_numbers = true)]
    #[arg(default_value = "everything")]
    from: v1::Start,
    /// How long the job may take, such as 90m [default: 12h for `begin`, no limit for `run`]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(super) timeout: Option<Duration>,
    /// Abort the consumer's open capture, if it has one
    #[arg(long)]
    takeover: bool,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Mode {
    /// An Iceberg table of the appended rows
    #[default]
    #[value(alias = "change_table")]
    ChangeTable,
    /// Only the ranges of --column, which cover overwrites and deletes too
    Range,
}

#[derive(Clone, Copy, ValueEnum)]
enum OnRestatement {
    /// Refuse the capture
    Error,
    /// Leave them out
    Skip,
    /// Always hand over every current row of the touched partitions
    Partitions,
}

impl Request {
    pub(super) fn into_message(self) -> v1::CaptureRequest {
        let mode = match self.mode {
            Mode::ChangeTable => v1::CaptureMode::ChangeTable,
            Mode::Range => v1::CaptureMode::Range,
        };
        let on_restatement = match self.on_restatement {
            None => v1::OnRestatement::Unspecified,
            Some(OnRestatement::Error) => v1::OnRestatement::Error,
            Some(OnRestatement::Skip) => v1::OnRestatement::Skip,
            Some(OnRestatement::Partitions) => v1::OnRestatement::Partitions,
        };
        v1::CaptureRequest {
            consumer: self.consumer,
            tables: all(self.tables),
            mode: mode.into(),
            columns: self.columns,
            on_restatement: on_restatement.into(),
            start: Some(self.from),
            timeout: self.timeout.map(duration_message),
            takeover: self.takeover,
        }
    }
}

/// One that is too long for the message is still too long for the service, which says so.
pub(super) fn duration_message(duration: Duration) -> prost_types::Duration {
    duration.try_into().unwrap_or(prost_types::Duration { seconds: i64::MAX, nanos: 0 })
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero());
    duration.ok_or("write a length of time with its unit, as in 30s, 90m or '1day 12h'")
}

pub(super) fn start(text: &str) -> Result<v1::Start, &'static str> {
    let text = text.trim();
    let place = if text.eq_ignore_ascii_case("everything") {
        Place::Edge(v1::Edge::Everything.into())
    } else if text.eq_ignore_ascii_case("now") {
        Place::Edge(v1::Edge::Now.into())
    } else if let Ok(id) = text.parse() {
        Place::SnapshotId(id)
    } else {
        let time = time(text).ok_or(
            "write everything, now, a snapshot's id, or a time such as 2025-03-01T08:00:00Z",
        )?;
        let nanos = time.timestamp_subsec_nanos().cast_signed();
        Place::Time(prost_types::Timestamp { seconds: time.timestamp(), nanos })
    };
    Ok(v1::Start { place: Some(place) })
}

/// A time with no offset is in UTC.
pub(crate) fn time(text: &str) -> Option<DateTime<Utc>> {
    let wall_clock = || {
        let midnight = || text.parse().ok().map(|day: NaiveDate| day.and_time(NaiveTime::MIN));
        let formats = ["%FT%T%.f", "%F %T%.f", "%FT%R", "%F %R"];
        let parse = |format| NaiveDateTime::parse_from_str(text, format).ok();
        formats.into_iter().find_map(parse).or_else(midnight)
    };
    text.parse().ok().or_else(|| Some(wall_clock()?.and_utc()))
}

fn column(text: &str) -> Result<v1::RangeColumn, &'static str> {
    let (range, source) = text.split_once('=').unwrap_or(("", text));
    let qualified = source
        .rsplit_once('.')
        .and_then(|(table, column)| Some((table.parse::<TableName>().ok()?.into(), column)));
    let (table, column) = qualified.map_or((None, source), |(table, column)| (Some(table), column));
    if column.is_empty() {
        return Err("name a column, as in placed_at or day=shop.orders.placed_at");
    }
    Ok(v1::RangeColumn { column: column.into(), table, range: range.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_as_people_write_it() {
        let midnight = Place::Time(prost_types::Timestamp { seconds: 86_400, nanos: 0 });
        for text in [
            "1970-01-02",
            "1970-01-02 00:00",
            "1970-01-02T00:00:00.000",
            "1970-01-02T00:00:00Z",
            "1970-01-02 02:00:00+02:00",
        ] {
            assert_eq!(start(text).unwrap().place, Some(midnight), "{text}");
        }
        assert!(start("yesterday").is_err() && start("1970-02-30").is_err());
    }

    #[test]
    fn a_column_may_have_a_range_and_a_table() {
        let read = |text| {
            let v1::RangeColumn { range, table, column } = column(text).unwrap();
            let table = table.map(|table| TableName::from(table).to_string());
            format!("{range}|{}|{column}", table.unwrap_or_default())
        };
        assert_eq!(read("At"), "||At");
        assert_eq!(read("day=at"), "day||at");
        assert_eq!(read("day=a.b.\"C d\".at"), "day|a.b.C d|at");
        assert_eq!(read("geo.lat"), "||geo.lat");
        assert!(column("day=").is_err());
    }
}
