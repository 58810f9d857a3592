//! Aggregates as parts that can be stored and put together again.

use noctua_sql::{
    AggregateFunction, Type,
    ast::{Aggregate, Expr, ExprKind, Literal},
};

/// Whether an aggregate depends only on which values occur, and not on how often.
pub fn ignores_repeats(aggregate: &Aggregate) -> bool {
    use AggregateFunction::*;
    aggregate.distinct
        || matches!(aggregate.function, Min | Max | BoolAnd | BoolOr | ApproxCountDistinct)
}

/// The components that `aggregate` is put together from, if it has any. They keep its filter.
pub fn components(aggregate: &Aggregate) -> Option<Vec<Aggregate>> {
    let mut all = Vec::new();
    let mut keep = |component: &Aggregate| {
        all.push(component.clone().filtered(aggregate.filter.clone()));
        Some(Expr::literal(Literal::Null))
    };
    merge(aggregate, None, &mut keep).map(|_| all)
}

/// `aggregate`, from the rows of its components that pass `filter`. `stored` gives the column
/// that holds a component, if one does. The aggregate's own filter is for the caller to honour.
pub fn merge(
    aggregate: &Aggregate,
    filter: Option<&Expr>,
    stored: &mut dyn FnMut(&Aggregate) -> Option<Expr>,
) -> Option<Expr> {
    use AggregateFunction::*;
    let over = |function, args| Expr::from(Aggregate::of(function, args).filtered(filter.cloned()));
    let mut part = |function, args: &[Expr]| stored(&Aggregate::of(function, args.to_vec()));
    let args = aggregate.args.as_slice();
    // A mean is taken of floats, so that a sum which would overflow does not make it fail.
    let floats: Vec<_> = args.iter().map(as_double).collect();

    Some(match aggregate.function {
        function @ (Min | Max | BoolAnd | BoolOr) => over(function, vec![part(function, args)?]),
        _ if aggregate.distinct => return None,
        Sum => over(Sum, vec![part(Sum, args)?]),
        Count => {
            let args = if args.iter().all(is_never_null) { &[] } else { args };
            Expr::form("COALESCE(a, 0)", [over(Sum, vec![part(Count, args)?])])
        }
        Avg => {
            let sum = part(Sum, &floats).or_else(|| part(Sum, args).map(|sum| as_double(&sum)))?;
            Expr::form("a / b", [over(Sum, vec![sum]), over(Sum, vec![part(Count, args)?])])
        }
        // Count, mean and spread about the mean. A sum of squares would lose the digits that matter.
        function @ (VarPop | VarSamp | StddevPop | StddevSamp) => {
            let count = part(Count, args)?;
            let mean = Expr::form("a / b", [part(Sum, &floats)?, count.clone()]);
            let pooled = over(VarPooled, vec![count.clone(), mean, part(VarPop, args)?]);
            let form = match function {
                VarPop => "a",
                StddevPop => "SQRT(a)",
                VarSamp => "a * b / (b - 1)",
                _ => "SQRT(a * b / (b - 1))",
            };
            Expr::form(form, [pooled, over(Sum, vec![count])])
        }
        _ => return None,
    })
}

fn as_double(value: &Expr) -> Expr {
    match value.kind {
        ExprKind::Cast { to: Type::Double, .. } => value.clone(),
        _ => value.clone().cast(Type::Double),
    }
}

fn is_never_null(value: &Expr) -> bool {
    matches!(&value.kind, ExprKind::Literal(literal) if *literal != Literal::Null)
}
