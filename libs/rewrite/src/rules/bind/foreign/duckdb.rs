//! DuckDB's forms.

use noctua_sql::{
    AggregateFunction, Error, ScalarFunction, Type,
    ast::{Aggregate, Expr, ExprKind},
};

use super::Form;
use crate::{Result, rules::bind::Ty};

pub(super) fn form(expr: &Expr, operands: &[Ty]) -> Result<Form> {
    Ok(match &expr.kind {
        ExprKind::Call(ScalarFunction::Initcap, _) => return Err(Error::unsupported("INITCAP")),
        ExprKind::Cast { to, .. } => cast(operands[0], *to),
        ExprKind::Aggregate(aggregate) => aggregated(aggregate),
        ExprKind::Call(function, _) => call(*function, operands),
        _ => None,
    })
}

fn cast(from: Ty, to: Type) -> Form {
    Some(match (from?, to) {
        (Type::Date, Type::Integer) => "({0} - DATE '1970-01-01')",
        (Type::Integer | Type::BigInt, Type::Date) => "(DATE '1970-01-01' + CAST({0} AS INTEGER))",
        (Type::Timestamp, Type::Text) => "replace(CAST({0} AS TEXT), ' ', 'T')",
        (Type::Instant, Type::Text) => {
            "(replace(CAST(CAST({0} AS TIMESTAMP) AS TEXT), ' ', 'T') || 'Z')"
        }
        _ => return None,
    })
}

fn aggregated(aggregate: &Aggregate) -> Form {
    use AggregateFunction::*;
    Some(match (aggregate.function, aggregate.distinct) {
        (PercentileCont, false) => "quantile_cont({0}, {1})",
        (PercentileCont, true) => "quantile_cont(DISTINCT {0}, {1})",
        (PercentileDisc, false) => "quantile_disc({0}, {1})",
        (PercentileDisc, true) => "quantile_disc(DISTINCT {0}, {1})",
        // Pools counts, means and variances two at a time, which subtracts no large numbers.
        (VarPooled, _) => {
            "list_reduce(list([{0}, {1}, {2}]) FILTER (WHERE {0} > 0 AND {1} + {2} IS NOT NULL), \
             lambda _s, _g: [_s[1] + _g[1], _s[2] + (_g[2] - _s[2]) * (_g[1] / (_s[1] + _g[1])), \
             (_s[3] * _s[1] + _g[3] * _g[1] + _s[1] * _g[1] / (_s[1] + _g[1]) * power(_g[2] - _s[2], 2)) \
             / (_s[1] + _g[1])])[3]"
        }
        _ => return None,
    })
}

fn call(function: ScalarFunction, operands: &[Ty]) -> Form {
    use ScalarFunction::*;
    Some(match (function, operands) {
        // Of a midnight that the clocks show twice it takes the second.
        (Timezone, [_, Some(Type::Date)]) => {
            "least(timezone({0}, CAST({1} AS TIMESTAMP)), \
             timezone({0}, {1} - INTERVAL '1 second') + INTERVAL '1 second')"
        }
        (GenerateSeries, [_, _]) => "unnest(generate_series({0}, {1}))",
        (GenerateSeries, _) => "unnest(generate_series({0}, {1}, {2}))",
        (Btrim, _) => "trim({0}, {1})",
        (RegexpLike, _) => "regexp_matches({0}, {1})",
        _ => return None,
    })
}
