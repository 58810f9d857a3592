//! Gives literals their types, and one spelling that every engine reads.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use noctua_sql::{
    Error, Type,
    ast::{Expr, ExprKind, Literal},
};

use super::Ty;
use crate::Result;

const MAX_PRECISION: usize = 38;

pub(super) fn bind(literal: &mut Literal) -> Result<Ty> {
    Ok(Some(match literal {
        Literal::Null => return Ok(None),
        Literal::Boolean(_) => Type::Boolean,
        Literal::Text(_) => Type::Text,
        Literal::Interval(_) => Type::Interval,
        Literal::Number(digits) if digits.parse::<i64>().is_ok() => Type::BigInt,
        // As in PostgreSQL, 0.06 + 0.01 is exactly 0.07.
        Literal::Number(digits) => {
            let Some(ty) = decimal_type(digits) else { return Ok(Some(Type::Double)) };
            *literal = Literal::Typed(ty, std::mem::take(digits));
            ty
        }
        Literal::Typed(ty, text) => {
            // An offset is never dropped: it makes the literal an instant.
            if *ty == Type::Timestamp && instant(text).is_some() {
                *ty = Type::Instant;
            }
            *text = respell(text, *ty).ok_or_else(|| misspelt(text, *ty))?;
            *ty
        }
    }))
}

/// The value of type `ty` that `text` spells.
pub(super) fn read(text: &str, ty: Type) -> Result<Expr> {
    let literal = match ty {
        Type::Boolean => match text.trim().to_lowercase().as_str() {
            "true" | "t" | "yes" | "on" | "1" => Some(Literal::Boolean(true)),
            "false" | "f" | "no" | "off" | "0" => Some(Literal::Boolean(false)),
            _ => None,
        },
        Type::Interval => Some(Literal::Interval(text.parse()?)),
        Type::Text | Type::Binary | Type::Other => Some(Literal::Text(text.to_owned())),
        _ if ty.is_numeric() => return number(text.trim(), ty).ok_or_else(|| misspelt(text, ty)),
        _ => respell(text, ty).map(|text| Literal::Typed(ty, text)),
    };
    literal.map(Expr::literal).ok_or_else(|| misspelt(text, ty))
}

fn number(text: &str, ty: Type) -> Option<Expr> {
    let value: f64 = text.parse().ok()?;
    let digits = text.trim_start_matches(['-', '+']);
    let literal = match ty {
        Type::Real | Type::Double => {
            return Some(Expr::literal(Literal::Text(text.into())).cast(ty));
        }
        Type::Decimal { .. } => Literal::Typed(decimal_type(digits)?, digits.to_owned()),
        _ => Literal::Number(digits.parse::<i64>().ok()?.to_string()),
    };
    let magnitude = Expr::literal(literal);
    Some(if value < 0.0 { magnitude.wrap(ExprKind::Negate) } else { magnitude })
}

fn decimal_type(digits: &str) -> Option<Type> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let precision = (whole.trim_start_matches('0').len() + fraction.len()).max(1);
    let plain = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    (plain && precision <= MAX_PRECISION)
        .then_some(Type::Decimal { precision: precision as u8, scale: fraction.len() as u8 })
}

/// A date or time in ISO 8601. An instant is given in UTC.
fn respell(text: &str, ty: Type) -> Option<String> {
    let text = text.trim();
    if ty == Type::Time {
        let formats = ["%H:%M:%S%.f", "%H:%M"];
        return Some(
            formats.iter().find_map(|f| NaiveTime::parse_from_str(text, f).ok())?.to_string(),
        );
    }
    let time = instant(text).or_else(|| local(text))?;
    match ty {
        // Dropping a time of day would move the bound of a range without a word.
        Type::Date => (time.time() == NaiveTime::MIN).then(|| time.date().to_string()),
        Type::Instant => Some(format!("{time}Z")),
        _ => Some(time.to_string()),
    }
}

fn local(text: &str) -> Option<NaiveDateTime> {
    let text = iso(text)?;
    let parse = |format| NaiveDateTime::parse_from_str(&text, format).ok();
    let midnight = || NaiveDate::parse_from_str(&text, "%F").ok().map(NaiveDateTime::from);
    parse("%F %T%.f").or_else(|| parse("%F %R")).or_else(midnight)
}

fn instant(text: &str) -> Option<NaiveDateTime> {
    let text = iso(text)?.replace("UTC", "Z");
    let parse = |format| DateTime::parse_from_str(&text, format).ok();
    Some(parse("%F %T%.f %#z").or_else(|| parse("%F %R %#z"))?.naive_utc())
}

/// `text` with a space before its time, if it starts with a whole year. chrono would read
/// `01-02-03` as a date in the year 1.
fn iso(text: &str) -> Option<String> {
    let text = text.trim().to_uppercase();
    let (year, _) = text.split_once('-')?;
    let at_time = text.find('T').filter(|&at| text[..at].ends_with(|c: char| c.is_ascii_digit()));
    (year.len() == 4)
        .then(|| if at_time.is_some() { text.replacen('T', " ", 1) } else { text.clone() })
}

fn misspelt(text: &str, ty: Type) -> Error {
    let error = Error::invalid(format!("'{text}' is not a valid {ty}"));
    match ty {
        Type::Date => {
            error.help("write a date as '2024-01-31', and a time as TIMESTAMP '2024-01-31 14:30'")
        }
        Type::Timestamp | Type::Instant => error.help("write it as '2024-01-31 14:30:00'"),
        Type::Time => error.help("write it as '14:30:00'"),
        _ => error,
    }
}
