//! A query's parameter as the user writes it, after `--param`.

use noctua_api::v1::Value;
use noctua_api::v1::value::Kind;
use noctua_sql::ast::{ExprKind, Literal};
use noctua_sql::{Interval, Type, parse_expr};

/// Reads a SQL literal. Anything else is text, which takes the type that the query needs.
pub(crate) fn parse(text: &str) -> Result<Value, String> {
    let literal = || match parse_expr(text).ok()?.kind {
        // A comment after a literal is likelier to be the rest of some text.
        ExprKind::Literal(literal)
            if text.ends_with('\'') || text.chars().all(char::is_alphabetic) =>
        {
            of_literal(literal)
        }
        _ => None,
    };
    let kind = number(text).or_else(literal).unwrap_or_else(|| Kind::Text(text.to_owned()));
    Ok(Value { kind: Some(kind) })
}

/// Only as a number would be printed: `007` and `+33` are more likely codes.
fn number(text: &str) -> Option<Kind> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_number =
        is_digits(digits) && is_digits(fraction) && (digits == "0" || !digits.starts_with('0'));
    is_number.then(|| text.parse().map_or_else(|_| Kind::Decimal(text.to_owned()), Kind::Integer))
}

fn of_literal(literal: Literal) -> Option<Kind> {
    Some(match literal {
        Literal::Null => Kind::Null(0),
        Literal::Boolean(truth) => Kind::Boolean(truth),
        Literal::Text(text) => Kind::Text(text),
        Literal::Typed(Type::Date, text) => Kind::Date(text),
        Literal::Typed(Type::Time, text) => Kind::Time(text),
        Literal::Typed(Type::Timestamp, text) => Kind::Timestamp(text),
        Literal::Typed(Type::Instant, text) => Kind::Instant(text),
        Literal::Interval(Interval { months, days, micros }) => {
            let (sign, micros) = (if micros < 0 { "-" } else { "" }, micros.unsigned_abs());
            let (seconds, micros) = (micros / 1_000_000, micros % 1_000_000);
            Kind::Interval(format!("P{months}M{days}DT{sign}{seconds}.{micros:06}S"))
        }
        Literal::Number(_) | Literal::Typed(..) => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_have_their_types_and_the_rest_is_text() {
        let read = |text| parse(text).unwrap().kind.unwrap();
        assert_eq!(read("-42"), Kind::Integer(-42));
        assert_eq!(read("0.50"), Kind::Decimal("0.50".into()));
        assert_eq!(read("true"), Kind::Boolean(true));
        assert_eq!(read("'42'"), Kind::Text("42".into()));
        assert_eq!(read("DATE '2024-01-31'"), Kind::Date("2024-01-31".into()));
        assert_eq!(read("INTERVAL '-90 seconds'"), Kind::Interval("P0M0DT-90.000000S".into()));
        for text in ["", "FR", "007", "+33", "1e5", "2024-01-31", "O'Hare", "null -- x", "1 OR 1"] {
            assert_eq!(read(text), Kind::Text(text.into()));
        }
    }
}
