//! `SHIFT` by an interval: every event is moved later.
//!
//! ```text
//! SELECT metric_time__month, SHIFT(COUNT(*), INTERVAL '1' MONTH) FROM magic.flights
//! WHERE metric_time >= DATE '2013-02-01'
//! ```
//! becomes
//! ```text
//! SELECT DATE_TRUNC('month', metric_time + INTERVAL '1' MONTH), COUNT(*) FROM magic.flights
//! WHERE metric_time + INTERVAL '1' MONTH >= DATE '2013-02-01'
//! ```

use noctua_sql::{
    Interval, Type,
    ast::{BinaryOp, Case, Expr, ExprKind, Item, JoinKind, Relation, Select},
};
use noctua_time::{at_time, metric_time};

use super::{
    Grouping, Stage,
    cells::{Cells, TIME, column},
};

/// The most days by which one month is longer than another.
const EXTRA_DAYS: i32 = 3;

/// The moves of `stages`, innermost first, if each takes an event to exactly one time.
pub(super) fn plain_moves(stages: &[Stage], by_day: bool) -> Option<Vec<Interval>> {
    let plain = |stage: &Stage| match stage {
        Stage::Shift(by) if by.months == 0 || !by_day => Some(*by),
        _ => None,
    };
    stages.iter().rev().map(plain).collect()
}

/// Moves the events in the scan itself, which needs no cells.
pub(super) fn substitute(grouping: Grouping<'_>, moves: &[Interval], ty: Type) -> Select {
    let (time, _) = moves.iter().fold((metric_time(), ty), |(time, ty), by| later(time, ty, *by));
    let mut select = grouping.into_select();
    select.exprs_mut().for_each(|expr| *expr = at_time(expr.take(), &time));
    select
}

/// `time + by`, and its type. A date that is moved by whole days is still a date.
pub(super) fn later(time: Expr, ty: Type, by: Interval) -> (Expr, Type) {
    let moved = time.binary(BinaryOp::Add, Expr::interval(by));
    match ty {
        Type::Date if by.micros == 0 => (moved.cast(ty), ty),
        Type::Date => (moved, Type::Timestamp),
        _ => (moved, ty),
    }
}

pub(super) fn forwards(cells: &mut Cells, by: Interval) {
    let moved;
    (moved, cells.ty) = later(column(TIME), cells.ty, by);
    cells.move_to(moved);
}

/// A shift by months, in which each day `d` shows the day `d - by`. So the last day of February
/// goes to every day from March 28 to 31, and January 30 goes nowhere.
pub(super) fn day_by_day(cells: &mut Cells, by: Interval) {
    let extra = || Expr::qualified("extra", "days");
    let branch = |days: i32| {
        let (moved, _) = later(column(TIME), cells.ty, Interval { days, ..by });
        (Expr::number(days.unsigned_abs() as usize), moved)
    };
    let branches = (0..=EXTRA_DAYS).map(branch).collect();
    let moved =
        ExprKind::Case(Box::new(Case { operand: Some(extra()), branches, otherwise: None }));
    let moved = moved.at(Default::default());
    let shows = Expr::form(
        "CAST(CAST(a AS DATE) - b AS DATE) = CAST(c AS DATE) OR (c IS NULL AND d = 0)",
        [moved.clone(), Expr::interval(by), column(TIME), extra()],
    );
    let days =
        Expr::form("GENERATE_SERIES(0, a)", [Expr::number(EXTRA_DAYS.unsigned_abs() as usize)]);
    let days = Select { items: vec![Item::named(days, "days")], ..Select::default() };
    let with_each = |cells| Relation::subquery(days, "extra").join(JoinKind::Inner, cells, None);
    cells.move_to(moved).joined(with_each).passing(Some(shows));
}
