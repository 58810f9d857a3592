//! Which expressions of `metric_time` are the same for every time in a bucket.

use noctua_sql::{
    DatePart, Grain, Interval, Type,
    ast::{BinaryOp, Expr, ExprKind, Literal},
};

use crate::{Axis, is_metric_time, uses_time};

/// If `expr` is the bucket that holds some time: the bucket's grain, and the time.
pub fn bucket_of(expr: &Expr) -> Option<(Grain, &Expr)> {
    match &expr.kind {
        ExprKind::DateTrunc(grain, time) => Some((*grain, time)),
        ExprKind::Cast { expr, to: Type::Date, .. } => Some((Grain::Day, expr)),
        _ => None,
    }
}

/// If `expr` is a time moved by a literal interval: the time, and the interval.
pub(crate) fn move_of(expr: &Expr) -> Option<(&Expr, Interval)> {
    let ExprKind::Binary { left, op, right } = &expr.kind else { return None };
    match (&left.kind, op, &right.kind) {
        (_, BinaryOp::Add, ExprKind::Literal(Literal::Interval(by))) => Some((left, *by)),
        (ExprKind::Literal(Literal::Interval(by)), BinaryOp::Add, _) => Some((right, *by)),
        (_, BinaryOp::Subtract, ExprKind::Literal(Literal::Interval(by))) => {
            Some((left, by.reversed()))
        }
        _ => None,
    }
}

/// Whether moving by `interval` takes every bucket of `grain` into just one other.
pub fn step_keeps(grain: Grain, by: Interval) -> bool {
    let step = grain.step();
    match grain {
        Grain::Second | Grain::Minute | Grain::Hour => by.micros % step.micros == 0,
        Grain::Day => by.micros == 0,
        Grain::Week => by.micros == 0 && by.months == 0 && by.days % step.days == 0,
        _ => by.micros == 0 && by.days == 0 && by.months % step.months == 0,
    }
}

fn grain_of(part: DatePart) -> Option<Grain> {
    use DatePart::*;
    Some(match part {
        Year => Grain::Year,
        Quarter => Grain::Quarter,
        Month => Grain::Month,
        Week => Grain::Week,
        Day | DayOfYear | DayOfWeek | IsoDayOfWeek => Grain::Day,
        Hour => Grain::Hour,
        Minute => Grain::Minute,
        Second | Microsecond | Epoch => return None,
    })
}

/// Whether the bucket of `grain` that holds `metric_time` decides the `wanted` bucket of `time`.
fn decides(grain: Grain, wanted: Grain, time: &Expr) -> bool {
    if let Some((time, by)) = move_of(time) {
        let kept = Grain::ALL.iter().rfind(|g| g.nests_in(wanted) && step_keeps(**g, by));
        return kept.is_some_and(|&kept| decides(grain, kept, time));
    }
    match bucket_of(time) {
        Some((own, time)) if own.nests_in(wanted) => decides(grain, wanted, time),
        _ => is_metric_time(&time.kind) && grain.nests_in(wanted),
    }
}

impl Axis {
    /// Whether `node` is a function of `metric_time` alone, with one value in each bucket of
    /// `grain`. The bucket's start can then stand for all its times.
    pub fn is_bucketed(self, node: &Expr, grain: Grain) -> bool {
        if self.ty == Type::Date && grain <= Grain::Day && is_metric_time(&node.kind) {
            return true;
        }
        let cut = match &node.kind {
            ExprKind::Extract(part, time) => grain_of(*part).map(|grain| (grain, &**time)),
            ExprKind::Period(_, time) => Some((Grain::Day, &**time)),
            _ => bucket_of(node),
        };
        match cut {
            Some((wanted, time)) => decides(grain, wanted, time),
            // The parts of AND, OR and NOT are each asked in their turn.
            None if matches!(node.kind, ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Not(_)) => {
                false
            }
            None => self.passing(node).exact().is_some_and(|set| self.widen(grain, set) == *set),
        }
    }

    /// Whether `expr` uses `metric_time` only in ways that a bucket of `grain` decides.
    pub fn is_steady(self, expr: &Expr, grain: Grain) -> bool {
        let parts = || expr.children().into_iter().all(|child| self.is_steady(child, grain));
        !uses_time(expr)
            || self.is_bucketed(expr, grain)
            || (!is_metric_time(&expr.kind) && parts())
    }
}
