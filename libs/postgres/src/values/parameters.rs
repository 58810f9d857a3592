//! A client's parameters as the gateway's values. None of them ever becomes SQL text here.

use bytes::Buf;
use chrono::{NaiveDate, NaiveDateTime};
use noctua_api::v1::{self, value::Kind};
use noctua_sql::Interval;
use noctua_time::{Moment, Written, Zone};

use super::{Type, numeric, time};
use crate::failure::{Failure, Result, state};

/// Reads the parameter of this number and type. An instant with no offset is in `zone`.
pub(crate) fn read_parameter(
    number: usize,
    oid: u32,
    bytes: Option<&[u8]>,
    is_binary: bool,
    zone: Zone,
) -> Result<v1::Value> {
    let known = Type::with_oid(oid);
    let ty = known.unwrap_or(Type::Unknown);
    let invalid =
        |state| Failure::new(state, format!("${number} is not a valid {}", ty.about().sql));
    let kind = match bytes {
        None => Kind::Null(0),
        Some(_)
            if ty == Type::Bytea
                || is_binary && oid != 0 && known.is_none_or(|ty| ty == Type::TextArray) =>
        {
            let message =
                format!("${number} is of a type that a parameter cannot have (OID {oid})");
            return Err(
                Failure::unsupported(message).hint("give each value as a parameter of its own")
            );
        }
        Some(bytes) if is_binary && !ty.is_text() => {
            binary(ty, bytes).ok_or_else(|| invalid(state::INVALID_BINARY))?
        }
        Some(bytes) => {
            let not_text =
                |_| Failure::new(state::NOT_IN_REPERTOIRE, format!("${number} is not UTF-8"));
            let written = str::from_utf8(bytes).map_err(not_text)?;
            text(ty, written, zone).ok_or_else(|| invalid(state::INVALID_TEXT))?
        }
    };
    Ok(v1::Value { kind: Some(kind) })
}

/// A value of the type, with which to describe a statement before its parameters are known.
pub(crate) fn stand_in(oid: u32) -> v1::Value {
    let kind = match Type::with_oid(oid) {
        Some(Type::Bool) => Kind::Boolean(true),
        Some(ty) if ty.is_integer() => Kind::Integer(1),
        Some(Type::Float4 | Type::Float8) => Kind::Real(1.0),
        Some(Type::Numeric) => Kind::Decimal("1.0".into()),
        Some(Type::Date) => Kind::Date("2000-01-01".into()),
        Some(Type::Time) => Kind::Time("00:00:00".into()),
        Some(Type::Timestamp) => Kind::Timestamp("2000-01-01T00:00:00".into()),
        Some(Type::Timestamptz) => Kind::Instant("2000-01-01T00:00:00Z".into()),
        Some(Type::Interval) => Kind::Interval("P1D".into()),
        // Text may have to be read as a date or a number, which no one text can be.
        _ => Kind::Null(0),
    };
    v1::Value { kind: Some(kind) }
}

