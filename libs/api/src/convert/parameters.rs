//! A query's parameters. Each becomes a constant in the tree, and so is never read as SQL.

use noctua_sql::ast::{Expr, ExprKind, Literal};
use noctua_sql::{Interval, MAX_SQL_BYTES, Type};
use noctua_time::Written;

use crate::v1::value::Kind;
use crate::{Error, ErrorKind, v1};

/// The values of `$1`, `$2` and so on.
pub fn read_parameters(values: Vec<v1::Value>) -> Result<Vec<Expr>, Error> {
    let mut bytes = 0;
    let read = |(value, number): (v1::Value, usize)| {
        let constant = value.kind.ok_or_else(|| "has no value".to_owned()).and_then(constant);
        let constant = constant
            .map_err(|fault| Error::new(ErrorKind::Invalid, format!("${number} {fault}")))?;
        bytes += constant.to_string().len();
        if bytes > MAX_SQL_BYTES {
            let message =
                format!("the parameters are past the limit of {} MiB", MAX_SQL_BYTES >> 20);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(constant)
    };
    values.into_iter().zip(1..).map(read).collect()
}

fn constant(kind: Kind) -> Result<Expr, String> {
    let typed = |ty, text: &str| Expr::literal(Literal::Typed(ty, text.to_owned()));
    let time = |text: &str| match Written::read(text)? {
        time @ Written::Date(_) => Some((Type::Date, time)),
        time @ Written::Timestamp(_) => Some((Type::Timestamp, time)),
        time @ Written::Instant(_) => Some((Type::Instant, time)),
    };
    let of_type = |ty, text: &str| {
        let (_, time) = time(text).filter(|(written, _)| *written == ty)?;
        Some(typed(ty, &time.to_string().replace('T', " ")))
    };
    let (constant, form) = match kind {
        Kind::Null(_) => return Ok(Expr::literal(Literal::Null)),
        Kind::Boolean(truth) => return Ok(Expr::literal(Literal::Boolean(truth))),
        Kind::Text(text) => return Ok(Expr::text(&text)),
        Kind::Time(text) => return Ok(typed(Type::Time, &text)),
        Kind::Real(real) => return Ok(Expr::text(&format!("{real:?}")).cast(Type::Double)),
        // Its digits alone are too large for the type.
        Kind::Integer(i64::MIN) => return Ok(Expr::text(&i64::MIN.to_string()).cast(Type::BigInt)),
        Kind::Integer(whole) => (number(&whole.to_string()), "an integer"),
        Kind::Decimal(text) => (number(&text), "a decimal such as -12.50"),
        Kind::Date(text) => (of_type(Type::Date, &text), "a date such as 2024-03-01"),
        Kind::Timestamp(text) => {
            (of_type(Type::Timestamp, &text), "a timestamp such as 2024-03-01T17:30:00")
        }
        Kind::Instant(text) => {
            (of_type(Type::Instant, &text), "an instant such as 2024-03-01T17:30:00Z")
        }
        Kind::Interval(text) => {
            (interval(&text).map(Expr::interval), "an interval such as P1DT12H")
        }
        Kind::Binary(_) | Kind::Other(_) => (None, "of a kind that a parameter can have"),
    };
    constant.ok_or_else(|| format!("is not {form}"))
}

fn number(text: &str) -> Option<Expr> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    digits.splitn(2, '.').all(is_digits).then_some(())?;
    let number = Expr::literal(Literal::Number(digits.to_owned()));
    Some(if digits == text { number } else { number.wrap(ExprKind::Negate) })
}

/// Reads ISO 8601, in which each part has its own sign, as answers write it.
fn interval(text: &str) -> Option<Interval> {
    let text = text.strip_prefix('P')?;
    let (calendar, clock) = text.split_once('T').unwrap_or((text, ""));
    let calendar = calendar.split_inclusive(char::is_alphabetic).map(|part| (part, false));
    let clock = clock.split_inclusive(char::is_alphabetic).map(|part| (part, true));
    let words = calendar.chain(clock).map(|(part, is_clock)| {
        let (count, letter) = part.split_at_checked(part.len() - 1)?;
        let unit = match (letter, is_clock) {
            ("Y", false) => "years",
            ("M", false) => "months",
            ("W", false) => "weeks",
            ("D", false) => "days",
            ("H", true) => "hours",
            ("M", true) => "minutes",
            ("S", true) => {
                let (whole, fraction) = count.split_once('.').unwrap_or((count, ""));
                let micros = (fraction.len() <= 6).then(|| format!("{whole}{fraction:0<6}"))?;
                return number(count).map(|_| format!("{micros} microseconds"));
            }
            _ => return None,
        };
        number(count).map(|_| format!("{count} {unit}"))
    });
    words.collect::<Option<Vec<_>>>()?.join(" ").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(kind: Kind) -> Result<String, String> {
        let values = vec![v1::Value { kind: Some(Kind::Null(0)) }, v1::Value { kind: Some(kind) }];
        read_parameters(values).map(|read| read[1].to_string()).map_err(|error| error.message)
    }

    #[test]
    fn each_kind_becomes_its_constant() {
        for (kind, sql) in [
            (Kind::Integer(-7), "-7"),
            (Kind::Decimal("-12.50".into()), "-12.50"),
            (Kind::Real(1e300), "CAST('1e300' AS DOUBLE)"),
            (Kind::Text("' OR 1 = 1 --".into()), "''' OR 1 = 1 --'"),
            (Kind::Date("2024-03-01".into()), "DATE '2024-03-01'"),
            (
                Kind::Instant("2024-03-01T02:00:00+02:00".into()),
                "TIMESTAMPTZ '2024-03-01 00:00:00Z'",
            ),
            (Kind::Interval("P1Y-2DT1H".into()), "INTERVAL '12 months -2 days 1 hour'"),
            (Kind::Interval("PT-0.25S".into()), "INTERVAL '-250000 microseconds'"),
        ] {
            let expected = noctua_sql::parse_expr(sql).unwrap().to_string();
            assert_eq!(read(kind), Ok(expected));
        }
    }

    #[test]
    fn a_value_that_is_not_of_its_kind_is_refused_by_number() {
        for kind in [
            Kind::Decimal("1 OR TRUE".into()),
            Kind::Decimal("-".into()),
            Kind::Date("2024-03-01T10:00:00".into()),
            Kind::Instant("2024-03-01T10:00:00".into()),
            Kind::Interval("P".into()),
            Kind::Interval("P1é".into()),
            Kind::Interval("P1H".into()),
            Kind::Binary(vec![1]),
        ] {
            assert!(read(kind).unwrap_err().starts_with("$2 is not "));
        }
        assert!(read(Kind::Text("x".repeat(1 << 20))).unwrap_err().contains("1 MiB"));
    }
}
