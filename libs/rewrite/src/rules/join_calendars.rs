//! Looks up each grain of a custom calendar in that calendar's table.
//!
//! ```text
//! SELECT DATE_TRUNC('fiscal_year', orders.placed) FROM shop.orders AS orders
//! ```
//! becomes
//! ```text
//! SELECT "fiscal/1".period FROM shop.orders AS orders
//! LEFT JOIN (SELECT fiscal.day AS day, fiscal.fy AS period FROM ref.fiscal AS fiscal) AS "fiscal/1"
//!   ON CAST(orders.placed AS DATE) = "fiscal/1".day
//! ```

use indexmap::IndexSet;
use noctua_model::{Dimension, Member, Model, Source};
use noctua_sql::{
    Error, Grain,
    ast::{Expr, ExprKind, Ident, Item, JoinKind, Query, Relation, Select},
};

use super::normalise::clauses::check_row_wise;
use crate::{Result, context::Context, joins::Binder, scan::Joined};

pub(crate) fn join_calendars<'m>(
    query: &mut Query,
    joined: &mut Joined<'m>,
    cx: &Context<'m>,
) -> Result<()> {
    query.each_select(&mut |select| {
        let mut lookups = IndexSet::new();
        select.exprs_mut().try_for_each(|expr| look_up(expr, &mut lookups, cx.model))?;
        for (index, (name, time)) in lookups.into_iter().enumerate() {
            let (calendar, grain) = calendar_grain(&name, cx.model)?;
            joined.insert(&calendar.name, calendar);
            let alias = alias(calendar, index);
            let same_day =
                Expr::form("CAST(a AS DATE) = b", [time, Expr::qualified(&alias, "day")]);
            let days = Relation::subquery(days(calendar, grain, cx)?, &alias);
            let one_row =
                || Select { items: vec![Item::named(Expr::number(1), "one")], ..Select::default() };
            let from = select.from.take().unwrap_or_else(|| Relation::subquery(one_row(), "one"));
            select.from = Some(from.join(JoinKind::Left, days, Some(same_day)));
        }
        Ok(())
    })
}

fn look_up(expr: &mut Expr, lookups: &mut IndexSet<(Ident, Expr)>, model: &Model) -> Result<()> {
    expr.children_mut().into_iter().try_for_each(|child| look_up(child, lookups, model))?;
    if let ExprKind::Period(grain, time) = &mut expr.kind {
        check_row_wise(time, "a calendar's grain")?;
        let (calendar, _) = calendar_grain(grain, model)?;
        let (index, _) = lookups.insert_full((grain.clone(), time.take()));
        *expr = Expr::qualified(&alias(calendar, index), "period").placed_at(expr.span);
    }
    Ok(())
}

fn alias(calendar: &Source, index: usize) -> String {
    format!("{}/{}", calendar.name, index + 1)
}

/// Each `day` of the calendar, with its `period`.
fn days<'m>(calendar: &'m Source, grain: &'m Dimension, cx: &Context<'m>) -> Result<Select> {
    let mut binder = Binder::new(cx, calendar);
    let day =
        binder.values(Member::Key(calendar.entity().expect("a calendar is of days")))?.remove(0);
    let period = binder.value(Member::Dimension(grain), &grain.definition)?;
    Ok(Select::of(vec![Item::named(day, "day"), Item::named(period, "period")], cx.rows(calendar)?))
}

pub(crate) fn calendar_grain<'m>(
    name: &Ident,
    model: &'m Model,
) -> Result<(&'m Source, &'m Dimension)> {
    model.calendar_grain(&name.text).ok_or_else(|| {
        let names: Vec<_> = Grain::names().chain(model.calendar_grains()).collect();
        let all = format!("a grain is one of {}", names.join(", "));
        Error::unknown("grain", &name.text, names).or_help(all).at(name.span)
    })
}
