//! `SHIFT` by periods of a custom calendar, which works as a shift by months does: the nth day of a
//! period goes with the nth day of the other, or with its last if it is shorter.

use noctua_sql::{
    AggregateFunction, RankingFunction, Type,
    ast::{Aggregate, Expr, Ident, Item, JoinKind, Relation, Select, WindowFunction},
};

use super::cells::{Cells, TIME, column};
use crate::{Result, context::Context, magic::Magic, rules::join_calendars::calendar_grain};

pub(super) fn shift(
    cells: Cells,
    count: i32,
    grain: &Ident,
    by_day: bool,
    cx: &Context<'_>,
) -> Result<Cells> {
    let (from, to) = (Expr::qualified("moves", "from_day"), Expr::qualified("moves", "to_day"));
    let moved = match cells.ty {
        Type::Date => to.clone(),
        ty => Expr::form(
            "CAST(a AS TIMESTAMP) + (CAST(b AS TIMESTAMP) - CAST(c AS TIMESTAMP))",
            [to.clone(), column(TIME), from.clone()],
        )
        .cast(ty),
    };
    let same_day = Expr::form("CAST(a AS DATE) = b", [column(TIME), from]);
    let moves = Relation::subquery(moves(count, grain, by_day, cx)?, "moves");
    let arrives = Expr::form("a IS NOT NULL OR b IS NULL", [to, column(TIME)]);
    let joined = |cells: Relation| cells.join(JoinKind::Left, moves, Some(same_day));
    Ok(cells.moved(moved).joined(joined).passing(Some(arrives)))
}

/// Each day that events move from, with a day that they move to.
fn moves(count: i32, grain: &Ident, by_day: bool, cx: &Context<'_>) -> Result<Select> {
    // By day, each day looks back for what it shows. Otherwise each day is sent on.
    let towards = if (count < 0) == by_day { RankingFunction::Lead } else { RankingFunction::Lag };
    let of = |name| Expr::qualified("periods", name);
    let other = |name| {
        let args = vec![of(name), Expr::number(count.unsigned_abs() as usize)];
        WindowFunction::Ranking(towards, args).over(Vec::new(), Some(of("first_day")))
    };
    let pairs = layer(
        periods(grain, cx)?,
        [
            ("first_day", of("first_day")),
            ("last_day", of("last_day")),
            ("other_first", other("first_day")),
            ("other_last", other("last_day")),
        ],
    );
    let days = layer(
        pairs,
        [
            ("first_day", of("first_day")),
            ("other_first", of("other_first")),
            ("other_last", of("other_last")),
            ("nth", Expr::form("GENERATE_SERIES(0, a - b)", [of("last_day"), of("first_day")])),
        ],
    );
    let own = Expr::form("a + b", [of("first_day"), of("nth")]);
    let other = Expr::form("LEAST(a + b, c)", [of("other_first"), of("nth"), of("other_last")]);
    let (from, to) = if by_day { (other, own) } else { (own, other) };
    Ok(layer(days, [("from_day", from), ("to_day", to)]))
}

/// The first and last day of each run of days that have the same period.
fn periods(grain: &Ident, cx: &Context<'_>) -> Result<Select> {
    let (calendar, grain) = calendar_grain(grain, cx.model)?;
    let (day, period) = (Expr::column(&calendar.name), Expr::column(&grain.name));
    let before = WindowFunction::Ranking(RankingFunction::Lag, vec![period.clone()])
        .over(Vec::new(), Some(day.clone()));
    let last = WindowFunction::Aggregate(Aggregate::of(AggregateFunction::Max, vec![day.clone()]));
    let items = vec![
        Item::named(day.clone(), "day"),
        Item::named(Expr::form("a IS DISTINCT FROM b", [period.clone(), before]), "opens"),
        Item::named(last.over(Vec::new(), None), "last_day"),
    ];
    let filter = Some(day.is_not_null().and(period.is_not_null()));
    let days = Select { filter, ..Select::of(items, Magic::Source(calendar).relation()) };

    let of = |name| Expr::qualified("periods", name);
    let next = WindowFunction::Ranking(RankingFunction::Lead, vec![of("day")])
        .over(Vec::new(), Some(of("day")));
    let last_day = Expr::form("COALESCE(a - 1, b)", [next, of("last_day")]);
    Ok(Select {
        filter: Some(of("opens")),
        ..layer(days, [("first_day", of("day")), ("last_day", last_day)])
    })
}

fn layer<const N: usize>(below: Select, columns: [(&str, Expr); N]) -> Select {
    let items = columns.into_iter().map(|(name, value)| Item::named(value, name)).collect();
    Select::of(items, Relation::subquery(below, "periods"))
}
