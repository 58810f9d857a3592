//! `FILL`: a part with no aggregates, whose groups are every time bucket for each value of the other
//! keys. Joining it to the others gives the empty buckets their rows.
//!
//! ```text
//! SELECT rows.day, groups.origin
//! FROM rows CROSS JOIN (SELECT origin FROM magic.flights WHERE ... GROUP BY 1) AS groups
//! ```

use noctua_sql::ast::{Expr, Item, JoinKind, Relation, Select};
use noctua_time::{Axis, uses_time};

use super::{
    Grouping,
    horizon::Horizon,
    rows::{Rows, key_name},
};
use crate::{Result, context::Context};

pub(super) fn fill<'m>(
    mut grouping: Grouping<'m>,
    horizon: &Horizon<'m>,
    axis: Axis,
    cx: &Context<'m>,
) -> Result<Select> {
    let conditions = grouping.conditions.clone();
    let rows = Rows::take_from(&mut grouping, "FILL", axis, cx)?;
    let (timed, keys): (Vec<_>, Vec<_>) =
        grouping.keys.drain(..).partition(|(key, _)| uses_time(key));
    let of_row = |(index, (_, name)): (usize, &(Expr, String))| {
        Item::named(Expr::qualified("rows", &key_name(index)), name)
    };
    let mut items: Vec<_> = timed.iter().enumerate().map(of_row).collect();
    items.extend(keys.iter().map(|(_, name)| Item::named(Expr::qualified("groups", name), name)));

    let horizon = Horizon { sources: horizon.sources.clone(), lead: 0 };
    let mut from = Relation::subquery(rows.select(true, None, &horizon, cx), "rows");
    if !keys.is_empty() {
        let groups = Grouping { keys, conditions, ..grouping }.into_select();
        from = from.join(JoinKind::Inner, Relation::subquery(groups, "groups"), None);
    }
    Ok(Select::of(items, from))
}
