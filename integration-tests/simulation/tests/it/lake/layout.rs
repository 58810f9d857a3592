//! Each table's columns and partitions.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use chrono::{Datelike, NaiveDateTime};
use noctua_lake::PartitionBy;

use crate::value::{Row, TimeType, Value};

#[derive(Clone, Copy)]
enum Type {
    Boolean,
    Integer,
    Float,
    Text,
    Time(TimeType),
}

/// By `happened_at`, in UTC if it holds instants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Partitioning {
    None,
    Day,
    Month,
}

pub(crate) struct Layout {
    columns: Vec<(&'static str, Type)>,
    pub(super) partitioning: Partitioning,
}

impl Layout {
    pub(crate) fn events(time: TimeType, partitioning: Partitioning) -> Self {
        let columns = vec![
            ("id", Type::Integer),
            ("happened_at", Type::Time(time)),
            ("due_at", Type::Time(time)),
            ("user_id", Type::Integer),
            ("channel", Type::Text),
            ("amount", Type::Integer),
            ("price", Type::Float),
            ("paid", Type::Boolean),
        ];
        Self { columns, partitioning }
    }

    pub(crate) fn users() -> Self {
        Self::of(&[
            ("id", Type::Integer),
            ("tier", Type::Text),
            ("age", Type::Integer),
            ("region_id", Type::Integer),
        ])
    }

    pub(crate) fn regions() -> Self {
        Self::of(&[("id", Type::Integer), ("area", Type::Text)])
    }

    pub(crate) fn plans(time: TimeType) -> Self {
        Self::of(&[
            ("id", Type::Integer),
            ("user_id", Type::Integer),
            ("plan", Type::Text),
            ("starts", Type::Time(time)),
            ("ends", Type::Time(time)),
        ])
    }

    pub(crate) fn days() -> Self {
        Self::of(&[("day", Type::Time(TimeType::Date)), ("period", Type::Text)])
    }

    fn of(columns: &[(&'static str, Type)]) -> Self {
        Self { columns: columns.into(), partitioning: Partitioning::None }
    }

    pub(super) fn partition_by(&self) -> PartitionBy {
        match self.partitioning {
            Partitioning::None => PartitionBy::default(),
            Partitioning::Day => "day(happened_at)".parse().unwrap(),
            Partitioning::Month => "month(happened_at)".parse().unwrap(),
        }
    }

    /// The row's day or month, counted from 1970 as Iceberg does.
    pub(crate) fn partition(&self, row: &Row) -> Option<i32> {
        let time = row.get("happened_at")?.stored_time()?;
        match self.partitioning {
            Partitioning::None => None,
            Partitioning::Day => Some(epoch_days(time)),
            Partitioning::Month => Some((time.year() - 1970) * 12 + time.month0() as i32),
        }
    }

    pub(super) fn batch(&self, rows: &[Row]) -> RecordBatch {
        let column = |&(name, ty)| (name, array(ty, rows.iter().map(|row| &row[name])), true);
        RecordBatch::try_from_iter_with_nullable(self.columns.iter().map(column)).unwrap()
    }
}

fn array<'a>(ty: Type, values: impl Iterator<Item = &'a Value>) -> ArrayRef {
    let micros = |value: &Value| value.stored_time().map(|time| time.and_utc().timestamp_micros());
    match ty {
        Type::Boolean => Arc::new(BooleanArray::from_iter(values.map(|value| match value {
            Value::Boolean(value) => Some(*value),
            _ => None,
        }))),
        Type::Integer => Arc::new(Int64Array::from_iter(values.map(Value::integer))),
        Type::Float => Arc::new(Float64Array::from_iter(values.map(Value::number))),
        Type::Text => Arc::new(StringArray::from_iter(values.map(|value| match value {
            Value::Text(text) => Some(text),
            _ => None,
        }))),
        Type::Time(TimeType::Date) => {
            Arc::new(Date32Array::from_iter(values.map(|day| day.stored_time().map(epoch_days))))
        }
        Type::Time(TimeType::Timestamp) => {
            Arc::new(TimestampMicrosecondArray::from_iter(values.map(micros)))
        }
        Type::Time(TimeType::Instant) => {
            Arc::new(TimestampMicrosecondArray::from_iter(values.map(micros)).with_timezone_utc())
        }
    }
}

fn epoch_days(time: NaiveDateTime) -> i32 {
    time.and_utc().timestamp().div_euclid(86_400) as i32
}
