//! Sorts by an input whose name an output has taken, which the engine finds ambiguous.

use noctua_sql::ast::{Expr, ExprKind, Item, Relation, Select};

use crate::context::Namer;

const ROWS: &str = "unsorted";

/// If `select` needs it, works its sort keys out in a subquery and sorts above that.
pub(super) fn separate_sort_keys(select: &mut Select) {
    let names: Vec<_> = select.items.iter().filter_map(Item::alias).map(str::to_owned).collect();
    let clashes = |kind: &ExprKind| matches!(kind, ExprKind::Column { name, .. } if names.contains(&name.text));
    // With DISTINCT, a key that is not an output is an error, which the engine reports.
    if select.distinct || select.paging.order_by.iter().all(|o| o.expr.find(clashes).is_none()) {
        return;
    }
    sort_above(select);
}

/// Makes `select` a subquery that also gives its sort keys, and does above that what comes last:
/// QUALIFY, DISTINCT, sorting and paging.
pub(super) fn sort_above(select: &mut Select) {
    let mut namer = Namer::default();
    let output = |name: &str| Item::named(Expr::qualified(ROWS, name), &namer.claim(name));
    let items = select.items.iter().filter_map(Item::alias).map(output).collect();
    let mut paging = std::mem::take(&mut select.paging);
    for order in paging.order_by.iter_mut().filter(|order| order.expr.as_position().is_none()) {
        let name = namer.claim("sort_key");
        let key = std::mem::replace(&mut order.expr, Expr::qualified(ROWS, &name));
        select.items.push(Item::named(key, &name));
    }
    let filter = select.qualify.take().map(|condition| {
        let name = namer.claim("qualifies");
        select.items.push(Item::named(condition, &name));
        Expr::qualified(ROWS, &name)
    });
    let distinct = std::mem::take(&mut select.distinct);
    let from = Some(Relation::subquery(std::mem::take(select), ROWS));
    *select = Select { distinct, items, from, filter, paging, ..Select::default() };
}
