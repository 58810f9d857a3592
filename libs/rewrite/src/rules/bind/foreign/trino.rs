//! Trino's forms. One that needs a value several times binds it with `transform(ARRAY[value], ...)[1]`.

use noctua_sql::{
    AggregateFunction, DatePart, Error, Interval, ScalarFunction, Type,
    ast::{Aggregate, BinaryOp, Expr, ExprKind, Literal},
};

use super::{Form, is_float};
use crate::{Result, rules::bind::Ty};

/// The microseconds within the second of `{0}`. Trino's functions stop at milliseconds.
macro_rules! fraction {
    () => {
        "CAST(substr(CAST(CAST({0} AS TIMESTAMP(6)) AS VARCHAR), -6) AS BIGINT)"
    };
}

/// The microseconds from 1970 to `{0}`.
macro_rules! micros {
    () => {
        concat!(
            "(date_diff('second', TIMESTAMP '1970-01-01 00:00:00', ",
            "date_trunc('second', CAST({0} AS TIMESTAMP(6)))) * 1000000 + ",
            fraction!(),
            ")"
        )
    };
}

/// `{0}` moved by `{1}` microseconds, as a value of `$type`.
macro_rules! nudged {
    ($type:literal) => {
        concat!(
            "CAST(from_unixtime_nanos(CAST(",
            micros!(),
            " + {1} AS DECIMAL(30)) * 1000) AS ",
            $type,
            ")"
        )
    };
}

/// The instant at which the clocks of zone `{0}` show `{1}`. `_at` has the instants by the offsets
/// of the day before and the day after, and `_shown` what the clocks show at each.
macro_rules! instant {
    ($pick:literal) => {
        concat!(
            "transform(ARRAY[CAST({1} AS TIMESTAMP(6))], _wall -> transform(ARRAY[transform(",
            "ARRAY[_wall - INTERVAL '1' DAY, _wall + INTERVAL '1' DAY], _near -> date_add('second', ",
            "date_diff('second', CAST(at_timezone(with_timezone(_near, 'UTC'), {0}) AS TIMESTAMP(6)), _near), ",
            "with_timezone(_wall, 'UTC')))], _at -> transform(ARRAY[transform(_at, ",
            "_it -> CAST(at_timezone(_it, {0}) AS TIMESTAMP(6)))], _shown -> ",
            $pick,
            ")[1])[1])[1]"
        )
    };
}

/// The array of `$value` for each `_i` from 0 to `$last`. One `sequence` has 10,000 values at most.
macro_rules! series {
    ($last:literal, $value:literal) => {
        concat!(
            "transform(transform(ARRAY[IF({0} = {1} OR ({2} > 0) = ({1} > {0}), ",
            $last,
            ")], _n -> CASE WHEN _n >= 1000000 THEN fail('more than 1000000 time buckets or other ",
            "values would be generated, which is the limit') WHEN _n >= 0 THEN flatten(transform(",
            "sequence(0, _n / 1000), _k -> sequence(_k * 1000, least(_n, _k * 1000 + 999)))) END)[1], _i -> ",
            $value,
            ")"
        )
    };
}

/// The percentile `{1}` of `$values`, which are `_all` once sorted. Trino's own is approximate.
macro_rules! percentile {
    ($values:literal, $pick:expr) => {
        concat!(
            "transform(ARRAY[array_sort(filter(",
            $values,
            ", _v -> _v IS NOT NULL))], _all -> IF(cardinality(_all) > 0, ",
            $pick,
            "))[1]"
        )
    };
}

macro_rules! interpolated {
    () => {
        "transform(ARRAY[{1} * (cardinality(_all) - 1) + 1], _at -> _all[CAST(floor(_at) AS BIGINT)] + \
         (_at - floor(_at)) * (_all[CAST(ceil(_at) AS BIGINT)] - _all[CAST(floor(_at) AS BIGINT)]))[1]"
    };
}

