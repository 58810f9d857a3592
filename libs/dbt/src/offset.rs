//! dbt's offsets as MinervaSQL. The import writes these forms, and a request reads them back.

use noctua_sql::{
    Grain, Interval,
    ast::{Expr, ExprKind, Ident, TimeFunction},
};

/// Which earlier time's value a row shows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Offset {
    /// `offset_window`
    By(Interval),
    /// `offset_window`, in a calendar's grain.
    Periods(i32, Ident),
    /// `offset_to_grain`
    ToStart(Grain),
}

impl Offset {
    /// The offset that `expr` is, and what it is of.
    pub(crate) fn read(expr: &Expr) -> Option<(Self, &Expr)> {
        match &expr.kind {
            ExprKind::Time(TimeFunction::Shift(by), x) => return Some((Self::By(*by), x)),
            ExprKind::Time(TimeFunction::ShiftPeriods(count, grain), x) => {
                return Some((Self::Periods(*count, grain.clone()), x));
            }
            _ => {}
        }
        // Both forms hold their one window within two levels.
        let mut inner = expr.children().into_iter().flat_map(Expr::children).chain([expr]);
        inner.find_map(|node| {
            let ExprKind::Time(TimeFunction::Cumulative(Some(grain)), filtered) = &node.kind else {
                return None;
            };
            let ExprKind::Filter { metrics, .. } = &filtered.kind else { return None };
            let is_written = Grain::ALL.iter().any(|finest| {
                [at_start, total_at_start]
                    .iter()
                    .any(|form| form((**metrics).clone(), *finest, *grain) == *expr)
            });
            is_written.then_some((Self::ToStart(*grain), &**metrics))
        })
    }

    /// `x` so much later, unless this is [`Self::ToStart`].
    pub(crate) fn shift(&self, x: Expr) -> Option<Expr> {
        let function = match self {
            Self::By(by) => TimeFunction::Shift(*by),
            Self::Periods(count, grain) => TimeFunction::ShiftPeriods(*count, grain.clone()),
            Self::ToStart(_) => return None,
        };
        Some(x.wrap(|x| ExprKind::Time(function, x)))
    }
}

/// `x` over the events in the first `finest` bucket of the row's `grain`.
pub(crate) fn at_start(x: Expr, finest: Grain, grain: Grain) -> Expr {
    to_date(x, "a = b", finest, grain)
}

/// A running sum as it stood after the first `finest` bucket of the row's `grain`.
pub(crate) fn total_at_start(total: Expr, finest: Grain, grain: Grain) -> Expr {
    Expr::form("a - COALESCE(b, 0)", [total.clone(), to_date(total, "a > b", finest, grain)])
}

fn to_date(x: Expr, comparison: &'static str, finest: Grain, grain: Grain) -> Expr {
    let buckets = [finest, grain].map(|it| Expr::column(&format!("metric_time__{}", it.name())));
    let condition = Box::new(Expr::form(comparison, buckets));
    x.wrap(|metrics| ExprKind::Filter { metrics, condition })
        .wrap(|x| ExprKind::Time(TimeFunction::Cumulative(Some(grain)), x))
}

/// `x` over the buckets in `(bucket - length, bucket]`, which is how dbt measures a window.
///
/// `ROLLING` measures back from the bucket's end. Months differ in length, so for them that is
/// another day: the window is measured from the bucket's start, over events one bucket earlier.
pub(crate) fn trailing(x: Expr, length: Interval, finest: Grain) -> Expr {
    let of = |x: Expr, function| x.wrap(|x| ExprKind::Time(function, x));
    if length.months == 0 || finest >= Grain::Month {
        return of(x, TimeFunction::Rolling(length));
    }
    let earlier = of(x, TimeFunction::Shift(finest.step().reversed()));
    of(of(earlier, TimeFunction::Rolling(length)), TimeFunction::Shift(finest.step()))
}
