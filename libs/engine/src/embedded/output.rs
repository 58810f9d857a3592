//! Gives DataFusion's batches the plain types that [`Batches`] promises.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Decimal128Type, Field, Schema, SchemaRef, TimeUnit};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::SendableRecordBatchStream;
use futures::StreamExt;

use super::failure;
use super::types::strict_cast;
use crate::{Batches, Error};

pub(super) fn batches(stream: SendableRecordBatchStream) -> Batches {
    let fields: Vec<Field> = stream
        .schema()
        .fields()
        .iter()
        .map(|field| Field::new(field.name(), plain(field.data_type()), true))
        .collect();
    let schema = Arc::new(Schema::new(fields));
    let stream = AssertUnwindSafe(stream).catch_unwind().map({
        let schema = schema.clone();
        move |polled| match polled {
            Ok(batch) => batch.and_then(|batch| convert(&batch, &schema)).map_err(failure::of),
            Err(panic) => Err(Error::Internal(panic_message(&*panic).into())),
        }
    });
    Batches::new(schema, stream)
}

fn plain(ty: &DataType) -> DataType {
    use DataType::*;
    match ty {
        Null | Utf8View | LargeUtf8 => Utf8,
        BinaryView | LargeBinary => Binary,
        Int8 | Int16 | UInt8 | UInt16 => Int32,
        UInt32 | UInt64 => Int64,
        Date64 => Date32,
        Time32(_) | Time64(_) => Time64(TimeUnit::Microsecond),
        Timestamp(_, zone) => Timestamp(TimeUnit::Microsecond, zone.as_ref().map(|_| "UTC".into())),
        Dictionary(_, values) => plain(values),
        other => other.clone(),
    }
}

fn convert(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = (batch.columns().iter().zip(schema.fields()))
        .map(|(column, field)| {
            check_digits(column).and_then(|()| strict_cast(column, field.data_type()))
        })
        .collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// Arithmetic can leave a decimal more digits than its type has, and readers would drop the rest.
fn check_digits(column: &ArrayRef) -> Result<()> {
    if let Some(decimals) = column.as_primitive_opt::<Decimal128Type>() {
        decimals.validate_decimal_precision(decimals.precision()).map_err(|_| {
            exec_datafusion_err!(
                "Arithmetic overflow: a value does not fit in {}",
                column.data_type()
            )
        })?;
    }
    Ok(())
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    (panic.downcast_ref::<&str>().copied())
        .or_else(|| panic.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("it panicked")
}
