//! Arrow values in the few shapes that the formats tell apart.

use std::fmt;

use arrow::array::{Array, ArrayRef, AsArray, OffsetSizeTrait, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};

const ISO_8601: FormatOptions = FormatOptions::new()
    .with_datetime_format(Some("%Y-%m-%d"))
    .with_timestamp_tz_format(Some("%Y-%m-%dT%H:%M:%S%.f%:z"));

/// One value of an answer. It displays as JSON.
#[derive(Clone, Debug)]
pub(crate) enum Cell {
    Null,
    Boolean(bool),
    /// Every digit of a finite number, never rounded by way of a float.
    Number(String),
    /// `NaN`, `Infinity` or `-Infinity`, which JSON has no number for.
    NonFinite(&'static str),
    Text(String),
    List(Vec<Cell>),
    Struct(Vec<(String, Cell)>),
}

impl Cell {
    /// The value as plain text; none for NULL.
    pub(super) fn into_text(self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Number(text) | Self::Text(text) => Some(text),
            Self::NonFinite(text) => Some(text.to_owned()),
            Self::Boolean(_) | Self::List(_) | Self::Struct(_) => Some(self.to_string()),
        }
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self, Self::Number(_) | Self::NonFinite(_))
    }

    fn number(text: String) -> Self {
        match text.as_str() {
            "NaN" => Self::NonFinite("NaN"),
            "inf" => Self::NonFinite("Infinity"),
            "-inf" => Self::NonFinite("-Infinity"),
            // A decimal of negative scale pads even zero with zeros, which JSON forbids.
            zeros if zeros.bytes().all(|digit| digit == b'0') => Self::Number("0".to_owned()),
            _ => Self::Number(text),
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::Value::from(text);
        let comma = |position| if position == 0 { "" } else { ", " };
        match self {
            Self::Null => f.write_str("null"),
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Number(digits) => f.write_str(digits),
            Self::NonFinite(text) => write!(f, "{}", quoted(text)),
            Self::Text(text) => write!(f, "{}", quoted(text)),
            Self::List(items) => {
                f.write_str("[")?;
                for (position, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(position))?;
                }
                f.write_str("]")
            }
            Self::Struct(fields) => {
                f.write_str("{")?;
                for (position, (name, value)) in fields.iter().enumerate() {
                    write!(f, "{}{}: {value}", comma(position), quoted(name))?;
                }
                f.write_str("}")
            }
        }
    }
}

/// A batch's values, row by row.
pub(crate) fn rows(batch: &RecordBatch) -> Result<Vec<Vec<Cell>>, ArrowError> {
    transpose(batch.columns(), batch.num_rows())
}

fn transpose(columns: &[ArrayRef], length: usize) -> Result<Vec<Vec<Cell>>, ArrowError> {
    let mut rows: Vec<_> = (0..length).map(|_| Vec::with_capacity(columns.len())).collect();
    for array in columns {
        for (row, cell) in rows.iter_mut().zip(column(array)?) {
            row.push(cell);
        }
    }
    Ok(rows)
}

fn column(array: &dyn Array) -> Result<Vec<Cell>, ArrowError> {
    match array.data_type() {
        DataType::Dictionary(_, values) => column(&cast(array, values)?),
        DataType::Boolean => each(array, |row| Ok(Cell::Boolean(array.as_boolean().value(row)))),
        DataType::Interval(_) => {
            let array = cast(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
            let intervals = array.as_primitive::<IntervalMonthDayNanoType>();
            each(&array, |row| Ok(Cell::Text(duration(intervals.value(row)))))
        }
        DataType::List(_) => lists::<i32>(array),
        DataType::LargeList(_) => lists::<i64>(array),
        DataType::FixedSizeList(item, _) => column(&cast(array, &DataType::List(item.clone()))?),
        // A key may be of any type, so a map is a list of its entries.
        DataType::Map(..) => each(array, |row| column(&array.as_map().value(row)).map(Cell::List)),
        DataType::Struct(fields) => {
            let mut rows = transpose(array.as_struct().columns(), array.len())?;
            each(array, |row| {
                let names = fields.iter().map(|field| field.name().clone());
                Ok(Cell::Struct(names.zip(std::mem::take(&mut rows[row])).collect()))
            })
        }
        scalar => {
            let shape = if scalar.is_numeric() { Cell::number } else { Cell::Text };
            let formatter = ArrayFormatter::try_new(array, &ISO_8601)?;
            each(array, |row| formatter.value(row).try_to_string().map(shape))
        }
    }
}

fn lists<O: OffsetSizeTrait>(array: &dyn Array) -> Result<Vec<Cell>, ArrowError> {
    each(array, |row| column(&array.as_list::<O>().value(row)).map(Cell::List))
}

/// Calls `value` for the rows that are not NULL.
fn each(
    array: &dyn Array,
    mut value: impl FnMut(usize) -> Result<Cell, ArrowError>,
) -> Result<Vec<Cell>, ArrowError> {
    let nulls = array.logical_nulls();
    let is_null = |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
    (0..array.len()).map(|row| if is_null(row) { Ok(Cell::Null) } else { value(row) }).collect()
}

/// An ISO 8601 duration. As in PostgreSQL, each part has its own sign.
fn duration(interval: IntervalMonthDayNano) -> String {
    let part = |count, unit| if count == 0 { String::new() } else { format!("{count}{unit}") };
    let date = part(interval.months, 'M') + &part(interval.days, 'D');
    if interval.nanoseconds == 0 && !date.is_empty() {
        return format!("P{date}");
    }
    let sign = if interval.nanoseconds < 0 { "-" } else { "" };
    let nanoseconds = interval.nanoseconds.unsigned_abs();
    let fraction = format!(".{:09}", nanoseconds % 1_000_000_000);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("P{date}T{sign}{}{fraction}S", nanoseconds / 1_000_000_000)
}
