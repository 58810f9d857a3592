//! The names and types that a client sees, whatever the engine used.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    DataType, DurationMicrosecondType, Field, IntervalMonthDayNano, IntervalMonthDayNanoType,
    IntervalUnit, Schema, SchemaRef, TimeUnit,
};
use arrow::error::ArrowError;
use noctua_api::Error;
use noctua_sql::{Column, Type};

use super::unsendable;

/// The schema of an answer.
pub(super) struct Shape(SchemaRef);

impl Shape {
    /// Puts the query's names on the engine's columns, by position.
    pub(super) fn new(names: Vec<String>, engine: &Schema) -> Result<Self, Error> {
        let (named, given) = (names.len(), engine.fields().len());
        if named != given {
            return Err(Error::internal(format!("{named} columns were bound, and {given} came")));
        }
        let fields = names.into_iter().zip(engine.fields());
        let fields = fields.map(|(name, field)| Field::new(name, plain(field.data_type()), true));
        Ok(Self(Arc::new(Schema::new(fields.collect::<Vec<_>>()))))
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = Column> {
        let fields = self.0.fields().iter();
        fields.map(|field| Column { name: field.name().clone(), ty: sql_type(field.data_type()) })
    }

    pub(super) fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch, Error> {
        let columns: Result<_, _> = batch.columns().iter().map(to_plain).collect();
        RecordBatch::try_new(Arc::clone(&self.0), columns.map_err(unsendable)?)
            .map_err(Error::internal)
    }

    pub(super) fn empty_batch(&self) -> RecordBatch {
        RecordBatch::new_empty(Arc::clone(&self.0))
    }
}

/// The API has one layout for bytes and one for intervals, where an engine has several.
fn plain(data_type: &DataType) -> DataType {
    match data_type {
        DataType::FixedSizeBinary(_) => DataType::Binary,
        DataType::Duration(_) | DataType::Interval(_) => {
            DataType::Interval(IntervalUnit::MonthDayNano)
        }
        other => other.clone(),
    }
}

fn to_plain(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    // By default a value that does not fit would become NULL.
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let cast = |to| cast_with_options(array, &to, &strict);
    let DataType::Duration(_) = array.data_type() else { return cast(plain(array.data_type())) };

    // Arrow's own cast makes it all nanoseconds, which overflow at 292 years. This counts whole
    // days apart, as PostgreSQL does, and any number of microseconds fits.
    const DAY: i64 = 86_400_000_000;
    let interval =
        |micros: i64| IntervalMonthDayNano::new(0, (micros / DAY) as i32, micros % DAY * 1_000);
    let micros = cast(DataType::Duration(TimeUnit::Microsecond))?;
    let micros = micros.as_primitive::<DurationMicrosecondType>();
    Ok(Arc::new(micros.unary::<_, IntervalMonthDayNanoType>(interval)))
}

/// The SQL type of a [`plain`] layout.
pub(super) fn sql_type(data_type: &DataType) -> Type {
    use DataType::*;
    match *data_type {
        Boolean => Type::Boolean,
        Int32 => Type::Integer,
        Int64 => Type::BigInt,
        Float32 => Type::Real,
        Float64 => Type::Double,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => match u8::try_from(scale) {
            Ok(scale) => Type::Decimal { precision, scale },
            Err(_) => Type::Decimal {
                precision: precision.saturating_add(scale.unsigned_abs()),
                scale: 0,
            },
        },
        Utf8 => Type::Text,
        Binary => Type::Binary,
        Date32 => Type::Date,
        Time32(_) | Time64(_) => Type::Time,
        Timestamp(_, None) => Type::Timestamp,
        Timestamp(_, Some(_)) => Type::Instant,
        Interval(_) => Type::Interval,
        _ => Type::Other,
    }
}
