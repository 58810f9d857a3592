//! The names and types that a client sees, whatever the engine used.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, IntervalUnit, Schema, SchemaRef};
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
        // By default a value that does not fit would become NULL.
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let columns = batch.columns().iter().zip(self.0.fields());
        let columns: Result<Vec<ArrayRef>, _> =
            columns.map(|(array, to)| cast_with_options(array, to.data_type(), &strict)).collect();
        RecordBatch::try_new(Arc::clone(&self.0), columns.map_err(unsendable)?)
            .map_err(Error::internal)
    }

    pub(super) fn empty_batch(&self) -> RecordBatch {
        RecordBatch::new_empty(Arc::clone(&self.0))
    }
}

/// The usual layout of a type: every Arrow library reads it, and a slice of it is small.
fn plain(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Int8 | Int16 | UInt8 | UInt16 => Int32,
        UInt32 | UInt64 => Int64,
        Float16 => Float32,
        Null | Utf8View | LargeUtf8 => Utf8,
        BinaryView | LargeBinary | FixedSizeBinary(_) => Binary,
        Date64 => Date32,
        Duration(_) | Interval(_) => Interval(IntervalUnit::MonthDayNano),
        Dictionary(_, values) => plain(values),
        RunEndEncoded(_, values) => plain(values.data_type()),
        other => other.clone(),
    }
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
