//! Batches as plain typed rows.

use std::mem;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{
    Float32Type, Float64Type, Int32Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use noctua_api::v1::query_response::Part;
use noctua_api::v1::value::Kind;
use noctua_api::{Error, v1};
use noctua_sql::Type;
use prost::Message;

use super::shape::sql_type;
use super::{PART_BYTES, row_too_large, unsendable};

/// The most that a row's tag and length add to it.
const ROW_OVERHEAD: usize = 5;

/// The batch's rows, in as few messages as hold them.
pub(super) fn parts(batch: &RecordBatch) -> Result<Vec<Part>, Error> {
    let mut rows = vec![v1::Row::default(); batch.num_rows()];
    for column in batch.columns() {
        append(column, &mut rows).map_err(unsendable)?;
    }
    let mut parts = Vec::new();
    let (mut part, mut part_bytes) = (v1::Rows::default(), 0);
    for row in rows {
        let bytes = row.encoded_len() + ROW_OVERHEAD;
        if bytes > PART_BYTES {
            return Err(row_too_large(bytes));
        } else if part_bytes + bytes > PART_BYTES {
            parts.push(Part::Rows(mem::take(&mut part)));
            part_bytes = 0;
        }
        part.rows.push(row);
        part_bytes += bytes;
    }
    parts.extend((!part.rows.is_empty()).then_some(Part::Rows(part)));
    Ok(parts)
}

/// Adds one value to each row.
fn append(column: &ArrayRef, rows: &mut [v1::Row]) -> Result<(), ArrowError> {
    let ty = sql_type(column.data_type());
    let options = FormatOptions::new().with_null("NULL");
    let formatter = ArrayFormatter::try_new(column, &options)?;
    for (i, row) in rows.iter_mut().enumerate() {
        let text = || formatter.value(i).try_to_string();
        let kind = match ty {
            _ if column.is_null(i) => Kind::Null(0),
            Type::Boolean => Kind::Boolean(column.as_boolean().value(i)),
            Type::Integer => Kind::Integer(column.as_primitive::<Int32Type>().value(i).into()),
            Type::BigInt => Kind::Integer(column.as_primitive::<Int64Type>().value(i)),
            Type::Real => Kind::Real(column.as_primitive::<Float32Type>().value(i).into()),
            Type::Double => Kind::Real(column.as_primitive::<Float64Type>().value(i)),
            Type::Decimal { .. } => Kind::Decimal(text()?),
            Type::Text => Kind::Text(column.as_string::<i32>().value(i).into()),
            Type::Binary => Kind::Binary(column.as_binary::<i32>().value(i).into()),
            Type::Date => Kind::Date(text()?),
            Type::Time => Kind::Time(text()?),
            Type::Timestamp => Kind::Timestamp(text()?),
            Type::Instant => Kind::Instant(text()?),
            Type::Interval => {
                Kind::Interval(iso_8601(column.as_primitive::<IntervalMonthDayNanoType>().value(i)))
            }
            Type::Other => Kind::Other(text()?),
        };
        row.values.push(v1::Value { kind: Some(kind) });
    }
    Ok(())
}

/// Each part keeps its own sign, as in PostgreSQL.
fn iso_8601(IntervalMonthDayNano { months, days, nanoseconds }: IntervalMonthDayNano) -> String {
    let part = |n: i32, unit| if n == 0 { String::new() } else { format!("{n}{unit}") };
    let calendar = part(months, 'M') + &part(days, 'D');
    if nanoseconds == 0 && !calendar.is_empty() {
        return format!("P{calendar}");
    }
    let (sign, nanoseconds) = (if nanoseconds < 0 { "-" } else { "" }, nanoseconds.unsigned_abs());
    let fraction = format!(".{:09}", nanoseconds % 1_000_000_000);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("P{calendar}T{sign}{}{fraction}S", nanoseconds / 1_000_000_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_iso_8601() {
        let check = |months, days, nanoseconds, expected: &str| {
            assert_eq!(iso_8601(IntervalMonthDayNano { months, days, nanoseconds }), expected);
        };
        check(0, 0, 0, "PT0S");
        check(14, -2, 0, "P14M-2D");
        check(1, 2, 3_500_000_000, "P1M2DT3.5S");
        check(0, 0, -1, "PT-0.000000001S");
        check(0, 1, 100_000_000_000, "P1DT100S");
    }
}
