//! Shifts and windows by the periods of a custom calendar, which work as those by months do: the
//! nth day of a period goes with the nth day of the other, or with its last if it is shorter.

use noctua_sql::{
    AggregateFunction, RankingFunction, Type,
    ast::{Aggregate, Expr, Ident, Item, JoinKind, Relation, Select, WindowFunction},
};

use super::{
    cells::{Cells, TIME, column},
    layers::Layers,
};
use crate::{Result, context::Context, magic::Magic, rules::join_calendars::calendar_grain};

const PERIODS: &str = "periods";

fn of(name: &str) -> Expr {
    Expr::qualified(PERIODS, name)
}

/// Moves the cells `count` periods later. Those on days that the calendar lacks go nowhere.
pub(super) fn shift(
    cells: &mut Cells,
    count: i32,
    grain: &Ident,
    by_day: bool,
    cx: &Context<'_>,
) -> Result<()> {
    // By day, each day looks back for what it shows. Otherwise each day is sent on.
    let mut days = pairs(if by_day { -count } else { count }, grain, cx)?;
    days.push([(
        "nth",
        Expr::form("GENERATE_SERIES(0, a - b)", [of("last_day"), of("first_day")]),
    )]);
    let (own, other) = (Expr::form("a + b", [of("first_day"), of("nth")]), counterpart(of("nth")));
    let (from, to) = if by_day { (other, own) } else { (own, other) };
    days.push([("from_day", from), ("to_day", to)]);

    let moved = if cells.ty == Type::Date {
        of("to_day")
    } else {
        on_day(column(TIME), of("to_day")).cast(cells.ty)
    };
    let same_day = Expr::form("CAST(a AS DATE) = b", [column(TIME), of("from_day")]);
    let arrives = Expr::form("a IS NOT NULL OR b IS NULL", [of("to_day"), column(TIME)]);
    let joined = |cells: Relation| cells.join(JoinKind::Left, days.into_relation(), Some(same_day));
    cells.move_to(moved).joined(joined).passing(Some(arrives));
    Ok(())
}

/// Adds a layer in which the bound of a window, a column of type `ty`, is `count` periods earlier.
pub(super) fn move_back(
    rows: &mut Layers,
    (name, bound): (&str, Expr),
    ty: Type,
    count: i32,
    grain: &Ident,
    cx: &Context<'_>,
) -> Result<()> {
    let day = bound.clone().cast(Type::Date);
    let within = counterpart(Expr::form("a - b", [day.clone(), of("first_day")]));
    let day = Expr::form("IF(a > b, c + 1, d)", [day, of("last_day"), of("other_last"), within]);
    let pairs = pairs(-count, grain, cx)?;
    rows.push([(name, on_day(bound.clone(), day).cast(ty))])
        .joined(|rows| ending_in(rows, bound, pairs));
    Ok(())
}

/// The start of the period that a window's `end` ends in, and the join that finds it.
pub(super) fn period_start(
    end: Expr,
    grain: &Ident,
    cx: &Context<'_>,
) -> Result<(Expr, impl FnOnce(Relation) -> Relation + use<>)> {
    let periods = periods(grain, cx)?;
    Ok((of("first_day"), |rows| ending_in(rows, end, periods)))
}

/// Joins each row to the period that holds the last instant before its `bound`.
fn ending_in(rows: Relation, bound: Expr, periods: Layers) -> Relation {
    let form = "CAST(a - INTERVAL '1 microsecond' AS DATE) BETWEEN b AND c";
    let holds = Expr::form(form, [bound, of("first_day"), of("last_day")]);
    rows.join(JoinKind::Inner, periods.into_relation(), Some(holds))
}

/// The `nth` day of the other period, counting from 0. If there is no such period, it is NULL.
fn counterpart(nth: Expr) -> Expr {
    Expr::form("LEAST(a + b, c)", [of("other_first"), nth, of("other_last")])
}

/// The same time of day, on another day.
fn on_day(time: Expr, day: Expr) -> Expr {
    Expr::form(
        "CAST(b AS TIMESTAMP) + (CAST(a AS TIMESTAMP) - CAST(CAST(a AS DATE) AS TIMESTAMP))",
        [time, day],
    )
}

/// Each period, with the `other_first` and `other_last` day of the one `count` after it.
fn pairs(count: i32, grain: &Ident, cx: &Context<'_>) -> Result<Layers> {
    let towards = if count < 0 { RankingFunction::Lag } else { RankingFunction::Lead };
    let other = |name| {
        let args = vec![of(name), Expr::number(count.unsigned_abs() as usize)];
        WindowFunction::Ranking(towards, args).over(Vec::new(), Some(of("first_day")))
    };
    let mut periods = periods(grain, cx)?;
    periods.push([("other_first", other("first_day")), ("other_last", other("last_day"))]);
    Ok(periods)
}

/// The `first_day` and `last_day` of each run of days that have the same period.
fn periods(grain: &Ident, cx: &Context<'_>) -> Result<Layers> {
    let (calendar, grain) = calendar_grain(grain, cx.model)?;
    let (day, period) = (Expr::column(&calendar.name), Expr::column(&grain.name));
    let before = WindowFunction::Ranking(RankingFunction::Lag, vec![period.clone()])
        .over(Vec::new(), Some(day.clone()));
    let last = WindowFunction::Aggregate(Aggregate::of(AggregateFunction::Max, vec![day.clone()]));
    let items = vec![
        Item::named(day.clone(), "first_day"),
        Item::named(Expr::form("a IS DISTINCT FROM b", [period.clone(), before]), "opens"),
        Item::named(last.over(Vec::new(), None), "final_day"),
    ];
    let filter = Some(day.is_not_null().and(period.is_not_null()));
    let days = Select { filter, ..Select::of(items, Magic::Source(calendar).relation()) };

    let next = WindowFunction::Ranking(RankingFunction::Lead, vec![of("first_day")])
        .over(Vec::new(), Some(of("first_day")));
    let mut periods = Layers::new(PERIODS, days);
    periods
        .push([("last_day", Expr::form("COALESCE(a - 1, b)", [next, of("final_day")]))])
        .passing(Some(of("opens")));
    Ok(periods)
}
