//! Spark SQL's forms.

use noctua_sql::{
    AggregateFunction, DatePart, Error, ScalarFunction, Type,
    ast::{Aggregate, BinaryOp, Expr, ExprKind, Literal},
};

use super::{Form, is_float};
use crate::{Result, rules::bind::Ty};

pub(super) fn form(expr: &mut Expr, operands: &[Ty]) -> Result<Form> {
    Ok(match &expr.kind {
        ExprKind::Cast { to: Type::Time, .. }
        | ExprKind::Literal(Literal::Typed(Type::Time, _)) => {
            return Err(Error::unsupported("a time of day"));
        }
        ExprKind::Cast { to, .. } => cast(operands[0], *to),
        ExprKind::DateTrunc(..) if operands[0] == Some(Type::Timestamp) => truncated(expr),
        ExprKind::Extract(part, _) => extract(*part, operands[0]),
        ExprKind::Aggregate(aggregate) => aggregated(aggregate)?,
        ExprKind::Call(function, _) => call(*function, operands),
        // Its escape is a backslash already.
        ExprKind::Binary { op: BinaryOp::Like, .. } => Some("({0} LIKE {1})"),
        ExprKind::Binary { op: BinaryOp::ILike, .. } => Some("({0} ILIKE {1})"),
        _ => None,
    })
}

/// Its `date_trunc` makes an instant of any time.
fn truncated(expr: &mut Expr) -> Form {
    *expr = expr.take().cast(Type::Timestamp);
    None
}

fn cast(from: Ty, to: Type) -> Form {
    Some(match (from?, to) {
        (Type::Date, Type::Integer) => "unix_date({0})",
        (Type::Integer | Type::BigInt, Type::Date) => "date_from_unix_date({0})",
        (Type::Timestamp, Type::Text) => "replace(CAST({0} AS STRING), ' ', 'T')",
        (Type::Instant, Type::Text) => "(replace(CAST({0} AS STRING), ' ', 'T') || 'Z')",
        _ => return None,
    })
}

fn extract(part: DatePart, from: Ty) -> Form {
    Some(match part {
        DatePart::DayOfWeek => "(dayofweek({0}) - 1)",
        DatePart::Microsecond => "(EXTRACT(SECOND FROM {0}) * 1000000)",
        DatePart::Epoch if from == Some(Type::Interval) => {
            "(unix_micros(timestamp_micros(0) + {0}) / 1e6)"
        }
        DatePart::Epoch => "(unix_micros(CAST({0} AS TIMESTAMP)) / 1e6)",
        _ => return None,
    })
}

fn aggregated(aggregate: &Aggregate) -> Result<Form> {
    use AggregateFunction::*;
    Ok(Some(match (aggregate.function, aggregate.distinct) {
        (PercentileCont, false) => "percentile({0}, {1})",
        (PercentileCont, true) => "percentile(DISTINCT {0}, {1})",
        (PercentileDisc, false) => {
            "try_element_at(array_sort(collect_list({0})), CAST(greatest(ceil({1} * count({0})), 1) AS INT))"
        }
        (PercentileDisc, true) => return Err(Error::unsupported("PERCENTILE_DISC with DISTINCT")),
        // The count, the mean and the sum of squared distances, which subtracts no large numbers.
        (VarPooled, _) => {
            "aggregate(collect_list(IF({0} > 0 AND {1} + {2} IS NOT NULL, array({0}, {1}, {2}), NULL)), \
             array(0e0, 0e0, 0e0), (_s, _g) -> array(_s[0] + _g[0], \
             _s[1] + (_g[1] - _s[1]) * (_g[0] / (_s[0] + _g[0])), \
             _s[2] + _g[2] * _g[0] + _s[0] * _g[0] / (_s[0] + _g[0]) * power(_g[1] - _s[1], 2)), \
             _s -> _s[2] / NULLIF(_s[0], 0))"
        }
        _ => return Ok(None),
    }))
}

fn call(function: ScalarFunction, operands: &[Ty]) -> Form {
    use ScalarFunction::*;
    Some(match (function, operands) {
        (Timezone, [_, Some(Type::Instant)]) => {
            "convert_timezone('UTC', {0}, CAST({1} AS TIMESTAMP_NTZ))"
        }
        (Timezone, [_, Some(Type::Date)]) => "to_utc_timestamp(CAST({1} AS TIMESTAMP), {0})",
        // Of a time that the clocks show twice it takes the first, so the next day's offset is tried.
        (Timezone, _) => {
            "transform(array(CAST({1} AS TIMESTAMP)), _wall -> transform(array(to_utc_timestamp(\
             _wall + INTERVAL '1' DAY, {0}) - INTERVAL '1' DAY), _late -> \
             IF(from_utc_timestamp(_late, {0}) = _wall, _late, to_utc_timestamp(_wall, {0})))[0])[0]"
        }
        (GenerateSeries, [_, _]) => "explode(IF({0} <= {1}, sequence({0}, {1}), array()))",
        (GenerateSeries, _) => {
            "explode(IF({0} = {1} OR ({0} + {2} > {0}) = ({1} > {0}), sequence({0}, {1}, {2}), array()))"
        }
        (ToTimestamp, _) => "timestamp_seconds({0})",
        (Ceil, [value]) if is_float(*value) => "CAST(ceil({0}) AS DOUBLE)",
        (Floor, [value]) if is_float(*value) => "CAST(floor({0}) AS DOUBLE)",
        (Trunc, [_]) => "({0} - {0} % 1)",
        (Ltrim, _) => "TRIM(LEADING {1} FROM {0})",
        (Rtrim, _) => "TRIM(TRAILING {1} FROM {0})",
        (Strpos, _) => "instr({0}, {1})",
        (StartsWith, _) => "startswith({0}, {1})",
        (EndsWith, _) => "endswith({0}, {1})",
        _ => return None,
    })
}
