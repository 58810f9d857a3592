//! Gives literals their types, and one spelling that every engine reads.

use chrono::NaiveTime;
use noctua_sql::{
    Error, Type,
    ast::{Expr, ExprKind, Literal},
};

use noctua_time::{Axis, Written, Zone};

use super::Ty;
use crate::Result;

const MAX_PRECISION: usize = 38;

pub(super) fn bind(literal: &mut Literal, zone: Zone) -> Result<Ty> {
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
        Literal::Typed(ty @ Type::Decimal { .. }, _) => *ty,
        Literal::Typed(ty, text) => {
            // An offset is never dropped: it makes the literal an instant.
            if *ty == Type::Timestamp && matches!(Written::read(text), Some(Written::Instant(_))) {
                *ty = Type::Instant;
            }
            *text = respell(text, *ty, zone).ok_or_else(|| misspelt(text, *ty))?;
            *ty
        }
    }))
}

/// The value of type `ty` that `text` spells.
pub(super) fn read(text: &str, ty: Type, zone: Zone) -> Result<Expr> {
    let literal = match ty {
        Type::Boolean => match text.trim().to_lowercase().as_str() {
            "true" | "t" | "yes" | "on" | "1" => Some(Literal::Boolean(true)),
            "false" | "f" | "no" | "off" | "0" => Some(Literal::Boolean(false)),
            _ => None,
        },
        Type::Interval => Some(Literal::Interval(text.parse()?)),
        Type::Text | Type::Binary | Type::Other => Some(Literal::Text(text.to_owned())),
        _ if ty.is_numeric() => return number(text.trim(), ty).ok_or_else(|| misspelt(text, ty)),
        _ => respell(text, ty, zone).map(|text| Literal::Typed(ty, text)),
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
fn respell(text: &str, ty: Type, zone: Zone) -> Option<String> {
    let text = text.trim();
    if ty == Type::Time {
        let formats = ["%H:%M:%S%.f", "%H:%M"];
        return Some(
            formats.iter().find_map(|f| NaiveTime::parse_from_str(text, f).ok())?.to_string(),
        );
    }
    // Dropping a time of day would move the bound of a range without a word.
    let time = Axis { ty, zone }.typed(Written::read(text)?, ty)?;
    Some(time.to_string().replace('T', " "))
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
