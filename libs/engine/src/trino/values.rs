//! Trino's types and JSON values, as Arrow's.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, FixedSizeBinaryArray, IntervalMonthDayNanoArray, RecordBatch,
    StringArray,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    DataType, Field, IntervalMonthDayNano, IntervalUnit, Schema, SchemaRef, TimeUnit,
};
use arrow::error::ArrowError;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::client::{Column, Row};
use crate::Error;

pub(super) fn schema(columns: &[Column]) -> SchemaRef {
    let field = |column: &Column| Field::new(&column.name, data_type(&column.ty), true);
    Arc::new(Schema::new(Vec::from_iter(columns.iter().map(field))))
}

/// An array, a map or a row is text: its JSON.
fn data_type(ty: &str) -> DataType {
    let (name, rest) = ty.split_once(['(', ' ']).unwrap_or((ty, ""));
    let digits = || {
        let (precision, scale) = rest.strip_suffix(')')?.split_once(',')?;
        Some(DataType::Decimal128(precision.trim().parse().ok()?, scale.trim().parse().ok()?))
    };
    match name {
        "boolean" => DataType::Boolean,
        "tinyint" | "smallint" | "integer" => DataType::Int32,
        "bigint" => DataType::Int64,
        "real" => DataType::Float32,
        "double" => DataType::Float64,
        "decimal" => digits().unwrap_or(DataType::Utf8),
        "varbinary" => DataType::Binary,
        "uuid" => DataType::FixedSizeBinary(16),
        "date" => DataType::Date32,
        "time" if !rest.ends_with("zone") => DataType::Time64(TimeUnit::Microsecond),
        "timestamp" => {
            DataType::Timestamp(TimeUnit::Microsecond, rest.ends_with("zone").then(|| "UTC".into()))
        }
        "interval" | "INTERVAL" => DataType::Interval(IntervalUnit::MonthDayNano),
        _ => DataType::Utf8,
    }
}

pub(super) fn batch(rows: &[Row], schema: &SchemaRef) -> Result<RecordBatch, Error> {
    let columns = schema.fields().iter().enumerate().map(|(at, field)| {
        let texts =
            rows.iter().map(|row| text(row.get(at).ok_or_else(|| unreadable("a short row"))?));
        column(&texts.collect::<Result<_, _>>()?, field.data_type())
    });
    let batch =
        columns.collect::<Result<_, _>>().and_then(|it| RecordBatch::try_new(schema.clone(), it));
    batch.map_err(|error| Error::Query(format!("cannot read a value from Trino: {error}")))
}

/// A number keeps the digits that it was sent with, and so every bit.
fn text(value: &RawValue) -> Result<Option<Cow<'_, str>>, ArrowError> {
    Ok(match value.get() {
        "null" => None,
        json if json.starts_with('"') => {
            Some(serde_json::from_str::<String>(json).map_err(|_| unreadable(json))?.into())
        }
        json => Some(json.into()),
    })
}

fn column(texts: &StringArray, ty: &DataType) -> Result<ArrayRef, ArrowError> {
    fn each<T>(
        texts: &StringArray,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<Option<T>>, ArrowError> {
        texts
            .iter()
            .map(|text| text.map(|text| read(text).ok_or_else(|| unreadable(text))).transpose())
            .collect()
    }
    Ok(match ty {
        DataType::Binary => {
            Arc::new(BinaryArray::from_iter(each(texts, |it| BASE64_STANDARD.decode(it).ok())?))
        }
        DataType::FixedSizeBinary(size) => {
            let ids = each(texts, |it| Uuid::try_parse(it).ok())?.into_iter();
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(ids, *size)?)
        }
        DataType::Interval(_) => Arc::new(IntervalMonthDayNanoArray::from(each(texts, interval)?)),
        _ => cast_with_options(texts, ty, &CastOptions { safe: false, ..CastOptions::default() })?,
    })
}

/// `1-2` is years and months, and `3 04:05:06.789` is days and a time. A sign is of the whole.
fn interval(text: &str) -> Option<IntervalMonthDayNano> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let numbers: Option<Vec<i32>> =
        text.split(['-', ' ', ':', '.']).map(|it| it.parse().ok()).collect();
    Some(match numbers?[..] {
        [years, months] => {
            IntervalMonthDayNano::new(sign * years.checked_mul(12)?.checked_add(months)?, 0, 0)
        }
        [days, hours, minutes, seconds, millis] => {
            let millis = ((hours * 60 + minutes) * 60 + seconds) * 1000 + millis;
            IntervalMonthDayNano::new(0, sign * days, i64::from(sign * millis) * 1_000_000)
        }
        _ => return None,
    })
}

fn unreadable(what: &str) -> ArrowError {
    ArrowError::ParseError(what.to_owned())
}
