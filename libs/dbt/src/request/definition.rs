//! Reads a metric's definition as one of dbt's kinds.

use noctua_model::Metric;
use noctua_sql::ast::{Expr, ExprKind, Ident, TimeFunction};

use crate::offset::Offset;

/// The definition, without its `if_null`.
pub(super) fn body(metric: &Metric) -> &Expr {
    match (&metric.if_null, &metric.definition.expr.kind) {
        (Some(_), ExprKind::Call(_, args)) => &args[0],
        _ => &metric.definition.expr,
    }
}

/// What `expr` filters, and the conditions of its FILTER.
pub(super) fn unfiltered(expr: &Expr) -> (&Expr, Vec<Expr>) {
    match &expr.kind {
        ExprKind::Filter { metrics, condition } => (metrics, condition.clone().into_conjuncts()),
        _ => (expr, Vec::new()),
    }
}

/// What `expr` fills, if it is a `FILL`.
pub(super) fn filled(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Time(TimeFunction::Fill, x) => Some(x),
        _ => None,
    }
}

pub(super) fn named(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Metric(name) => Some(&name.text),
        _ => None,
    }
}

/// A simple metric: aggregates of one source's events.
pub(super) struct Simple<'m> {
    pub(super) aggregates: &'m Expr,
    pub(super) conditions: Vec<Expr>,
    /// Whether only the latest or else the earliest events count, and for each value of what.
    pub(super) pick: Option<(bool, &'m [Ident])>,
}

impl<'m> Simple<'m> {
    pub(super) fn read(metric: &'m Metric) -> Option<Self> {
        let (events, pick) = match &body(metric).kind {
            ExprKind::Time(TimeFunction::Latest(per), x) => (&**x, Some((true, &per[..]))),
            ExprKind::Time(TimeFunction::Earliest(per), x) => (&**x, Some((false, &per[..]))),
            _ => (body(metric), None),
        };
        let (aggregates, conditions) = unfiltered(events);
        let is_more = |kind: &ExprKind| {
            matches!(kind, ExprKind::Metric(_) | ExprKind::Time(..) | ExprKind::Filter { .. })
        };
        aggregates.find(is_more).is_none().then_some(Self { aggregates, conditions, pick })
    }
}

/// A cumulative metric: a window over a simple one.
pub(super) struct Cumulative<'m> {
    pub(super) is_filled: bool,
    /// The window's SQL, without its FILTER.
    pub(super) sql: Expr,
    pub(super) window: &'m TimeFunction,
    pub(super) of: &'m str,
    pub(super) conditions: Vec<Expr>,
}

impl<'m> Cumulative<'m> {
    pub(super) fn read(metric: &'m Metric) -> Option<Self> {
        let whole = filled(body(metric)).unwrap_or(body(metric));
        let (mut inner, mut windows) = (whole, Vec::new());
        while let ExprKind::Time(function, x) = &inner.kind {
            if !matches!(function, TimeFunction::Shift(_)) {
                windows.push(function);
            }
            inner = x;
        }
        let [window @ (TimeFunction::Rolling(_) | TimeFunction::Cumulative(_))] = windows[..]
        else {
            return None;
        };
        let (of, conditions) = unfiltered(inner);
        let mut sql = whole.clone();
        sql.replace(&mut |node| (node == inner).then(|| of.clone()));
        let is_filled = filled(body(metric)).is_some();
        Some(Self { is_filled, sql, window, of: named(of)?, conditions })
    }
}

/// One input of a derived or a ratio metric.
#[derive(PartialEq)]
pub(super) struct Input<'m> {
    pub(super) sql: &'m Expr,
    pub(super) metric: &'m str,
    pub(super) conditions: Vec<Expr>,
    pub(super) offset: Option<Offset>,
}

impl<'m> Input<'m> {
    fn read(sql: &'m Expr) -> Option<Self> {
        let (offset, inner) = Offset::read(sql).map_or((None, sql), |(by, x)| (Some(by), x));
        let (metric, conditions) = unfiltered(inner);
        Some(Self { sql, metric: named(metric)?, conditions, offset })
    }

    /// The inputs of `formula`, if it is made of nothing else.
    pub(super) fn all(formula: &'m Expr) -> Option<Vec<Self>> {
        let (mut inputs, mut pending) = (Vec::new(), vec![formula]);
        while let Some(expr) = pending.pop() {
            match (Self::read(expr), &expr.kind) {
                (Some(input), _) if inputs.contains(&input) => {}
                (Some(input), _) => inputs.push(input),
                (None, ExprKind::Time(..) | ExprKind::Filter { .. }) => return None,
                (None, kind) if kind.aggregates() => return None,
                (None, _) => pending.extend(expr.children().into_iter().rev()),
            }
        }
        Some(inputs)
    }
}
