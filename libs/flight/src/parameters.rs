//! A prepared statement's placeholders, and the values that are bound to them.

use arrow::{
    array::{Array, ArrayRef, AsArray},
    compute::{CastOptions, cast_with_options},
    datatypes::{
        DataType, DurationMicrosecondType, Float64Type, Int64Type, IntervalMonthDayNanoType,
        IntervalUnit, TimeUnit,
    },
    error::ArrowError,
};
use arrow_flight::{FlightData, decode::FlightRecordBatchStream, error::FlightError};
use futures::{Stream, TryStreamExt, future::ready};
use noctua_api::v1::{self, value::Kind};
use tonic::Status;

use crate::Result;

/// As many as PostgreSQL allows.
const MAX_PARAMETERS: usize = u16::MAX as usize;

/// `sql` with each `?` as `$1`, `$2` and so on, and how many parameters it takes.
pub(crate) fn numbered(sql: &str) -> Result<(String, usize)> {
    let (mut out, mut marks, mut highest) = (String::new(), 0, 0);
    let mut rest = sql;
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_length(rest));
        if token == "?" {
            marks += 1;
            // The spaces keep it from joining a word beside it.
            let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
            out += if out.ends_with(is_word) { " " } else { "" };
            out += &format!("${marks}");
            out += if after.starts_with(is_word) { " " } else { "" };
        } else {
            let number = token.strip_prefix('$').and_then(|digits| digits.parse().ok());
            highest = highest.max(number.unwrap_or(0));
            out += token;
        }
        rest = after;
    }
    if marks > 0 && highest > 0 {
        return Err(Status::invalid_argument("write every parameter as `?`, or every one as `$n`"));
    }
    match marks.max(highest) {
        count @ ..=MAX_PARAMETERS => Ok((out, count)),
        _ => Err(Status::invalid_argument(format!("the limit is {MAX_PARAMETERS} parameters"))),
    }
}

/// The bytes of the quoted text, comment, word or single character that `sql` starts with.
fn token_length(sql: &str) -> usize {
    let bytes = sql.as_bytes();
    let through = |end: char| sql[1..].find(end).map_or(sql.len(), |at| at + 2);
    match bytes {
        [quote @ (b'\'' | b'"'), ..] => through(char::from(*quote)),
        [b'-', b'-', ..] => through('\n'),
        [b'e' | b'E', b'\'', ..] => {
            let mut at = 2;
            loop {
                at += match bytes[at..] {
                    [] => return at,
                    [b'\\', _, ..] | [b'\'', b'\'', ..] => 2,
                    [b'\'', ..] => return at + 1,
                    _ => 1,
                };
            }
        }
        [b'/', b'*', ..] => {
            let (mut at, mut depth) = (2, 1);
            while depth > 0 && at < bytes.len() {
                (at, depth) = match bytes[at..] {
                    [b'/', b'*', ..] => (at + 2, depth + 1),
                    [b'*', b'/', ..] => (at + 2, depth - 1),
                    _ => (at + 1, depth),
                };
            }
            at
        }
        _ => match sql.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$') {
            Some(0) => sql.ceil_char_boundary(1),
            end => end.unwrap_or(sql.len()),
        },
    }
}

/// The one row of values in `data`, or none if it has no rows.
pub(crate) async fn read(
    data: impl Stream<Item = Result<FlightData>> + Send + 'static,
) -> Result<Vec<v1::Value>> {
    // The first message may hold nothing but the statement.
    let data = data.try_filter(|data| ready(!data.data_header.is_empty())).err_into();
    let mut batches = FlightRecordBatchStream::new_from_flight_data(data);
    let unreadable = |error: FlightError| match error {
        FlightError::Tonic(status) => *status,
        other => Status::invalid_argument(format!("the parameters cannot be read: {other}")),
    };
    let (mut values, mut rows) = (Vec::new(), 0);
    while let Some(batch) = batches.try_next().await.map_err(unreadable)? {
        rows += batch.num_rows();
        if rows > 1 {
            return Err(Status::invalid_argument("bind one row of parameters at a time"));
        }
        for (column, number) in batch.columns().iter().zip(1..).filter(|(c, _)| !c.is_empty()) {
            let kind = first(column).map_err(|fault| {
                Status::invalid_argument(format!("parameter {number}: {fault}"))
            })?;
            values.push(v1::Value { kind: Some(kind) });
        }
    }
    Ok(values)
}

/// The first value of `column`.
fn first(column: &ArrayRef) -> std::result::Result<Kind, ArrowError> {
    use DataType::*;
    let exactly = CastOptions { safe: false, ..Default::default() };
    let cast = |column: &ArrayRef, to: DataType| cast_with_options(column, &to, &exactly);
    let text = |column: &ArrayRef| cast(column, Utf8).map(|c| c.as_string::<i32>().value(0).into());
    if column.logical_nulls().is_some_and(|nulls| nulls.is_null(0)) {
        return Ok(Kind::Null(0));
    }
    Ok(match column.data_type() {
        Boolean => Kind::Boolean(column.as_boolean().value(0)),
        UInt64 => Kind::Decimal(text(column)?),
        whole if whole.is_integer() => {
            Kind::Integer(cast(column, Int64)?.as_primitive::<Int64Type>().value(0))
        }
        real if real.is_floating() => {
            Kind::Real(cast(column, Float64)?.as_primitive::<Float64Type>().value(0))
        }
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => {
            Kind::Decimal(text(column)?)
        }
        Utf8 | LargeUtf8 | Utf8View => Kind::Text(text(column)?),
        Date32 | Date64 => Kind::Date(text(&cast(column, Date32)?)?),
        Time32(_) | Time64(_) => Kind::Time(text(column)?),
        Timestamp(_, None) => Kind::Timestamp(text(column)?),
        Timestamp(unit, Some(_)) => {
            Kind::Instant(text(&cast(column, Timestamp(*unit, Some("+00:00".into())))?)?)
        }
        Duration(_) => {
            let micros = cast(column, Duration(TimeUnit::Microsecond))?;
            let micros = micros.as_primitive::<DurationMicrosecondType>().value(0);
            // Whole days are calendar steps, as Python's `timedelta(days=7)` is meant.
            const DAY: i64 = 86_400_000_000;
            interval(0, micros / DAY, micros % DAY)
        }
        Interval(_) => {
            let parts = cast(column, Interval(IntervalUnit::MonthDayNano))?;
            let parts = parts.as_primitive::<IntervalMonthDayNanoType>().value(0);
            interval(parts.months, parts.days.into(), parts.nanoseconds / 1_000)
        }
        Dictionary(_, values) => first(&cast(column, (**values).clone())?)?,
        Union(..) => first(&column.as_union().value(0))?,
        other => return Err(ArrowError::InvalidArgumentError(format!("{other} cannot be bound"))),
    })
}

fn interval(months: i32, days: i64, micros: i64) -> Kind {
    let (sign, micros) = (if micros < 0 { "-" } else { "" }, micros.unsigned_abs());
    let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
    Kind::Interval(format!("P{months}M{days}DT{sign}{seconds}.{fraction:06}S"))
}
