//! Whether a value that comes of metrics may be aggregated again.

use noctua_sql::{
    AggregateFunction, Error, RankingFunction, ScalarFunction, Type,
    ast::{Aggregate, BinaryOp, Expr, ExprKind, Literal, WindowFunction},
};

use crate::table::keeps_events_apart;

/// What a value is, from the least restricted to the most. Each name is of a metric in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Measure {
    /// It holds no metric.
    Plain,
    /// Its sum over groups is its value for all of them together.
    Adds(String),
    /// So is this one's, but it is NULL for a group with no events.
    AddsOrNull(String),
    /// It holds only for its own group, as a ratio or a distinct count does.
    Whole(String),
}

impl Measure {
    pub(crate) fn worst(measures: impl IntoIterator<Item = Self>) -> Self {
        measures.into_iter().max().unwrap_or(Self::Plain)
    }

    /// The measure of some function of this that is not linear.
    pub(crate) fn bent(self) -> Self {
        match self {
            Self::Adds(metric) | Self::AddsOrNull(metric) => Self::Whole(metric),
            other => other,
        }
    }

    /// The measure of this, once it is known whether it may be NULL.
    pub(crate) fn nullable(self, may_be_null: bool) -> Self {
        match self {
            Self::Adds(metric) if may_be_null => Self::AddsOrNull(metric),
            Self::AddsOrNull(metric) if !may_be_null => Self::Adds(metric),
            other => other,
        }
    }
}

/// Gives the measure of the nodes that mean something only where they stand.
pub(crate) type Leaf<'a> = dyn Fn(&Expr) -> Option<Measure> + 'a;

/// The measure of `expr`. It adds up only if it is linear in values that do.
pub(crate) fn of(expr: &Expr, leaf: &Leaf<'_>) -> Measure {
    if let Some(measure) = leaf(expr) {
        return measure;
    }
    let worst = |parts: Vec<&Expr>| Measure::worst(parts.into_iter().map(|part| of(part, leaf)));
    let (parts, is_linear) = match &expr.kind {
        kind if is_condition(kind) => return Measure::Plain,
        ExprKind::Binary { left, op: BinaryOp::Multiply, right } => {
            return match (of(left, leaf), of(right, leaf)) {
                (Measure::Plain, other) | (other, Measure::Plain) => other,
                (left, right) => left.max(right).bent(),
            };
        }
        ExprKind::Binary { left, op: BinaryOp::Add | BinaryOp::Subtract, right } => {
            let terms = worst(expr.children());
            // A group that lacks one term is NULL, and so loses the other.
            let loses = matches!(terms, Measure::AddsOrNull(_));
            return if loses || is_offset(left) || is_offset(right) { terms.bent() } else { terms };
        }
        ExprKind::Binary { op: BinaryOp::Divide, right, .. } => {
            (expr.children(), is_constant(right))
        }
        ExprKind::Negate(_) | ExprKind::Cast { to: Type::Double, .. } => (expr.children(), true),
        ExprKind::Call(ScalarFunction::Coalesce, args) if args.iter().skip(1).all(is_nothing) => {
            return worst(expr.children()).nullable(!args.iter().any(is_zero));
        }
        ExprKind::Case(case) => {
            let results = case.branches.iter().map(|(_, then)| then).chain(&case.otherwise);
            let results: Vec<_> = results.collect();
            if !results.iter().copied().any(is_offset) {
                let has_null = case.otherwise.is_none() || results.iter().copied().any(is_null);
                let measure = worst(results);
                return if has_null { measure.nullable(true) } else { measure };
            }
            (results, false)
        }
        ExprKind::Filter { metrics, .. } => (vec![&**metrics], true),
        ExprKind::Time(function, _) => (expr.children(), keeps_events_apart(function)),
        ExprKind::Aggregate(aggregate) if aggregate.function.counts() => return Measure::Plain,
        ExprKind::Aggregate(sum) if is_sum(sum) && sum.filter.is_some() => {
            return worst(sum.args.iter().collect()).nullable(true);
        }
        ExprKind::Aggregate(aggregate) => (aggregate.args.iter().collect(), is_sum(aggregate)),
        ExprKind::Window(window) => match &window.function {
            WindowFunction::Aggregate(aggregate) => (aggregate.args.iter().collect(), false),
            WindowFunction::Ranking(RankingFunction::Ntile, _) => return Measure::Plain,
            WindowFunction::Ranking(_, args) => (args.iter().collect(), false),
        },
        _ => (expr.children(), false),
    };
    if is_linear { worst(parts) } else { worst(parts).bent() }
}

/// The error for `aggregate`, at `node`, if it is of a value that does not add up.
pub(crate) fn refusal(node: &Expr, aggregate: &Aggregate, leaf: &Leaf<'_>) -> Option<Error> {
    let Measure::Whole(metric) = Measure::worst(aggregate.args.iter().map(|arg| of(arg, leaf)))
    else {
        return None;
    };
    let function = aggregate.function.name().to_uppercase();
    let message = format!(
        "{function} across groups would mislead: this value of metric `{metric}` does not add up"
    );
    let help = format!(
        "select SUM({metric}) from magic.all, or from a subquery that only picks its columns and \
         rows, and group by just the dimensions that you want"
    );
    Some(Error::invalid(message).at(node.span).help(help))
}

pub(crate) fn is_sum(aggregate: &Aggregate) -> bool {
    aggregate.function == AggregateFunction::Sum && !aggregate.distinct
}

/// Whether this is true or false of a row, and so no longer a metric's value.
pub(crate) fn is_condition(kind: &ExprKind) -> bool {
    use BinaryOp::{Add, Concat, Divide, Multiply, Remainder, Subtract};
    match kind {
        ExprKind::Binary { op, .. } => {
            !matches!(op, Add | Subtract | Multiply | Divide | Remainder | Concat)
        }
        ExprKind::Not(_)
        | ExprKind::And(_)
        | ExprKind::Or(_)
        | ExprKind::Is { .. }
        | ExprKind::Between { .. }
        | ExprKind::InList { .. }
        | ExprKind::InQuery { .. }
        | ExprKind::Exists(_) => true,
        _ => false,
    }
}

fn is_constant(expr: &Expr) -> bool {
    expr.find(|kind| kind.reads_row() || kind.spans_rows() || kind.holds_query()).is_none()
}

/// Whether this is a constant that a sum would count once for each group.
fn is_offset(expr: &Expr) -> bool {
    is_constant(expr) && !is_nothing(expr)
}

fn is_nothing(expr: &Expr) -> bool {
    is_null(expr) || is_zero(expr)
}

fn is_null(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Literal(Literal::Null))
}

fn is_zero(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Literal(Literal::Number(digits)) if digits.parse() == Ok(0.0))
}
