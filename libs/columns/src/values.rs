//! Answers the queries by which tools fill their filters: a dimension's values, or its range.
//! Those of a dimension that several event sources have are the values that any of them has.
//!
//! ```text
//! SELECT MAX(metric_time) FROM magic.all
//! ```
//! becomes
//! ```text
//! SELECT MAX(metric_time) FROM (
//!   SELECT metric_time FROM magic.bookings UNION ALL SELECT metric_time FROM magic.searches
//! )
//! ```

use std::collections::BTreeSet;

use noctua_model::{Field, Member, Source};
use noctua_sql::{
    AggregateFunction,
    ast::{Expr, ExprKind, GroupBy, Ident, Item, Query, Relation, Select},
};

use crate::{names, table::Table};

/// `select` on the rows of every event source that has its dimensions, if repeats of a row make no
/// difference to it, and the rewriter would not know whose rows it means.
pub(crate) fn of_any_source<'m>(select: &Select, alias: &str, table: &Table<'m>) -> Option<Select> {
    let mut has_range = false;
    for node in select.nodes() {
        match &node.kind {
            ExprKind::Aggregate(aggregate)
                if matches!(
                    aggregate.function,
                    AggregateFunction::Min | AggregateFunction::Max
                ) =>
            {
                has_range = true;
            }
            ExprKind::Column { .. } if names::column_of(node, alias).is_some() => {}
            kind if kind.spans_rows() || kind.reads_row() || kind.holds_query() => return None,
            _ => {}
        }
    }
    if !has_range && !select.distinct && select.group_by == GroupBy::Absent {
        return None;
    }

    let columns = |expr| Expr::nodes(expr).filter_map(|node| names::column_of(node, alias));
    let mut shown = BTreeSet::new();
    for item in &select.items {
        shown.extend(columns(item.expr()?).map(|name| name.text.as_str()));
    }
    // Any other name in these clauses is an output's.
    let orders = select.paging.order_by.iter().map(|order| &order.expr);
    let others = select.group_by.keys().iter().chain(&select.having).chain(orders);
    let is_input = |name: &&str| table.sources().any(|source| table.field(source, name).is_some());
    shown.extend(others.flat_map(columns).map(|name| name.text.as_str()).filter(is_input));
    let filtered = select.filter.iter().flat_map(columns).map(|name| name.text.as_str());
    let needed: BTreeSet<_> = shown.iter().copied().chain(filtered).collect();

    let has_all =
        |source: &&'m Source| needed.iter().all(|name| table.field(source, name).is_some());
    let sources: Vec<_> = table.sources().filter(has_all).collect();
    let is_own =
        |field: Field<'_>| field.hops.is_empty() && !matches!(field.member, Member::Role(_));
    let owns =
        |source: &&'m Source| needed.iter().any(|n| table.field(source, n).is_some_and(is_own));
    let is_shared = sources.len() > 1 && sources.iter().all(owns);
    if shown.is_empty() || !(has_range || is_shared) {
        return None;
    }

    let rows = sources.iter().map(|source| {
        let name = vec![Ident::new("magic"), Ident::new(&source.name)];
        let from = Relation::Table { name, alias: Some(Ident::new(alias)) };
        let items = shown.iter().map(|name| Item::named(Expr::column(name), name)).collect();
        // DISTINCT lets a rollup give the values. For a range it would only cost memory.
        let (distinct, filter) = (!has_range, select.filter.clone());
        Select { distinct, filter, ..Select::of(items, from) }.into()
    });
    let from = Relation::subquery(Query::union_all(rows.collect())?, alias);
    Some(Select { from: Some(from), filter: None, ..select.clone() })
}