pub(super) fn form(expr: &mut Expr, operands: &[Ty], joins: bool) -> Result<Form> {
    Ok(match &mut expr.kind {
        ExprKind::Cast { to, lenient, .. } => cast(operands[0], *to, *lenient),
        ExprKind::Extract(part, _) => Some(extract(*part, operands[0])),
        ExprKind::Aggregate(aggregate) => aggregated(aggregate),
        ExprKind::Call(ScalarFunction::GenerateSeries, args) => Some(series(args)?),
        ExprKind::Call(function, _) => call(*function, operands),
        ExprKind::Binary { op: BinaryOp::NotDistinctFrom, .. } if joins => same_key(operands),
        ExprKind::Binary { op: op @ (BinaryOp::Add | BinaryOp::Subtract), right, .. } => {
            match right.kind {
                ExprKind::Literal(Literal::Interval(by)) if by.micros % 1000 != 0 => {
                    **right = whole(if *op == BinaryOp::Add { by } else { by.reversed() }.micros);
                    Some(match operands[0] {
                        Some(Type::Instant) => nudged!("TIMESTAMP(6) WITH TIME ZONE"),
                        _ => nudged!("TIMESTAMP(6)"),
                    })
                }
                _ => None,
            }
        }
        _ => None,
    })
}

fn whole(number: i64) -> Expr {
    Expr::literal(Literal::Typed(Type::BigInt, number.to_string()))
}

fn cast(from: Ty, to: Type, lenient: bool) -> Form {
    Some(match (from?, to, lenient) {
        (Type::Date, Type::Integer, _) => "date_diff('day', DATE '1970-01-01', {0})",
        (Type::Integer | Type::BigInt, Type::Date, _) => "date_add('day', {0}, DATE '1970-01-01')",
        (Type::Text, Type::Date, false) => {
            r"CAST(regexp_replace({0}, '(\d)[T ]\d.*', '$1') AS DATE)"
        }
        (Type::Text, Type::Date, true) => {
            r"TRY_CAST(regexp_replace({0}, '(\d)[T ]\d.*', '$1') AS DATE)"
        }
        (Type::Text, Type::Timestamp, false) => "CAST(replace({0}, 'T', ' ') AS TIMESTAMP(6))",
        (Type::Text, Type::Timestamp, true) => "TRY_CAST(replace({0}, 'T', ' ') AS TIMESTAMP(6))",
        (Type::Text, Type::Instant, false) => {
            r"at_timezone(CAST(regexp_replace({0}, '(\d)T', '$1 ') AS TIMESTAMP(6) WITH TIME ZONE), 'UTC')"
        }
        (Type::Text, Type::Instant, true) => {
            r"at_timezone(TRY_CAST(regexp_replace({0}, '(\d)T', '$1 ') AS TIMESTAMP(6) WITH TIME ZONE), 'UTC')"
        }
        (Type::Timestamp | Type::Instant, Type::Text, _) => {
            r"regexp_replace(to_iso8601({0}), '(\.000)?000(Z?)$', '$2')"
        }
        (Type::Real | Type::Double, Type::Text, _) => "NULLIF(format('%s', {0}), 'null')",
        _ => return None,
    })
}

fn extract(part: DatePart, from: Ty) -> &'static str {
    match part {
        DatePart::Year => "year({0})",
        DatePart::Quarter => "quarter({0})",
        DatePart::Month => "month({0})",
        DatePart::Week => "week({0})",
        DatePart::Day => "day({0})",
        DatePart::DayOfYear => "day_of_year({0})",
        DatePart::DayOfWeek => "(day_of_week({0}) % 7)",
        DatePart::IsoDayOfWeek => "day_of_week({0})",
        DatePart::Hour => "hour({0})",
        DatePart::Minute => "minute({0})",
        DatePart::Second => "second({0})",
        DatePart::Microsecond if from == Some(Type::Time) => {
            "CAST(CAST(substr(CAST({0} AS VARCHAR), 7) AS DECIMAL(8, 6)) * 1000000 AS BIGINT)"
        }
        DatePart::Microsecond => concat!("(second({0}) * 1000000 + ", fraction!(), ")"),
        DatePart::Epoch if from == Some(Type::Interval) => "(to_milliseconds({0}) / 1e3)",
        DatePart::Epoch => concat!("(", micros!(), " / 1e6)"),
    }
}