/// Reads a boolean in any of PostgreSQL's spellings.
pub(crate) fn truth(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "t" | "true" | "y" | "yes" | "on" | "1" => Some(true),
        "f" | "false" | "n" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn text(ty: Type, text: &str, zone: Zone) -> Option<Kind> {
    let trimmed = text.trim();
    Some(match ty {
        Type::Bool => Kind::Boolean(truth(text)?),
        _ if ty.is_integer() => Kind::Integer(trimmed.parse().ok()?),
        Type::Numeric if is_decimal(trimmed) => Kind::Decimal(trimmed.into()),
        Type::Float4 | Type::Float8 | Type::Numeric => Kind::Real(trimmed.parse().ok()?),
        Type::Date => Kind::Date(leading_date(trimmed)?.0.to_string()),
        Type::Time => Kind::Time(time::clock(time::read_time(trimmed)?.unsigned_abs())),
        Type::Timestamp => {
            // As in PostgreSQL, an offset is ignored.
            let offset =
                trimmed.get(10..)?.find(['+', '-', 'Z']).map_or(trimmed.len(), |at| at + 10);
            let (Written::Date(wall_clock)
            | Written::Timestamp(wall_clock)
            | Written::Instant(wall_clock)) = Written::read(trimmed[..offset].trim())?;
            Kind::Timestamp(iso(naive(wall_clock)?))
        }
        Type::Timestamptz => {
            let instant = match Written::read(trimmed)? {
                Written::Instant(instant) => instant,
                Written::Date(wall_clock) | Written::Timestamp(wall_clock) => {
                    zone.instant(wall_clock)
                }
            };
            Kind::Instant(iso(naive(instant)?) + "Z")
        }
        Type::Interval if trimmed.starts_with('P') => Kind::Interval(trimmed.into()),
        Type::Interval => Kind::Interval(time::iso_interval(time::read_interval_words(trimmed)?)),
        // JDBC gives a date no type, and writes it as `2024-03-01 +01`.
        Type::Unknown => match leading_date(text) {
            Some((date, offset)) if is_offset(offset) => Kind::Date(date.to_string()),
            _ => Kind::Text(text.into()),
        },
        _ => Kind::Text(text.into()),
    })
}

fn is_decimal(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    text.strip_prefix('-').unwrap_or(text).splitn(2, '.').all(is_digits)
}

fn leading_date(text: &str) -> Option<(NaiveDate, &str)> {
    let (date, rest) = text.split_at_checked(10)?;
    Some((date.parse().ok()?, rest)).filter(|_| rest.is_empty() || rest.starts_with([' ', 'T']))
}

fn is_offset(text: &str) -> bool {
    let digits = text.strip_prefix(" +").or(text.strip_prefix(" -"));
    let is_pair = |pair: &str| pair.len() == 2 && pair.bytes().all(|byte| byte.is_ascii_digit());
    digits.is_some_and(|digits| digits.split(':').all(is_pair))
}

fn naive(moment: Moment) -> Option<NaiveDateTime> {
    Some(chrono::DateTime::from_timestamp_micros(moment.0)?.naive_utc())
}

fn iso(time: NaiveDateTime) -> String {
    time::timestamp_text(time).replace(' ', "T")
}

fn binary(ty: Type, mut bytes: &[u8]) -> Option<Kind> {
    if ty == Type::Numeric {
        return numeric::read(bytes).map(Kind::Decimal);
    }
    (usize::try_from(ty.about().size) == Ok(bytes.len())).then_some(())?;
    Some(match ty {
        Type::Bool => Kind::Boolean(bytes.get_u8() != 0),
        Type::Int2 => Kind::Integer(bytes.get_i16().into()),
        Type::Int4 => Kind::Integer(bytes.get_i32().into()),
        Type::Oid => Kind::Integer(bytes.get_u32().into()),
        Type::Int8 => Kind::Integer(bytes.get_i64()),
        Type::Float4 => Kind::Real(bytes.get_f32().into()),
        Type::Float8 => Kind::Real(bytes.get_f64()),
        Type::Date => {
            let micros = i64::from(bytes.get_i32()).checked_mul(time::DAY)?;
            Kind::Date(time::counted(micros)?.date().to_string())
        }
        Type::Time => Kind::Time(time::clock(bytes.get_i64().try_into().ok()?)),
        Type::Timestamp => Kind::Timestamp(iso(time::counted(bytes.get_i64())?)),
        Type::Timestamptz => Kind::Instant(iso(time::counted(bytes.get_i64())?) + "Z"),
        Type::Interval => {
            let (micros, days, months) = (bytes.get_i64(), bytes.get_i32(), bytes.get_i32());
            Kind::Interval(time::iso_interval(Interval { months, days, micros }))
        }
        Type::Uuid => Kind::Text(uuid::Uuid::from_u128(bytes.get_u128()).to_string()),
        _ => return None,
    })
}