fn aggregated(aggregate: &Aggregate) -> Form {
    use AggregateFunction::*;
    Some(match (aggregate.function, aggregate.distinct) {
        (PercentileCont, false) => percentile!("array_agg({0})", interpolated!()),
        (PercentileCont, true) => percentile!("array_agg(DISTINCT {0})", interpolated!()),
        (PercentileDisc, false) => percentile!(
            "array_agg({0})",
            "_all[CAST(greatest(ceil({1} * cardinality(_all)), 1) AS BIGINT)]"
        ),
        (PercentileDisc, true) => percentile!(
            "array_agg(DISTINCT {0})",
            "_all[CAST(greatest(ceil({1} * cardinality(_all)), 1) AS BIGINT)]"
        ),
        // The count, the mean and the sum of squared distances, which subtracts no large numbers.
        (VarPooled, _) => {
            "reduce(array_agg(ARRAY[{0}, {1}, {2}]) FILTER (WHERE {0} > 0 AND {1} + {2} IS NOT NULL), \
             ARRAY[0e0, 0e0, 0e0], (_s, _g) -> ARRAY[_s[1] + _g[1], \
             _s[2] + (_g[2] - _s[2]) * (_g[1] / (_s[1] + _g[1])), \
             _s[3] + _g[3] * _g[1] + _s[1] * _g[1] / (_s[1] + _g[1]) * power(_g[2] - _s[2], 2)], \
             _s -> _s[3] / _s[1])"
        }
        _ => return None,
    })
}

/// Leaves the step as a number: of months, of seconds, or just a number.
fn series(args: &mut Vec<Expr>) -> Result<&'static str> {
    let step = args.drain(2..).next().unwrap_or_else(|| whole(1));
    let (step, form) = match step.kind {
        ExprKind::Literal(Literal::Interval(Interval { months: 0, days, micros }))
            if micros % 1_000_000 == 0 =>
        {
            let form =
                series!("date_diff('second', {0}, {1}) / {2}", "date_add('second', _i * {2}, {0})");
            (whole(i64::from(days) * 86_400 + micros / 1_000_000), form)
        }
        ExprKind::Literal(Literal::Interval(Interval { months, days: 0, micros: 0 })) => {
            let form =
                series!("date_diff('month', {0}, {1}) / {2}", "date_add('month', _i * {2}, {0})");
            (whole(months.into()), form)
        }
        ExprKind::Literal(Literal::Interval(_)) => {
            return Err(Error::unsupported("a series by part of a second"));
        }
        _ => (step, series!("({1} - {0}) / {2}", "{0} + _i * {2}")),
    };
    args.push(step);
    Ok(form)
}

fn call(function: ScalarFunction, operands: &[Ty]) -> Form {
    use ScalarFunction::*;
    Some(match (function, operands) {
        (Timezone, [_, Some(Type::Instant)]) => "CAST(at_timezone({1}, {0}) AS TIMESTAMP(6))",
        (Timezone, [_, Some(Type::Date)]) => {
            instant!("IF(_shown[1] <> _wall AND _shown[2] = _wall, _at[2], _at[1])")
        }
        (Timezone, _) => instant!("IF(_shown[2] = _wall, _at[2], _at[1])"),
        (ToTimestamp, _) => "from_unixtime_nanos(CAST(round({0} * 1e6) AS DECIMAL(30)) * 1000)",
        (MakeDate, _) => {
            "CAST(CAST({0} AS VARCHAR) || '-' || CAST({1} AS VARCHAR) || '-' || CAST({2} AS VARCHAR) AS DATE)"
        }
        (Trunc, [value]) if is_float(*value) => "truncate({0})",
        (Btrim, _) => "ltrim(rtrim({0}, {1}), {1})",
        (Initcap, _) => {
            r"regexp_replace(lower({0}), '([[:alnum:]])([[:alnum:]]*)', _m -> upper(_m[1]) || _m[2])"
        }
        (Repeat, _) => {
            "IF({0} IS NOT NULL, array_join(repeat({0}, CAST(greatest({1}, 0) AS INTEGER)), ''))"
        }
        (EndsWith, _) => "starts_with(reverse({0}), reverse({1}))",
        (SplitPart, _) => {
            "IF({0} || {1} IS NOT NULL AND {2} IS NOT NULL, COALESCE(element_at(split({0}, {1}), {2}), ''))"
        }
        _ => return None,
    })
}

/// Trino joins on `IS NOT DISTINCT FROM` by trying every pair, and on `=` by hashing.
fn same_key(operands: &[Ty]) -> Form {
    macro_rules! or {
        ($any:literal) => {
            concat!(
                "(COALESCE({0}, ",
                $any,
                ") = COALESCE({1}, ",
                $any,
                ") AND ({0} IS NULL) = ({1} IS NULL))"
            )
        };
    }
    Some(match operands[0]? {
        Type::Text => or!("''"),
        Type::Boolean => or!("FALSE"),
        Type::Integer | Type::BigInt | Type::Decimal { .. } => or!("0"),
        Type::Date | Type::Timestamp | Type::Instant => or!("DATE '1970-01-01'"),
        // A float may be NaN, which does not equal itself.
        _ => return None,
    })
}
